// Parses the headers of a volume with thousands of members ahead, on several threads.
//
// Each header tells where the next is, so HeaderScanner alone has to walk from member to member.
// Here each helper thread takes a range of the volume, searches for the first header in it, and
// parses that and those that follow. What a member's header says depends only on its own bytes, and
// the walk takes a result only for the very offset that it was about to read. So a wrong guess
// costs only time. On the H100 host, `small` takes 80% longer to device memory without this.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "archive/rar/headers/header_memory.hpp"
#include "scheduling/scheduler.hpp"

namespace gunrar::archive {

class HeaderGatherer {
 public:
  using MakeParser = std::function<std::unique_ptr<HeaderParser>(ParserContext&)>;

  struct Setup {
    uint64_t threads = 0;         // as in gunrar_open_options; the walk is one of them
    bool awaits_helpers = false;  // for tests
    // Its workers are the helpers, if there is one. Starting and joining threads takes a
    // millisecond.
    Scheduler* scheduler = nullptr;
    // A helper calls it for each header. It says whether the header may be part of a Run.
    std::function<bool(FileHeader&)> prepare = nullptr;
  };

  struct Parsed {
    uint64_t offset, next;
    KeptHeader file;
  };

  // All the headers of a range, if each leads to the next and Setup::prepare has accepted it. The
  // walk can take them without looking at any, and so keeps up with the helpers.
  struct Run {
    std::span<Parsed> headers;
    EntrySummary summary;
    MemberHints hints;
  };

  // The volume's headers are not encrypted, and any number of threads can read it at once.
  HeaderGatherer(ParserContext& context, MakeParser make_parser, HeaderMemory& memory, Setup setup);
  // Stops the helpers, and waits for them.
  ~HeaderGatherer();
  HeaderGatherer(const HeaderGatherer&) = delete;
  HeaderGatherer& operator=(const HeaderGatherer&) = delete;

  // The walk is about to read the block at `offset`, which is past all that it has read. If that is
  // a member's sound header and a helper has parsed it, the walk is to take it from the result.
  // It does not wait for that helper, which may have lost its core for milliseconds.
  Parsed* find(uint64_t offset);
  // The run that starts at `offset`, if any. Once the walk has taken its headers, it calls pass().
  const Run* find_run(uint64_t offset);
  void pass(const Run& run);

 private:
  struct Range {
    void gather(HeaderParser& parser, SourceWindow& window, std::pmr::memory_resource& memory,
                uint64_t mean_gap);
    void make_run(const Setup& setup);

    uint64_t begin = 0, end = 0;
    // In the helper's arena, once it has begun. Freeing hundreds of lists would hold the walk up.
    std::optional<std::pmr::vector<Parsed>> headers;
    std::optional<Run> run;
    // Set when the helper has finished. From then on only the walking thread touches the range.
    std::atomic<bool> is_done = false;
  };

  void start(uint64_t offset, uint64_t mean_gap);
  void gather(const VolumeFacts& facts, uint64_t mean_gap) noexcept;
  void stop() noexcept;

  ParserContext& context_;
  const MakeParser make_parser_;
  HeaderMemory& memory_;
  const Setup setup_;

  std::vector<std::pmr::memory_resource*> arenas_;  // one for each helper
  std::vector<Range> ranges_;
  std::thread gathering_;
  std::atomic<bool> is_stopping_ = false;
  uint64_t end_ = 0;                         // of the part of the volume that has been looked at
  size_t next_range_ = 0, next_header_ = 0;  // the walk is past all before this one
  // The headers since `counted_from_`, which tell how far apart the next are likely to lie.
  uint64_t counted_from_ = 0, header_count_ = 0;
};

}  // namespace gunrar::archive
