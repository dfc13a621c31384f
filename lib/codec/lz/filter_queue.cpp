#include "codec/lz/filter_queue.hpp"

#include <algorithm>

namespace gunrar::lz {

FilterQueue::Refusal FilterQueue::declare(uint64_t position, const FilterCode& code,
                                          size_t most_stacked) {
  const FilterType type = code.settings.type;
  if ((type > FilterType::kArm && type < FilterType::kUnwrappedE8) ||
      code.length > kMaxFilterLength) {
    return Refusal::kInvalid;
  }
  if (code.length == 0) {
    return Refusal::kNone;
  }
  const Filter filter{position + code.gap, code.length, code.settings};
  if (filters_.size() >= kMaxWaiting && filters_[filters_.size() - kMaxWaiting].end() > position) {
    return Refusal::kTooManyWaiting;
  }
  const bool is_stacked = filter.start == last_start_ && filter.end() == last_end_;
  if (is_stacked && last_stack_height_ == most_stacked) {
    return Refusal::kTooManyStacked;
  }
  if (!is_stacked && filter.start < last_end_) {
    return Refusal::kInvalid;
  }
  filters_.push_back(filter);
  last_start_ = filter.start;
  last_end_ = filter.end();
  last_stack_height_ = is_stacked ? last_stack_height_ + 1 : 1;
  return Refusal::kNone;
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

void FilterQueue::clear() {
  filters_.clear();
  released_ = 0;
  last_start_ = 0;
  last_end_ = 0;
}

}  // namespace gunrar::lz
