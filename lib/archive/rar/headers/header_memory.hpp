// Where an archive's headers and names lie. Thousands of them cost less to allocate and free in one
// piece, and one that a helper has parsed can be listed without being copied.
#pragma once

#include <atomic>
#include <deque>
#include <memory_resource>
#include <mutex>

#include "archive/rar/headers/headers.hpp"
#include "base/block_arena.hpp"
#include "os/large_blocks.hpp"
#include "os/pages.hpp"

namespace gunrar::archive {

struct DestroyHeader {
  void operator()(FileHeader* header) const { std::destroy_at(header); }
};
// It must not outlive the memory that it was made in.
using KeptHeader = std::unique_ptr<FileHeader, DestroyHeader>;

inline KeptHeader make_header(std::pmr::memory_resource& memory) {
  return KeptHeader(new (memory.allocate(sizeof(FileHeader), alignof(FileHeader)))
                        FileHeader(memory));
}

// Each thread allocates from its own arena. Nothing is freed before the HeaderMemory is.
class HeaderMemory {
 public:
  // These two are for the thread that walks the headers, which gives each helper its arena.
  std::pmr::memory_resource& own_arena() { return own_arena_; }
  std::pmr::memory_resource& helper_arena(size_t helper) {
    if (!helpers_) {
      helpers_ = std::make_unique<Helpers>();
    }
    while (helpers_->arenas.size() <= helper) {
      helpers_->arenas.emplace_back(kArenaBlockBytes, *helpers_);
    }
    return helpers_->arenas[helper];
  }

  // Headers that helpers have parsed and the walk never takes, such as those of a nested archive,
  // are not freed either. So the helpers stop at this many bytes, which grows with each of their
  // headers that is listed.
  // Any thread may call these two, but not during helper_arena().
  [[nodiscard]] bool may_helpers_go_on() const {
    return helper_bytes() < 32 * kMiB + used_count_ * kKiB;
  }
  [[nodiscard]] size_t helper_bytes() const { return helpers_ ? helpers_->bytes.load() : 0; }
  void note_headers_used(size_t count) {
    used_count_.store(used_count_.load(std::memory_order_relaxed) + count,
                      std::memory_order_relaxed);
  }

 private:
  static constexpr size_t kArenaBlockBytes = 128 * kKiB;

  // The helpers' arenas draw on one pool, since a huge page for each would be mostly empty.
  struct Helpers final : std::pmr::memory_resource {
    void* do_allocate(size_t size, size_t alignment) override {
      const std::lock_guard lock(mutex);
      bytes += size;
      return pool.allocate(size, alignment);
    }
    void do_deallocate(void* /*address*/, size_t /*size*/, size_t /*alignment*/) override {}
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
    // The arenas give their memory back through this object, which must still be whole.
    ~Helpers() override { arenas.clear(); }

    std::mutex
        mutex;  // only opening takes it, and a forked child has no archive until that is over
    BlockArena pool{kHugePageBytes, *large_blocks()};
    std::atomic<size_t> bytes = 0;
    std::deque<BlockArena> arenas;
  };

  std::pmr::monotonic_buffer_resource own_arena_{large_blocks()};
  std::unique_ptr<Helpers> helpers_;
  std::atomic<size_t> used_count_ = 0;
};

}  // namespace gunrar::archive
