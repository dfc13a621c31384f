#include "base/pages.hpp"

#include <sys/mman.h>

#include <new>

#include "base/bytes.hpp"

namespace gunrar {
namespace {

constexpr size_t kGranule = 64 * kKiB;
constexpr size_t kHugePage = 2 * kMiB;

}  // namespace

void Pages::reserve(size_t size) {
  if (size <= capacity_) {
    return;
  }
  release();
  const size_t capacity = round_up(size, kGranule);
  // One granule more, which is never accessible, so that an overrun faults.
  void* mapping = mmap(nullptr, capacity + kGranule, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    throw std::bad_alloc();
  }
  data_ = static_cast<uint8_t*>(mapping);
  capacity_ = capacity;
  mprotect(data_ + capacity, kGranule, PROT_NONE);
  if (capacity >= 4 * kHugePage) {
    // Far matches miss the TLB otherwise. Only advice: failure changes nothing but speed.
    madvise(data_, capacity, MADV_HUGEPAGE);
  }
}

void Pages::release() noexcept {
  if (data_ != nullptr) {
    munmap(data_, capacity_ + kGranule);
  }
  data_ = nullptr;
  capacity_ = 0;
}

}  // namespace gunrar
