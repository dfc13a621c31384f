#include "os/large_blocks.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "os/fork.hpp"
#include "os/pages.hpp"
#include "os/red_zone.hpp"

namespace gunrar {
namespace {

constexpr size_t kMinLargeBytes = kHugePageBytes / 4;
// An archive of 250,000 members and its job.
constexpr size_t kMaxIdleBytes = 192 * kMiB;

class LargeBlocks final : public std::pmr::memory_resource {
 public:
  LargeBlocks() { idle_.reserve(kMaxIdleBytes / kHugePageBytes); }

  void release_idle() {
    const std::lock_guard lock(mutex_);
    for (const Allocation& block : idle_) {
      heap_.deallocate(block.address, block.bytes, kHugePageBytes);
    }
    idle_.clear();
    idle_bytes_ = 0;
  }

 private:
  struct Allocation {
    void* address;
    size_t bytes;
  };

  void* do_allocate(size_t bytes, size_t alignment) override {
    if (bytes < kMinLargeBytes) {
      return heap_.allocate(bytes, alignment);
    }
    const size_t used_bytes = std::exchange(bytes, round_up(bytes, kHugePageBytes));
    void* address = take_idle(bytes);
    if (address == nullptr) {
      address = heap_.allocate(bytes, kHugePageBytes);
      ::madvise(address, bytes, MADV_HUGEPAGE);  // only advice
    }
    unpoison(address, used_bytes);
    poison(static_cast<uint8_t*>(address) + used_bytes, bytes - used_bytes);
    return address;
  }

  void do_deallocate(void* address, size_t bytes, size_t alignment) override {
    if (bytes < kMinLargeBytes) {
      return heap_.deallocate(address, bytes, alignment);
    }
    bytes = round_up(bytes, kHugePageBytes);
    if (bytes > kMaxIdleBytes) {
      return heap_.deallocate(address, bytes, kHugePageBytes);
    }
    poison(address, bytes);
    const std::lock_guard lock(mutex_);
    for (idle_bytes_ += bytes; idle_bytes_ > kMaxIdleBytes; idle_.erase(idle_.begin())) {
      heap_.deallocate(idle_.front().address, idle_.front().bytes, kHugePageBytes);
      idle_bytes_ -= idle_.front().bytes;
    }
    idle_.push_back({address, bytes});
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  void* take_idle(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(idle_, bytes, &Allocation::bytes);
    if (found == idle_.end()) {
      return nullptr;
    }
    void* address = found->address;
    idle_.erase(found);
    idle_bytes_ -= bytes;
    return address;
  }

  std::pmr::memory_resource& heap_ = *std::pmr::new_delete_resource();
  LeafMutex mutex_;
  std::vector<Allocation> idle_;  // the oldest first; it never has to grow
  size_t idle_bytes_ = 0;
};

LargeBlocks& only() {
  static auto* const blocks = new LargeBlocks();
  return *blocks;
}

}  // namespace

std::pmr::memory_resource* large_blocks() {
  return &only();
}

void release_idle_large_blocks() {
  only().release_idle();
}

}  // namespace gunrar
