// Reads the headers of a file with thousands of members ahead, on several threads.
//
// Each header tells where the next is, so one thread has to read past every member in turn, and
// that takes longer than parsing. Here each helper takes a range of the file, searches for the
// first header in it, and copies that and those that follow. The walk still parses every header
// itself, and gets a copy only of bytes that it was about to read. So a wrong guess costs only
// time.
#pragma once

#include <functional>
#include <vector>

#include "archive/headers.hpp"

namespace gunrar::archive {

class HeaderGatherer {
 public:
  using MakeParser = std::function<std::unique_ptr<HeaderParser>(ParserContext&)>;

  // The volume's headers are not encrypted, and any number of threads can read it at once. A
  // `core_count` of zero stands for those of the process.
  HeaderGatherer(ParserContext& context, MakeParser make_parser, unsigned core_count)
      : context_(context), make_parser_(std::move(make_parser)), core_count_(core_count) {}

  // The walk is about to read the block at `offset`, which is past all that it has read. If there
  // is a copy, the window gets it. No helper is left running when this returns.
  void prepare(uint64_t offset);

 private:
  struct Range {
    struct Copy {
      uint64_t offset;
      uint32_t position, size;  // in `bytes`
    };

    void gather(HeaderParser& parser, SourceWindow& window, uint64_t mean_gap);

    uint64_t begin = 0, end = 0;
    std::vector<Copy> copies;
    std::vector<uint8_t> bytes;
  };

  void gather(uint64_t offset, uint64_t mean_gap);
  Bytes find_copy(uint64_t offset);

  ParserContext& context_;
  const MakeParser make_parser_;
  const unsigned core_count_;

  std::vector<Range> ranges_;
  size_t next_range_ = 0, next_copy_ = 0;  // the walk is past all before these
  // The headers since `counted_from_`, which tell how far apart the next are likely to lie.
  uint64_t counted_from_ = 0, header_count_ = 0;
};

}  // namespace gunrar::archive
