// Decodes one symbol. The GPU runs this for every symbol, and the CPU for those that its fast loop
// leaves.
//
// The step is total: any bits give some result in bounded time, and the same one on every backend.
// That lets a GPU thread decode from a wrong position safely, and lets decoding go on past damage.
//
// A Sink has:
//   literal(byte)
//   match(distance, length)   either may be inherited; the length may be 0
//   filter(lz::FilterCode)
//   fault()                   the stream is invalid here
#pragma once

#include <cstdint>

#include "codec/lz/filter_code.hpp"
#include "codec/lz/recent_matches.hpp"
#include "codec/rar5/tables.hpp"

namespace gunrar::rar5 {

// Distances: two slots for each count of extra bits. A distance is one more than the number whose
// top bits are `leading` and whose others are the extra bits.
struct DistanceSlot {
  GUNRAR_HD constexpr explicit DistanceSlot(uint32_t slot)
      : extra_bits(slot / 2 - (slot / 2 != 0 ? 1 : 0)), leading(slot - 2 * extra_bits) {}

  // Only for slots whose distances fit 32 bits.
  [[nodiscard]] GUNRAR_HD constexpr uint32_t base() const { return 1 + (leading << extra_bits); }

  uint32_t extra_bits, leading;
};

// Far matches are never short, so the length counts from a minimum that is higher by one from each
// of these slots on. They start just past 256 bytes, 8 KiB and 256 KiB.
inline constexpr uint32_t kFarSlot = 16, kFartherSlot = 26, kFarthestSlot = 36;

// Of four or more extra bits, the lowest four have their own code.
template <class Distance, class Reader, class Sink>
GUNRAR_HD Distance read_distance(const Tables& tables, Reader& bits, uint32_t slot, Sink& sink) {
  constexpr uint32_t kFirstSlotPast2GiB = 62;
  const DistanceSlot parts(slot);
  const auto [extra_bits, leading] = parts;
  bits.top_up();
  if (GUNRAR_RARELY(slot >= kFirstSlotPast2GiB)) {
    uint64_t distance = uint64_t{leading} << (extra_bits - 20) | bits.take(extra_bits - 20);
    bits.fill();
    distance = distance << 16 | bits.take(16);
    distance = (distance << 4 | tables.low_bits.decode(bits, sink)) + 1;
    constexpr Distance kTooFar = lz::RecentMatches<Distance>::kTooFar;
    return distance < kTooFar ? static_cast<Distance>(distance) : kTooFar;
  }
  const bool coded_low_bits = extra_bits >= 4;
  uint32_t extra = bits.take(coded_low_bits ? extra_bits - 4 : extra_bits);
  if (coded_low_bits) {
    bits.top_up();
    extra = extra << 4 | tables.low_bits.decode(bits, sink);
  }
  return parts.base() + extra;
}

template <class Reader>
GUNRAR_HD uint32_t read_filter_number(Reader& bits) {
  bits.fill();
  const uint32_t byte_count = bits.take(2) + 1;
  uint32_t value = bits.take(8);
  bits.fill();
  for (uint32_t byte = 1; byte < 4; ++byte) {
    value |= bits.take(byte < byte_count ? 8 : 0) << (8 * byte);
  }
  return value;
}

template <class Reader>
GUNRAR_HD lz::FilterCode read_filter(Reader& bits) {
  lz::FilterCode code{};
  code.gap = read_filter_number(bits);
  code.length = read_filter_number(bits);
  bits.fill();
  code.settings.type = static_cast<lz::FilterType>(bits.take(3));
  code.settings.stride = code.settings.type == lz::FilterType::kDelta ? bits.take(5) + 1 : 0;
  return code;
}

// `bits` must have just been started or filled. A symbol that ends past `end_bit` is a fault and
// has no other effect.
template <class Reader, class Distance, class Sink>
GUNRAR_HD void decode_symbol(const Tables& tables, Reader& bits, uint32_t end_bit,
                             lz::RecentMatches<Distance>& recent, Sink& sink) {
  const auto overran = [&] { return GUNRAR_RARELY(bits.bit_offset() > end_bit); };
  const uint32_t symbol = tables.main.decode(bits, sink);
  if (symbol < kFilterSymbol) {
    return overran() ? sink.fault() : sink.literal(symbol);
  }

  Distance distance = recent.first;
  uint32_t length = recent.length;
  uint32_t vacated = 0;
  if (symbol >= kFirstMatchSymbol) {
    length = lz::read_length(bits, symbol - kFirstMatchSymbol);
    bits.fill();
    const uint32_t slot = tables.distance.decode(bits, sink);
    distance = read_distance<Distance>(tables, bits, slot, sink);
    length += (slot >= kFarSlot ? 1 : 0) + (slot >= kFartherSlot ? 1 : 0) +
              (slot >= kFarthestSlot ? 1 : 0);
    vacated = 3;
  } else if (symbol >= kFirstRecentSymbol) {
    vacated = symbol - kFirstRecentSymbol;
    distance = recent.at(vacated);
    bits.top_up();
    length = lz::read_length(bits, tables.length.decode(bits, sink));
  } else if (GUNRAR_RARELY(symbol == kFilterSymbol)) {
    const lz::FilterCode code = read_filter(bits);
    return overran() ? sink.fault() : sink.filter(code);
  }
  if (overran()) {
    return sink.fault();
  }
  recent.promote(distance, vacated);
  recent.length = length;
  sink.match(distance, length);
}

}  // namespace gunrar::rar5
