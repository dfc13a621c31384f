// Memory for many small objects that are all freed at once.
#pragma once

#include <algorithm>
#include <memory>
#include <memory_resource>
#include <utility>
#include <vector>

#include "base/assert.hpp"
#include "base/bytes.hpp"

namespace gunrar {

// Like monotonic_buffer_resource, but its blocks do not grow. So little is taken beyond what is
// used, and `upstream` can give the same blocks to the next arena.
class BlockArena final : public std::pmr::memory_resource {
 public:
  BlockArena(size_t block_bytes, std::pmr::memory_resource& upstream)
      : block_bytes_(block_bytes), upstream_(upstream) {}
  ~BlockArena() override {
    for (const MutableBytes block : blocks_) {
      if (!block.empty()) {
        upstream_.deallocate(block.data(), block.size(), kCacheLineBytes);
      }
    }
  }
  BlockArena(const BlockArena&) = delete;
  BlockArena& operator=(const BlockArena&) = delete;

 private:
  void* do_allocate(size_t size, size_t alignment) override {
    GUNRAR_ASSERT(alignment <= kCacheLineBytes);
    if (std::align(alignment, size, next_, left_bytes_) == nullptr) {
      const size_t bytes = std::max(size, block_bytes_);
      MutableBytes& block = blocks_.emplace_back();
      next_ = upstream_.allocate(bytes, kCacheLineBytes);
      left_bytes_ = bytes;
      block = {static_cast<uint8_t*>(next_), bytes};
    }
    left_bytes_ -= size;
    return std::exchange(next_, static_cast<uint8_t*>(next_) + size);
  }
  void do_deallocate(void* /*address*/, size_t /*size*/, size_t /*alignment*/) override {}
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  const size_t block_bytes_;
  std::pmr::memory_resource& upstream_;
  std::vector<MutableBytes> blocks_;  // one whose allocation has failed is empty
  void* next_ = nullptr;
  size_t left_bytes_ = 0;
  [[maybe_unused]] CacheLineGap gap_;  // the next in the list may be another thread's
};

}  // namespace gunrar
