// What a decoder remembers between symbols: four distances and one length.
#pragma once

#include <cstdint>

#include "codec/lz/limits.hpp"

namespace gunrar::lz {

// Decoding can begin anywhere without knowing this state, because a field may stand for "whatever
// it was at the beginning". `Distance` is uint64_t, or uint32_t for dictionaries up to 2 GiB.
template <class Distance>
struct RecentMatches {
  // Every distance that no dictionary allows is folded into kTooFar. kInherited + k stands for the
  // k-th distance at the beginning. All fit in 39 bits.
  static constexpr auto kTooFar =
      static_cast<Distance>(sizeof(Distance) == 4 ? 0xfffffff0 : uint64_t{1} << 38);
  static constexpr Distance kInherited = kTooFar + 1;
  static constexpr uint32_t kInheritedLength = 0x1fff;

  // Named, not an array, so that they stay in registers on the GPU.
  Distance first, second, third, fourth;
  uint32_t length;

  GUNRAR_HD static RecentMatches at_stream_start() {
    return {kTooFar, kTooFar, kTooFar, kTooFar, 0};
  }
  GUNRAR_HD static RecentMatches inherited() {
    return {kInherited, kInherited + 1, kInherited + 2, kInherited + 3, kInheritedLength};
  }

  GUNRAR_HD Distance at(uint32_t slot) const {
    const Distance nearer = slot == 0 ? first : second;
    const Distance farther = slot == 2 ? third : fourth;
    return slot < 2 ? nearer : farther;
  }

  // Makes `distance` the first. Slots before `vacated` move down; a new distance vacates slot 3.
  GUNRAR_HD void promote(Distance distance, uint32_t vacated) {
    fourth = vacated > 2 ? third : fourth;
    third = vacated > 1 ? second : third;
    second = vacated > 0 ? first : second;
    first = distance;
  }

  // The meaning of a later value, given that this is the state it inherited.
  GUNRAR_HD Distance bind_distance(Distance later) const {
    return later < kInherited ? later : at(static_cast<uint32_t>(later - kInherited));
  }
  GUNRAR_HD uint32_t bind_length(uint32_t later) const {
    return later == kInheritedLength ? length : later;
  }
  GUNRAR_HD RecentMatches bind(const RecentMatches& later) const {
    return {bind_distance(later.first), bind_distance(later.second), bind_distance(later.third),
            bind_distance(later.fourth), bind_length(later.length)};
  }

  template <class Other>
  GUNRAR_HD RecentMatches<Other> as() const {
    return {convert<Other>(first), convert<Other>(second), convert<Other>(third),
            convert<Other>(fourth), length};
  }

 private:
  template <class Other>
  GUNRAR_HD static Other convert(Distance distance) {
    constexpr Other kOtherTooFar = RecentMatches<Other>::kTooFar;
    if (distance >= kTooFar) {
      return kOtherTooFar + static_cast<Other>(distance - kTooFar);
    }
    return distance < kOtherTooFar ? static_cast<Other>(distance) : kOtherTooFar;
  }
};

inline constexpr uint64_t kMaxNarrowDictionary = uint64_t{1} << 31;

}  // namespace gunrar::lz
