// The bounds that every LZ format keeps to. All that comes after symbol decoding is sized by these,
// and knows nothing else of the formats.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define GUNRAR_HD __host__ __device__ __forceinline__
#else
#define GUNRAR_HD inline __attribute__((always_inline))
#endif

#define GUNRAR_RARELY(condition) __builtin_expect(static_cast<bool>(condition), 0)

namespace gunrar::lz {

// Every main alphabet starts with the literals.
inline constexpr uint32_t kLiterals = 256;
inline constexpr uint32_t kMaxCodeBits = 15;
// The longest is a RAR5 filter, of 91 bits.
inline constexpr uint32_t kMaxSymbolBits = 96;
inline constexpr uint32_t kMaxMatchLength = 4100;
inline constexpr uint32_t kMaxFilterLength = 4U << 20;
inline constexpr uint64_t kMaxDictionary = uint64_t{64} << 30;

// How far past a block's end a decoder may read: one whole symbol, and the readers' look-ahead.
// The values read there never affect the result.
inline constexpr uint32_t kInputPadding = 128;

}  // namespace gunrar::lz
