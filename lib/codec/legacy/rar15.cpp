// RAR 1.3 to 1.5. The stream has no tables: running averages choose among fixed codes, and most
// numbers are places in rankings that change with each use.
#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>

#include "codec/legacy/rar15_codes.hpp"
#include "codec/legacy/window_decoder.hpp"
#include "codec/lz/huffman.hpp"

namespace gunrar::legacy {
namespace {

using rar15::Ranking;

constexpr size_t kNumbers = 257;
using NumberCode = lz::HuffmanTable<kNumbers, 10>;

// Kinds 0 to 8 are new matches of 2 to 10 bytes nearby, and 10 to 13 use the recent distances.
constexpr uint32_t kRepeatKind = 9;
constexpr uint32_t kFarKind = 14;

// The place code of flags and of near distances, which no average chooses.
constexpr size_t kMiddleCode = 2;

// The kinds' codes are not canonical, so lz::HuffmanTable cannot hold them.
class KindTable {
 public:
  void build(const rar15::KindCode& code, bool lengthened) {
    for (size_t kind = 0; kind < (lengthened ? kFarKind + 1 : kFarKind); ++kind) {
      const uint8_t length = code.lengths[kind] + (lengthened && kind == code.lengthened_kind);
      std::fill_n(&entries_[code.codes[kind]], 256 >> length, kind << 4 | length);
    }
  }

  uint32_t decode(PackedInput& input, rar29::CodeCheck& /*check*/) const {
    const uint32_t entry = entries_[input.peek() >> 24];
    input.skip(entry & 0xF);
    return entry >> 4;
  }

 private:
  std::array<uint8_t, 256> entries_{};
};

// Every one is complete, so none yields kNoSymbol.
struct FixedCodes {
  FixedCodes() {
    for (size_t index = 0; index < lengths.size(); ++index) {
      build(lengths[index], rar15::kLengthShapes[index]);
    }
    for (size_t index = 0; index < places.size(); ++index) {
      build(places[index], rar15::kPlaceShapes[index]);
    }
    for (size_t index = 0; index < kinds.size(); ++index) {
      kinds[index][0].build(rar15::kKindCodes[index], false);
      kinds[index][1].build(rar15::kKindCodes[index], true);
    }
  }

  static void build(NumberCode& code, const rar15::CodeShape& shape) {
    std::array<uint8_t, kNumbers> code_lengths{};
    uint8_t* next = code_lengths.data();
    for (size_t length = 1; length <= shape.size(); ++length) {
      next = std::fill_n(next, shape[length - 1], length);
    }
    code.build(code_lengths.data());
  }

  std::array<NumberCode, 2> lengths;
  std::array<NumberCode, 5> places;
  std::array<std::array<KindTable, 2>, 2> kinds;
};

const FixedCodes& fixed_codes() {
  static const FixedCodes codes;
  return codes;
}

// Adds `sample` to a sum that loses one part in 2^decay_shift each time.
void add_to_average(uint32_t& average, uint32_t sample, unsigned decay_shift) {
  average += sample;
  average -= average >> decay_shift;
}

// Literals and long matches compete for the shorter flag.
void add_to_score(uint32_t& winner, uint32_t& loser) {
  winner += 16;
  if (winner > 0xFF) {
    winner = 0x90;
    loser /= 2;
  }
}

class Rar15Decoder final : public WindowDecoder {
 public:
  Rar15Decoder() : WindowDecoder(Codec::kRar15) {}

 private:
  // All that a solid member inherits, besides the window.
  struct State {
    State() {
      flag_bytes.reverse();
      high_distances.flatten();
      std::iota(near_distances.begin(), near_distances.end(), 0);
    }

    Ranking literals{0xA1};
    Ranking flag_bytes{0xFF};
    Ranking high_distances{0xFF};
    std::array<uint8_t, 256> near_distances{};

    uint32_t literal_place_average = 0x3500;
    uint32_t distance_place_average = 0;
    uint32_t short_length_average = 0;
    uint32_t long_length_average = 0;
    uint32_t shortest_match_average = 0;
    uint32_t literal_score = 0x80;
    uint32_t long_match_score = 0x80;
    uint32_t bonus_distance = 0x2001;  // from here on, matches are one byte longer
    uint32_t literals_in_a_row = 0;
    bool has_far_kind = false;

    std::array<uint32_t, 4> distances = {kNowhere, kNowhere, kNowhere, kNowhere};  // newest first
    uint32_t latest_distance = kNowhere;
    uint32_t latest_length = 0;
  };

  // What starts afresh with every member.
  struct MemberState {
    uint32_t flags = 0;
    uint32_t flags_left = 0;
    uint32_t repeats_in_a_row = 0;
    bool flagless = false;  // the mode for data that hardly ever matches
  };

  void reset() override { state_ = {}; }
  void begin_member() override { member_ = {}; }
  Status step(TokenWriter& out) override;

  bool read_flag();
  uint32_t read_literal_place();
  void put_literal(uint8_t place, TokenWriter& out);
  void decode_literal(TokenWriter& out);
  void decode_flagless(TokenWriter& out);
  void decode_short_match(TokenWriter& out);
  void decode_recent_match(uint32_t age, TokenWriter& out);
  uint32_t read_long_match_length();
  void decode_long_match(TokenWriter& out);

  void copy(uint32_t distance, uint32_t length, TokenWriter& out) {
    state_.latest_distance = distance;
    state_.latest_length = length;
    out.copy(distance, length);
  }

  void copy_and_remember(uint32_t distance, uint32_t length, TokenWriter& out) {
    auto& distances = state_.distances;
    distances = {distance, distances[0], distances[1], distances[2]};
    copy(distance, length, out);
  }

  const FixedCodes& codes_ = fixed_codes();
  State state_;
  MemberState member_;
};

Status Rar15Decoder::step(TokenWriter& out) {
  do {
    const bool matches_lead = state_.long_match_score > state_.literal_score;
    if (member_.flagless) {
      decode_flagless(out);
    } else if (const bool leader = read_flag(); !leader && !read_flag()) {
      decode_short_match(out);
    } else if (leader == matches_lead) {
      decode_long_match(out);
    } else {
      decode_literal(out);
    }
  } while (out.has_room() && input().can_continue());
  return {};
}

bool Rar15Decoder::read_flag() {
  if (member_.flags_left == 0) {
    // No packer writes place 256, which UnRAR takes for eight clear flags.
    const uint32_t place = input().read(codes_.places[kMiddleCode]);
    member_.flags = place < 256 ? state_.flag_bytes.take(place) : 0;
    member_.flags_left = 8;
  }
  return (member_.flags >> --member_.flags_left & 1) != 0;
}

uint32_t Rar15Decoder::read_literal_place() {
  const uint32_t average = state_.literal_place_average;
  const size_t code =
      (average >= 0x0E00) + (average >= 0x3600) + (average >= 0x5E00) + (average >= 0x7600);
  return input().read(codes_.places[code]);
}

void Rar15Decoder::put_literal(uint8_t place, TokenWriter& out) {
  add_to_average(state_.literal_place_average, place, 8);
  add_to_score(state_.literal_score, state_.long_match_score);
  out.put(state_.literals.take(place));
}

void Rar15Decoder::decode_literal(TokenWriter& out) {
  member_.flagless = state_.literals_in_a_row++ >= 16 && member_.flags_left == 0;
  put_literal(read_literal_place(), out);
}

// Places are one higher here, and 0 brings the end of the mode or a match of 3 or 4 bytes.
void Rar15Decoder::decode_flagless(TokenWriter& out) {
  if (const uint32_t place = read_literal_place(); place != 0) {
    put_literal(place - 1, out);
  } else if (input().read_bits(1) != 0) {
    member_.flagless = false;
    state_.literals_in_a_row = 0;
  } else {
    const uint32_t length = 3 + input().read_bits(1);
    const uint32_t high_bits = input().read(codes_.places[kMiddleCode]);
    out.copy(high_bits << 5 | input().read_bits(5), length);
  }
}

void Rar15Decoder::decode_short_match(TokenWriter& out) {
  state_.literals_in_a_row = 0;
  // After two repeats, one bit tells whether there is another.
  if (member_.repeats_in_a_row == 2) {
    if (input().read_bits(1) != 0) {
      out.copy(state_.latest_distance, state_.latest_length);
      return;
    }
    member_.repeats_in_a_row = 0;
  }
  const uint32_t kind =
      input().read(codes_.kinds[state_.short_length_average >= 37][state_.has_far_kind]);
  member_.repeats_in_a_row = kind == kRepeatKind ? member_.repeats_in_a_row + 1 : 0;
  if (kind < kRepeatKind) {
    add_to_average(state_.short_length_average, kind, 4);
    const uint8_t place = input().read(codes_.places[kMiddleCode]);
    const uint32_t distance = state_.near_distances[place] + 1;
    if (place > 0) {
      std::swap(state_.near_distances[place], state_.near_distances[place - 1]);
    }
    copy_and_remember(distance, kind + 2, out);
  } else if (kind == kRepeatKind) {
    out.copy(state_.latest_distance, state_.latest_length);
  } else if (kind == kFarKind) {
    const uint32_t length = input().read(codes_.lengths[1]) + 5;
    copy(0x8000 | input().read_bits(15), length, out);
  } else {
    decode_recent_match(kind - kRepeatKind - 1, out);
  }
}

void Rar15Decoder::decode_recent_match(uint32_t age, TokenWriter& out) {
  const uint32_t length_field = input().read(codes_.lengths[0]);
  if (age == 0 && length_field == 0xFF) {
    state_.has_far_kind = !state_.has_far_kind;
    return;
  }
  const uint32_t distance = state_.distances[age];
  const uint32_t bonus = (distance > 256) + (distance >= state_.bonus_distance);
  copy_and_remember(distance, length_field + 2 + bonus, out);
}

uint32_t Rar15Decoder::read_long_match_length() {
  if (state_.long_length_average >= 64) {
    return input().read(codes_.lengths[state_.long_length_average >= 122]);
  }
  // Unary up to 7; eight zeros bring a whole byte.
  const auto zeros = static_cast<uint32_t>(std::countl_zero(input().peek()));
  if (zeros >= 8) {
    return input().read_bits(16);
  }
  input().skip(zeros + 1);
  return zeros;
}

void Rar15Decoder::decode_long_match(TokenWriter& out) {
  state_.literals_in_a_row = 0;
  add_to_score(state_.long_match_score, state_.literal_score);
  const bool favours_short_matches =
      state_.shortest_match_average > 0xB0 ||
      (state_.literal_place_average >= 0x2A00 && state_.long_length_average < 0x40);

  const uint32_t length_field = read_long_match_length();
  add_to_average(state_.long_length_average, length_field, 5);

  const uint32_t average = state_.distance_place_average;
  const uint32_t place = input().read(codes_.places[(average >= 0x0700) + (average >= 0x2900)]);
  add_to_average(state_.distance_place_average, place, 8);
  const uint32_t distance = state_.high_distances.take(place) << 7 | input().read_bits(7);

  if (length_field == 0 && distance <= state_.bonus_distance) {
    add_to_average(state_.shortest_match_average, 1, 8);
  } else if (length_field != 1 && length_field != 4 && state_.shortest_match_average > 0) {
    --state_.shortest_match_average;
  }
  // Short matches already cover up to 10 bytes nearby.
  const uint32_t bonus = (distance <= 256 ? 8 : 0) + (distance >= state_.bonus_distance ? 1 : 0);
  state_.bonus_distance = favours_short_matches ? 0x7F00 : 0x2001;
  copy_and_remember(distance, length_field + 3 + bonus, out);
}

}  // namespace

std::unique_ptr<Decoder> make_rar15_decoder() {
  return std::make_unique<Rar15Decoder>();
}

}  // namespace gunrar::legacy
