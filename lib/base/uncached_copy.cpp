#include "base/uncached_copy.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace gunrar {

// Only whole cache lines are streamed. Part of one would make the memory controller read the rest,
// and its other bytes may be those of another thread's copy.
void copy_uncached(Bytes from, uint8_t* to) {
#ifdef __x86_64__
  // The processor's own prefetcher stops at the end of each page.
  constexpr size_t kPrefetchBytes = 2 * kKiB;
  const size_t head = std::min(from.size(), -reinterpret_cast<uintptr_t>(to) % kCacheLineBytes);
  to = std::copy_n(from.begin(), head, to);
  for (from = from.subspan(head); from.size() >= kCacheLineBytes;
       from = from.subspan(kCacheLineBytes), to += kCacheLineBytes) {
    __builtin_prefetch(from.data() + std::min(kPrefetchBytes, from.size() - 1));
    for (size_t at = 0; at < kCacheLineBytes; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + at)));
    }
  }
#endif
  std::ranges::copy(from, to);
}

void fence_uncached_copies() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace gunrar
