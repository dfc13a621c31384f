// A list that one thread extends while any number read it without locks.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>
#include <utility>

#include "base/bisect.hpp"
#include "base/bytes.hpp"
#include "os/large_blocks.hpp"

namespace gunrar {

// Elements never move: they lie in segments, each twice as long as the one before.
template <class T>
class StableVector {
 public:
  // It leaves `segments_` unwritten.
  StableVector() {}  // NOLINT(modernize-use-equals-default)
  StableVector(const StableVector&) = delete;
  StableVector& operator=(const StableVector&) = delete;
  ~StableVector() {
    for (size_t index = 0, count = size(); index < count; ++index) {
      std::destroy_at(slot(index));
    }
    for (size_t segment = 0; segment < segment_count_; ++segment) {
      allocator().deallocate(segments_[segment], size_t{1} << segment);
    }
  }

  [[nodiscard]] size_t size() const { return size_.load(std::memory_order_acquire); }
  const T& operator[](size_t index) const { return *slot(index); }
  T& operator[](size_t index) { return *slot(index); }
  // This and emplace_back() are for the one thread.
  T& back() { return *last_; }

  // The index of the first element for which `is_before` is false. It is true for all before that.
  template <class Predicate>
  [[nodiscard]] size_t partition_point(Predicate is_before) const {
    return first_where_not(size_t{0}, size(),
                           [&](size_t index) { return is_before(*slot(index)); });
  }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (next_ == end_) {
      const size_t count = size_t{1} << segment_count_;
      segments_[segment_count_] = allocator().allocate(count);
      next_ = segments_[segment_count_++];
      end_ = next_ + count;
    }
    T* const place = std::construct_at(next_, std::forward<Arguments>(arguments)...);
    last_ = next_++;
    size_.store(size_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    return *place;
  }

 private:
  static std::pmr::polymorphic_allocator<T> allocator() { return large_blocks(); }

  [[nodiscard]] T* slot(size_t index) const {
    const size_t segment = std::bit_width((index + 1) | 1) - 1;
    return segments_[segment] + ((index + 1) ^ (size_t{1} << segment));
  }

  std::atomic<size_t> size_ = 0;
  size_t segment_count_ = 0;
  T *last_ = nullptr, *next_ = nullptr, *end_ = nullptr;  // `end_` of the latest segment
  // Readers load from `segments_` for every element, and the writer changes `size_` for every one.
  [[maybe_unused]] CacheLineGap gap_;
  std::array<T*, 38> segments_;  // these would hold 2^38 elements, more than any memory does
};

}  // namespace gunrar
