// What the archive layer refuses to go beyond. docs/formats.md lists these for users.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"

namespace gunrar::archive {

inline constexpr uint64_t kDefaultMaxMembers = uint64_t{1} << 24;
inline constexpr uint64_t kDefaultMaxKeyRounds = uint64_t{1} << 24;
// What one RAR5 key may cost without drawing on the budget that all keys share: twice what RAR asks
// for, so an archive whose every member has its own salt draws nothing. RAR 3 keys have a fixed
// cost.
inline constexpr uint64_t kUsualRar5KeyRounds = uint64_t{1} << 16;

inline constexpr uint64_t kMaxHeaderBytes = 2 * kMiB;  // the format's own limit
inline constexpr uint64_t kMaxNameBytes = 64 * kKiB;   // also for link targets
inline constexpr uint64_t kMaxCommentBytes = kMiB;

// The program in front of a self-extracting archive, and the false signatures that it may contain.
inline constexpr uint64_t kMaxStubBytes = 4 * kMiB;
inline constexpr int kMaxFalseSignatures = 16;

inline constexpr uint32_t kMaxVolumes = 1U << 20;
// How many volumes in a row may be missing before the search for a later one ends.
inline constexpr uint32_t kMaxVolumeGap = 1000;

}  // namespace gunrar::archive
