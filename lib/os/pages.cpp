#include "os/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "os/red_zone.hpp"

namespace gunrar {
namespace {

constexpr size_t kGranule = 64 * kKiB;

}  // namespace

void populate([[maybe_unused]] MutableBytes memory) noexcept {
#ifdef MADV_POPULATE_WRITE
  madvise(memory.data(), memory.size(), MADV_POPULATE_WRITE);
#endif
}

void Pages::reserve(size_t size) {
  unpoison(data_ + size_, red_zone_bytes());
  if (size > capacity_) {
    release();
    map(round_up(size, kGranule));
  }
  size_ = size;
  poison(data_ + size_, red_zone_bytes());
}

bool Pages::reserve_to_fill(size_t size) {
  const bool is_fresh = size > capacity_;
  reserve(size);
  if (is_fresh && size <= kHugePageBytes) {
    populate({data_, size});
  }
  return is_fresh && size > kHugePageBytes;
}

void Pages::map(size_t capacity) {
  // The granule on either side is never accessible, so that an overrun faults.
  void* mapping = mmap(nullptr, capacity + 2 * kGranule, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    throw std::bad_alloc();
  }
  data_ = static_cast<uint8_t*>(mapping) + kGranule;
  capacity_ = capacity;
  if (mprotect(data_, capacity, PROT_READ | PROT_WRITE) != 0) {
    release();
    throw std::bad_alloc();
  }
  if (use_ == Use::kDense && capacity >= 4 * kHugePageBytes) {
    // Only advice: failure changes nothing but speed.
    madvise(data_, capacity, MADV_HUGEPAGE);
  }
}

void Pages::release() noexcept {
  if (data_ != nullptr) {
    unpoison(data_ + size_, red_zone_bytes());
    munmap(data_ - kGranule, capacity_ + 2 * kGranule);
  }
  data_ = nullptr;
  size_ = 0;
  capacity_ = 0;
}

size_t Pages::red_zone_bytes() const {
  return std::min(capacity_ - size_, kGranule);
}

}  // namespace gunrar
