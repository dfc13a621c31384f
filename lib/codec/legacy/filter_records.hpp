// The records by which a RAR 2.9 stream calls for a filter.
#pragma once

#include <cstdint>
#include <vector>

#include "base/status.hpp"
#include "codec/legacy/filters.hpp"

namespace gunrar::legacy {

inline constexpr size_t kMaxFilterPrograms = 8192;

struct FilterCall {
  Filter filter;
  uint64_t offset = 0;  // from the point in the output where the record stands
  uint32_t length = 0;
};

// A record names a program by its number, and brings its code the first time. The code is only
// fingerprinted, never run.
class FilterPrograms {
 public:
  void reset();
  // `flags` is the record's first byte, and `body` what follows its length.
  Result<FilterCall> parse(uint8_t flags, Bytes body);

 private:
  struct Program {
    FilterKind kind;
    uint32_t latest_length;
  };

  std::vector<Program> programs_;
  size_t latest_ = 0;
};

}  // namespace gunrar::legacy
