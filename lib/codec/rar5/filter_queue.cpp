#include "codec/rar5/filter_queue.hpp"

#include <algorithm>

namespace gunrar::rar5 {

bool FilterQueue::declare(uint64_t position, const FilterCode& code) {
  if (code.type > static_cast<uint8_t>(FilterType::kArm) || code.length > kMaxFilterLength) {
    return false;
  }
  if (code.length == 0) {
    return true;
  }
  const Filter filter{position + code.gap, code.length, static_cast<FilterType>(code.type),
                      code.channels};
  const bool crowded =
      filters_.size() >= kMaxWaiting && filters_[filters_.size() - kMaxWaiting].end() > position;
  if (filter.start < last_end_ || crowded) {
    return false;
  }
  filters_.push_back(filter);
  last_end_ = filter.end();
  return true;
}

uint64_t FilterQueue::release(uint64_t decoded, std::vector<Filter>& ready) {
  for (; released_ < filters_.size() && filters_[released_].end() <= decoded; ++released_) {
    ready.push_back(filters_[released_]);
  }
  if (2 * released_ >= filters_.size()) {
    filters_.erase(filters_.begin(), filters_.begin() + static_cast<ptrdiff_t>(released_));
    released_ = 0;
  }
  return released_ < filters_.size() ? std::min(decoded, filters_[released_].start) : decoded;
}

bool FilterQueue::finish() {
  const bool all_released = released_ == filters_.size();
  filters_.clear();
  released_ = 0;
  last_end_ = 0;
  return all_released;
}

}  // namespace gunrar::rar5
