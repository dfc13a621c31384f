// A list that one thread extends while any number read it without locks.
#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "base/bytes.hpp"

namespace gunrar::archive {

// Elements never move: they lie in segments, each twice as long as the one before.
template <class T>
class StableVector {
 public:
  StableVector() = default;
  StableVector(const StableVector&) = delete;
  StableVector& operator=(const StableVector&) = delete;
  ~StableVector() {
    for (size_t index = 0, count = size(); index < count; ++index) {
      std::destroy_at(slot(index));
    }
    for (size_t segment = 0; segments_[segment] != nullptr; ++segment) {
      std::free(segments_[segment]);
    }
  }

  [[nodiscard]] size_t size() const { return size_.load(std::memory_order_acquire); }
  const T& operator[](size_t index) const { return *slot(index); }
  T& back() { return *slot(size() - 1); }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    const size_t index = size();
    const size_t segment = segment_of(index);
    if (segments_[segment] == nullptr) {
      segments_[segment] = allocate(sizeof(T) * (kFirstLength << segment));
    }
    T& element = *std::construct_at(slot(index), std::forward<Arguments>(arguments)...);
    size_.store(index + 1, std::memory_order_release);
    return element;
  }

 private:
  static constexpr size_t kFirstLength = 4;

  // Faulting in small pages would take longer than parsing the headers that fill them.
  static T* allocate(size_t bytes) {
    constexpr size_t kHugePageBytes = 2 * kMiB;
    const bool is_large = bytes >= kHugePageBytes / 2;
    bytes = is_large ? round_up(bytes, kHugePageBytes) : bytes;
    void* memory = is_large ? std::aligned_alloc(kHugePageBytes, bytes) : std::malloc(bytes);
    if (memory == nullptr) {
      throw std::bad_alloc();
    }
    if (is_large) {
      ::madvise(memory, bytes, MADV_HUGEPAGE);  // only advice
    }
    return static_cast<T*>(memory);
  }

  static size_t segment_of(size_t index) { return std::bit_width(index / kFirstLength + 1) - 1; }

  [[nodiscard]] T* slot(size_t index) const {
    const size_t segment = segment_of(index);
    return segments_[segment] + (index + kFirstLength - (kFirstLength << segment));
  }

  // More segments than an address space can hold, so the last stays null.
  std::array<T*, 56> segments_{};
  std::atomic<size_t> size_ = 0;
};

}  // namespace gunrar::archive
