// Storage for passwords, keys and whatever could reveal them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace gunrar {

// Writes zeros, in a way that the compiler may not drop.
void wipe(void* memory, size_t size);

// A plain struct or array that starts as zeros and is wiped when it dies.
template <class Plain>
struct Secret : Plain {
  static_assert(std::is_trivially_copyable_v<Plain>);

  Secret() : Plain{} {}
  Secret(const Secret&) = default;
  Secret& operator=(const Secret&) = default;
  ~Secret() { wipe(static_cast<Plain*>(this), sizeof(Plain)); }
};

template <size_t kSize>
using SecretBytes = Secret<std::array<uint8_t, kSize>>;

}  // namespace gunrar
