// RAR 2.9 to 4.x: blocks of LZ tokens or of PPMd symbols, over one window, with filters.
#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "codec/legacy/filter_records.hpp"
#include "codec/legacy/lz_alphabets.hpp"
#include "codec/legacy/ppmd_model.hpp"
#include "codec/legacy/window_decoder.hpp"

namespace gunrar::legacy {
namespace {

constexpr size_t kMainSymbols = 299;
constexpr size_t kDistanceSlots = 60;
constexpr size_t kLowBitsSymbols = 17;
constexpr size_t kLevelSymbols = 20;

// Symbol 256 ends a block.
constexpr uint32_t kFilterRecord = 257;
constexpr uint32_t kRepeatMatch = 258;
constexpr uint32_t kFirstRecentMatch = 259;
constexpr uint32_t kFirstShortMatch = 263;
// In the code for the low bits of distances: this match and 15 more have the latest low bits.
constexpr uint32_t kRepeatLowBits = 16;

// What the symbol after PPMd's escape symbol asks for. Any other is the escape symbol as a literal.
enum PpmdCommand : uint8_t {
  kPpmdEndOfBlock = 0,
  kPpmdEndOfMember = 2,
  kPpmdFilterRecord = 3,
  kPpmdMatch = 4,
  kPpmdRun = 5,
};

// Records yield no output, and PPMd packs thousands of their bytes into one. So those of a stream
// may add up to no more than this plus its output.
constexpr uint64_t kFreeRecordBytes = kMiB;

constexpr auto kMainAlphabet = main_alphabet<kMainSymbols>(kFirstShortMatch);
constexpr auto kLowBitsAlphabet = plain_alphabet<kLowBitsSymbols>();

// Up to kLongestNear, a value is the distance. Beyond, it is kFar plus the distance less one in
// sixteens, and the four low bits come in a code of their own.
constexpr uint32_t kNearSlots = 10;
constexpr uint32_t kLongestNear = 32;
constexpr uint32_t kFar = 64;
constexpr auto kDistanceAlphabet = [] {
  Alphabet<kDistanceSlots> alphabet{};
  assign_slots(alphabet, 0, kNearSlots, 1, distance_extra_bits);
  assign_slots(alphabet, kNearSlots, kDistanceSlots - kNearSlots, kFar + kLongestNear / 16,
               [](uint32_t slot) { return distance_extra_bits(kNearSlots + slot) - 4; });
  return alphabet;
}();

constexpr auto kLevelAlphabet = [] {
  auto alphabet = plain_alphabet<kLevelSymbols>();
  alphabet[16] = {kRunOfPrevious + 3, 3};
  alphabet[17] = {kRunOfPrevious + 11, 7};
  alphabet[18] = {kRunOfZeros + 3, 3};
  alphabet[19] = {kRunOfZeros + 11, 7};
  return alphabet;
}();

class Rar29Decoder final : public WindowDecoder {
 public:
  Rar29Decoder() : WindowDecoder(4 * kMiB, Ending::kByMarker) {}

 private:
  enum class Next : uint8_t {
    kBlockHeader,
    kTokens,
    kEndOfLzBlock,
    kLzFilterRecord,
    kPpmdLiterals,
    kPpmdCommand,
  };

  // All that a solid member inherits, besides the window, the codes, the model and the programs.
  struct State {
    Next next = Next::kBlockHeader;
    std::array<uint8_t, kMainSymbols + kDistanceSlots + kLowBitsSymbols + kLengthSlots>
        code_lengths{};
    std::array<uint32_t, 4> distances = {kNowhere, kNowhere, kNowhere, kNowhere};  // newest first
    uint32_t length = 0;
    uint32_t low_bits = 0;
    uint32_t low_bits_repeats = 0;
    uint8_t ppmd_escape = 2;
    uint64_t record_bytes = 0;
  };

  void reset() override {
    state_ = {};
    model_.discard();
    programs_.reset();
  }

  Status step(WindowCursor& cursor) override;
  Status read_lz_header();
  Status read_ppmd_header();
  Status decode_tokens(WindowCursor& cursor);
  uint32_t read_distance(BitCursor& bits);
  void read_end_of_lz_block();
  Status obey_ppmd_command(WindowCursor& cursor);
  template <class ReadByte>
  Status read_filter_record(ReadByte read_byte);

  [[nodiscard]] Status ppmd_status() const {
    return model_.usable() ? Status() : Status(GUNRAR_CORRUPT, "the PPMd data is malformed");
  }

  State state_;
  PrefixCode<kMainSymbols, 11> main_code_;
  PrefixCode<kDistanceSlots, 9> distance_code_;
  PrefixCode<kLowBitsSymbols, 7> low_bits_code_;
  PrefixCode<kLengthSlots, 8> recent_length_code_;
  ppmd::Model model_{input()};
  FilterPrograms programs_;
  std::vector<uint8_t> record_;
};

Status Rar29Decoder::step(WindowCursor& cursor) {
  switch (state_.next) {
    case Next::kBlockHeader:
      input().align_to_byte();
      return input().read_bits(1) != 0 ? read_ppmd_header() : read_lz_header();
    case Next::kTokens:
      return decode_tokens(cursor);
    case Next::kEndOfLzBlock:
      read_end_of_lz_block();
      break;
    case Next::kLzFilterRecord:
      state_.next = Next::kTokens;
      return read_filter_record([this] { return input().read_bits(8); });
    case Next::kPpmdLiterals:
      if (model_.decode_until(state_.ppmd_escape, cursor)) {
        state_.next = Next::kPpmdCommand;
      }
      return ppmd_status();
    case Next::kPpmdCommand:
      return obey_ppmd_command(cursor);
  }
  return {};
}

Status Rar29Decoder::read_lz_header() {
  if (input().read_bits(1) == 0) {
    state_.code_lengths = {};
  }
  std::array<uint8_t, kLevelSymbols> level_lengths{};
  for (size_t at = 0; at < kLevelSymbols;) {
    const uint32_t length = input().read_bits(4);
    const uint32_t zeros = length == 15 ? input().read_bits(4) : 0;
    if (zeros == 0) {
      level_lengths[at++] = length;
    } else {
      at += zeros + 2;
    }
  }
  PrefixCode<kLevelSymbols, 7> level_code;
  level_code.build(level_lengths.data(), kLevelAlphabet);
  if (!read_code_lengths(input(), level_code, state_.code_lengths)) {
    return bad_table();
  }

  const uint8_t* lengths = state_.code_lengths.data();
  main_code_.build(lengths, kMainAlphabet);
  distance_code_.build(lengths += kMainSymbols, kDistanceAlphabet);
  low_bits_code_.build(lengths += kDistanceSlots, kLowBitsAlphabet);
  recent_length_code_.build(lengths + kLowBitsSymbols, kRecentLengthAlphabet);
  state_.low_bits = 0;
  state_.low_bits_repeats = 0;
  state_.next = Next::kTokens;
  return {};
}

[[gnu::always_inline]] inline uint32_t Rar29Decoder::read_distance(BitCursor& bits) {
  const uint32_t value = bits.read(distance_code_);
  if (value <= kLongestNear) {
    return value;
  }
  if (state_.low_bits_repeats > 0) {
    --state_.low_bits_repeats;
  } else if (const uint32_t low_bits = bits.read(low_bits_code_); low_bits == kRepeatLowBits) {
    state_.low_bits_repeats = 15;
  } else {
    state_.low_bits = low_bits;
  }
  return (value - kFar) * 16 + state_.low_bits + 1;
}

Status Rar29Decoder::decode_tokens(WindowCursor& cursor) {
  BitCursor bits = input().open_cursor();
  WindowCursor out = cursor;
  auto& distances = state_.distances;
  bool valid = true;
  do {
    bits.refill();
    const uint32_t value = bits.read(main_code_);
    if (value < 256) {
      out.put(value);
      continue;
    }
    uint32_t distance = 0;
    uint32_t length = 0;
    if (value >= kMatch) [[likely]] {
      // A distance takes up to 15 + 14 + 15 bits.
      bits.refill();
      distance = read_distance(bits);
      length = value - kMatch + far_match_bonus(distance);
      distances = {distance, distances[0], distances[1], distances[2]};
    } else if (value >= kShortMatch) {
      distance = value - kShortMatch;
      length = 2;
      distances = {distance, distances[0], distances[1], distances[2]};
    } else if (value >= kFirstRecentMatch) {
      const uint32_t age = value - kFirstRecentMatch;
      distance = distances[age];
      length = bits.read(recent_length_code_);
      distances = {distance, distances[age >= 1 ? 0 : 1], distances[age >= 2 ? 1 : 2],
                   distances[age >= 3 ? 2 : 3]};
    } else if (value == kRepeatMatch) {
      distance = distances[0];
      length = state_.length;
    } else {
      state_.next = value == kFilterRecord ? Next::kLzFilterRecord : Next::kEndOfLzBlock;
      break;
    }
    if (length > kMaxMatchLength || distance > kNowhere) [[unlikely]] {
      valid = false;
      break;
    }
    state_.length = length;
    out.copy(distance, length);
  } while (out.has_room() && bits.can_continue());
  input().close_cursor(bits);
  cursor = out;
  return valid ? Status() : bad_code();
}

// 1: another block follows. 01: the member ends, and the next starts with a block header. 00: the
// member ends, and the next goes on with these codes.
void Rar29Decoder::read_end_of_lz_block() {
  state_.next = Next::kBlockHeader;
  if (input().read_bits(1) == 0) {
    end_marker_found();
    if (input().read_bits(1) == 0) {
      state_.next = Next::kTokens;
    }
  }
}

Status Rar29Decoder::read_ppmd_header() {
  const bool has_escape = input().read_bits(1) != 0;
  const bool starts_model = input().read_bits(1) != 0;
  const uint32_t order_field = input().read_bits(5) + 1;
  const uint64_t model_bytes = starts_model ? (input().read_bits(8) + 1) * kMiB : 0;
  if (has_escape) {
    state_.ppmd_escape = input().read_bits(8);
  }
  if (starts_model) {
    if (order_field == 1) {
      return {GUNRAR_CORRUPT, "a PPMd block has an order of 1"};
    }
    const uint32_t order = order_field <= 16 ? order_field : 16 + (order_field - 16) * 3;
    GUNRAR_TRY(io().allow_model(model_bytes));
    GUNRAR_TRY(model_.start(order, model_bytes));
  } else if (!model_.usable()) {
    return {GUNRAR_CORRUPT, "a PPMd block continues a model that was never started"};
  }
  model_.begin_block();
  state_.next = Next::kPpmdLiterals;
  return {};
}

Status Rar29Decoder::obey_ppmd_command(WindowCursor& cursor) {
  state_.next = Next::kPpmdLiterals;
  const uint8_t command = model_.decode_symbol();
  GUNRAR_TRY(ppmd_status());
  if (command == kPpmdEndOfBlock || command == kPpmdEndOfMember) {
    state_.next = Next::kBlockHeader;
    if (command == kPpmdEndOfMember) {
      end_marker_found();
    }
  } else if (command == kPpmdFilterRecord) {
    Status status = read_filter_record([this] { return model_.decode_symbol(); });
    GUNRAR_TRY(ppmd_status());
    return status;
  } else if (command == kPpmdMatch || command == kPpmdRun) {
    // Neither touches the recent distances of the LZ blocks.
    uint32_t distance = 0;
    for (int index = 0; command == kPpmdMatch && index < 3; ++index) {
      distance = distance << 8 | model_.decode_symbol();
    }
    const uint32_t length = model_.decode_symbol();
    GUNRAR_TRY(ppmd_status());
    if (command == kPpmdMatch) {
      cursor.copy(distance + 2, length + 32);
    } else {
      cursor.copy(1, length + 4);
    }
  } else {
    cursor.put(state_.ppmd_escape);
  }
  return {};
}

template <class ReadByte>
Status Rar29Decoder::read_filter_record(ReadByte read_byte) {
  const uint8_t flags = read_byte();
  size_t size = (flags & 7) + 1;
  if (size == 7) {
    size += read_byte();
  } else if (size == 8) {
    size = read_byte() << 8;
    size += read_byte();
  }
  state_.record_bytes += size + 1;
  if (state_.record_bytes > kFreeRecordBytes + output().stream_bytes()) {
    return {GUNRAR_LIMIT_EXCEEDED, "the filter records outweigh the data by more than 1 MiB"};
  }
  record_.resize(size);
  std::generate(record_.begin(), record_.end(), read_byte);
  const Result<FilterCall> call = programs_.parse(flags, record_);
  GUNRAR_TRY(call);
  return output().add_filter(*call);
}

}  // namespace

std::unique_ptr<Decoder> make_rar29_decoder() {
  return std::make_unique<Rar29Decoder>();
}

}  // namespace gunrar::legacy
