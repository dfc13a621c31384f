// Constants of the RAR5 and RAR 7 compressed stream. README.md takes one block apart.
#pragma once

#include <cstdint>

#include "codec/lz/limits.hpp"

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

inline constexpr uint32_t kMaxBlockHeaderBytes = 5;
inline constexpr uint32_t kMaxBlockBytes = kMaxBlockHeaderBytes + (1U << 24) - 1;
// The level lengths at 8 bits each, then every code length at the longest code.
inline constexpr uint32_t kMaxTableBytes =
    kLevelSymbols + (kAllSymbols * lz::kMaxCodeBits + 7) / 8 + 1;

// Matches may reach this far even if the header declares a smaller dictionary.
inline constexpr uint64_t kMinDictionary = 256U << 10;

}  // namespace gunrar::rar5
