// Constants of the RAR5 and RAR 7 compressed stream. README.md takes one block apart.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define GUNRAR_HD __host__ __device__ __forceinline__
#else
#define GUNRAR_HD inline __attribute__((always_inline))
#endif

#define GUNRAR_RARELY(condition) __builtin_expect(static_cast<bool>(condition), 0)

namespace gunrar::rar5 {

// The main alphabet: 256 literals, then these.
inline constexpr uint32_t kFilterSymbol = 256;
inline constexpr uint32_t kRepeatSymbol = 257;       // the last match again
inline constexpr uint32_t kFirstRecentSymbol = 258;  // one of four recent distances, a new length
inline constexpr uint32_t kFirstMatchSymbol = 262;   // a length slot; a new distance follows

inline constexpr uint32_t kMainSymbols = 306;
inline constexpr uint32_t kDistanceSymbols = 80;  // RAR 7; RAR5 sends only the first 64
inline constexpr uint32_t kRar50DistanceSymbols = 64;
inline constexpr uint32_t kLowBitSymbols = 16;
inline constexpr uint32_t kLengthSymbols = 44;
inline constexpr uint32_t kLevelSymbols = 20;
inline constexpr uint32_t kAllSymbols =
    kMainSymbols + kDistanceSymbols + kLowBitSymbols + kLengthSymbols;

inline constexpr uint32_t kMaxCodeBits = 15;
inline constexpr uint32_t kMaxMatchLength = 4100;
inline constexpr uint32_t kMaxFilterLength = 4U << 20;
inline constexpr uint32_t kMaxBlockHeaderBytes = 5;
inline constexpr uint32_t kMaxBlockBytes = kMaxBlockHeaderBytes + (1U << 24) - 1;
// The level lengths at 8 bits each, then every code length at the longest code.
inline constexpr uint32_t kMaxTableBytes = kLevelSymbols + (kAllSymbols * kMaxCodeBits + 7) / 8 + 1;

// Matches may reach this far even if the header declares a smaller dictionary.
inline constexpr uint64_t kMinDictionary = 256U << 10;
inline constexpr uint64_t kMaxDictionary = uint64_t{64} << 30;

// How far past a block's end a decoder may read: one whole symbol, and the readers' look-ahead.
// The values read there never affect the result.
inline constexpr uint32_t kInputPadding = 128;

enum class FilterType : uint8_t { kDelta = 0, kE8 = 1, kE8E9 = 2, kArm = 3 };

// A filter as the stream declares it. Nothing about it has been checked.
struct FilterCode {
  uint32_t gap;  // from the output position of the declaration to the filter's first byte
  uint32_t length;
  uint8_t type;
  uint8_t channels;
};

}  // namespace gunrar::rar5
