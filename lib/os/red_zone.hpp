// Tells AddressSanitizer about the gaps inside memory that gunrar divides up itself. It knows only
// the ends of whole allocations, and would miss an overrun from one part into the next.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define GUNRAR_RED_ZONES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GUNRAR_RED_ZONES
#endif
#endif

#ifdef GUNRAR_RED_ZONES
#include <sanitizer/asan_interface.h>
#endif

namespace gunrar {

#ifdef GUNRAR_RED_ZONES
// The gap to leave after a part. Other builds leave none.
inline constexpr size_t kRedZoneBytes = 512;

inline void poison(const void* start, size_t size) {
  __asan_poison_memory_region(start, size);
}
inline void unpoison(const void* start, size_t size) {
  __asan_unpoison_memory_region(start, size);
}
#else
inline constexpr size_t kRedZoneBytes = 0;

inline void poison(const void* /*start*/, size_t /*size*/) {}
inline void unpoison(const void* /*start*/, size_t /*size*/) {}
#endif

}  // namespace gunrar
