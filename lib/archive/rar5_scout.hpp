// Guesses where the coming headers of a RAR5 volume in memory lie, and has them fetched into the
// cache. A wrong guess costs only time.
//
// Each header tells where the next is, so a parser alone waits for memory once per member. The
// scout finds headers at several places further on, and follows all those chains at once. On the
// H100 host that takes 2.6 ms off the 16.6 that the calling thread spends on 33,000 members
// (`host/small`).
#pragma once

#include <vector>

#include "base/bytes.hpp"

namespace gunrar::archive {

class Rar5Scout {
 public:
  explicit Rar5Scout(Bytes volume) : volume_(volume) {}

  // The parser has read a file header with these flags, and goes on at `offset`.
  void advance(uint64_t offset, uint8_t flags);

 private:
  void survey(uint64_t offset, uint8_t flags);
  [[nodiscard]] uint64_t find_header(uint64_t offset, uint64_t end, uint8_t flags) const;
  void prefetch(uint64_t offset) const;

  Bytes volume_;
  // Rising. The parser is past `passed_` of them, and `fetched_` are on their way.
  std::vector<uint64_t> guesses_;
  size_t passed_ = 0, fetched_ = 0;
  uint64_t surveyed_end_ = 0;
  // The headers since `counted_from_`, which tell whether they lie close enough for a survey to
  // pay.
  uint64_t counted_from_ = 0, header_count_ = 0;
};

}  // namespace gunrar::archive
