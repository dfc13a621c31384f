// Decides which declared filters are valid, and when decoded bytes are ready to leave.
#pragma once

#include <cstdint>
#include <vector>

#include "codec/rar5/format.hpp"

namespace gunrar::rar5 {

// Positions count from the start of the member.
struct Filter {
  uint64_t start;
  uint32_t length;
  FilterType type;
  uint8_t channels;

  [[nodiscard]] uint64_t end() const { return start + length; }
};

// The filters of one member. What it accepts does not depend on when release() is called, so
// backends that cut the output at different places agree.
class FilterQueue {
 public:
  // Filters declared ahead of the output. RAR's own decoder holds as many.
  static constexpr size_t kMaxWaiting = 8192;

  // Returns false, and forgets the filter, if it is invalid.
  [[nodiscard]] bool declare(uint64_t position, const FilterCode& code);

  // Appends the filters that lie wholly within the first `decoded` bytes to `ready`, and returns
  // how many bytes are final once those are applied: fewer than `decoded` if a filter straddles it.
  uint64_t release(uint64_t decoded, std::vector<Filter>& ready);

  // Ends the member. Returns false if a filter reached past its end; those bytes stay as they are.
  [[nodiscard]] bool finish();

 private:
  std::vector<Filter> filters_;
  size_t released_ = 0;
  uint64_t last_end_ = 0;
};

}  // namespace gunrar::rar5
