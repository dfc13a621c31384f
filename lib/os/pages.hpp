// Address space that costs memory only where it is touched.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"

namespace gunrar {

inline constexpr size_t kHugePageBytes = 2 * kMiB;

// Faults in the pages of `memory` by one call, and changes no byte. It starts on a page. This is
// only advice, which Linux takes since 5.14.
void populate(MutableBytes memory) noexcept;

class Pages {
 public:
  // Huge pages spare far matches their TLB misses, but waste memory where few bytes are touched.
  enum class Use : uint8_t { kDense, kSparse };

  Pages() = default;
  explicit Pages(Use use) : use_(use) {}
  ~Pages() { release(); }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  // Makes room for `size` bytes, or throws std::bad_alloc. The contents are lost if it has to grow.
  // Only the size that was last asked for may be used: a red zone follows it.
  void reserve(size_t size);
  // The same for bytes that are all about to be written. If they are few, their pages are faulted
  // in by one call, which is cheaper than a fault for each. Returns whether they are many, and have
  // never been touched.
  bool reserve_to_fill(size_t size);
  void release() noexcept;

  [[nodiscard]] uint8_t* data() const { return data_; }
  [[nodiscard]] size_t capacity() const { return capacity_; }

 private:
  void map(size_t capacity);
  [[nodiscard]] size_t red_zone_bytes() const;

  Use use_ = Use::kDense;
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace gunrar
