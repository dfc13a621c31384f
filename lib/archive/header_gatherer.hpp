// Parses the headers of a volume with thousands of members ahead, on several threads.
//
// Each header tells where the next is, so one thread would have to go from member to member. Here
// each helper takes a range of the volume, searches for the first header in it, and parses that and
// those that follow. What a member's header says depends only on its own bytes, and the walk takes
// a result only for the very offset that it was about to read. So a wrong guess costs only time.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <memory_resource>
#include <optional>
#include <thread>

#include "archive/headers.hpp"

namespace gunrar::archive {

class HeaderGatherer {
 public:
  using MakeParser = std::function<std::unique_ptr<HeaderParser>(ParserContext&)>;

  // Only tests change these.
  struct Setup {
    unsigned core_count = 0;  // zero stands for those of the process
    bool awaits_helpers = false;
  };

  // The volume's headers are not encrypted, and any number of threads can read it at once.
  HeaderGatherer(ParserContext& context, MakeParser make_parser, const Setup& setup)
      : context_(context), make_parser_(std::move(make_parser)), setup_(setup) {}
  // Stops the helpers, and waits for them.
  ~HeaderGatherer() { stop(); }
  HeaderGatherer(const HeaderGatherer&) = delete;
  HeaderGatherer& operator=(const HeaderGatherer&) = delete;

  // The walk is about to read the block at `offset`, which is past all that it has read. If that is
  // a member's sound header and a helper has parsed it, this replaces `file` and gives the block.
  // It does not wait for that helper, which may have lost its core for milliseconds.
  std::optional<Block> take(uint64_t offset, FileHeader& file);

 private:
  struct Parsed {
    Parsed(uint64_t at, std::pmr::memory_resource& memory) : offset(at), file(memory) {}

    uint64_t offset, next = 0;
    FileHeader file;
  };

  struct Range {
    void gather(HeaderParser& parser, SourceWindow& window, uint64_t mean_gap);

    uint64_t begin = 0, end = 0;
    // In the memory of the helper that took the range.
    std::optional<std::pmr::list<Parsed>> headers;
    // From then on it is the walk's. If it has no list by then, no helper has taken it.
    std::atomic<bool> is_done = false;
  };

  void start(uint64_t offset, uint64_t mean_gap);
  void gather(const VolumeFacts& facts, uint64_t mean_gap) noexcept;
  void stop() noexcept;

  ParserContext& context_;
  const MakeParser make_parser_;
  const Setup setup_;

  std::deque<std::pmr::monotonic_buffer_resource> memories_;  // one for each helper
  std::deque<Range> ranges_;
  std::thread gathering_;
  std::atomic<bool> is_stopping_ = false;
  uint64_t end_ = 0;       // of the part of the volume that has been looked at
  size_t next_range_ = 0;  // the walk is past all before it
  // The headers since `counted_from_`, which tell how far apart the next are likely to lie.
  uint64_t counted_from_ = 0, header_count_ = 0;
};

}  // namespace gunrar::archive
