// RAR 2.0: blocks of LZ tokens, or of audio samples with one code for each channel. RAR 2.9 kept
// its slots for lengths and distances, so those are the functions of that codec.
#include <algorithm>
#include <array>
#include <memory>

#include "codec/legacy/window_decoder.hpp"
#include "codec/lz/audio_predictor.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::legacy {
namespace {

constexpr size_t kMainSymbols = 298;
constexpr size_t kDistanceSlots = 48;
constexpr size_t kLengthSlots = 28;
constexpr size_t kSampleSymbols = 257;
constexpr size_t kLevelSymbols = 19;
constexpr size_t kMaxChannels = 4;

constexpr uint32_t kRepeatMatch = 256;
constexpr uint32_t kFirstRecent = 257;  // one of four recent distances, with a new length
constexpr uint32_t kFirstPair = 261;    // two bytes from at most 256 back
constexpr uint32_t kEndOfLzBlock = 269;
constexpr uint32_t kFirstMatch = 270;  // a length slot; a new distance follows
constexpr uint32_t kEndOfAudioBlock = 256;

// The code in which code lengths are written. Symbols below 16 are added to the previous block's
// length for the same symbol, and the others start runs.
using LevelCode = lz::HuffmanTable<kLevelSymbols, 7>;
constexpr uint32_t kRunOfPrevious = 16;
constexpr uint32_t kShortRunOfZeros = 17;

// Updates `lengths` from the input, and says whether that was well formed.
bool read_code_lengths(PackedInput& input, const LevelCode& code, MutableBytes lengths) {
  for (size_t at = 0; at < lengths.size();) {
    const uint32_t symbol = input.read(code);
    if (symbol < kRunOfPrevious) {
      lengths[at] = (lengths[at] + symbol) & 0xF;
      ++at;
      continue;
    }
    const bool repeats = symbol == kRunOfPrevious;
    if (symbol == kNoSymbol || (repeats && at == 0)) {
      return false;
    }
    const size_t run = repeats                      ? 3 + input.read_bits(2)
                       : symbol == kShortRunOfZeros ? 3 + input.read_bits(3)
                                                    : 11 + input.read_bits(7);
    const size_t count = std::min(run, lengths.size() - at);
    std::fill_n(&lengths[at], count, repeats ? lengths[at - 1] : 0);
    at += count;
  }
  return true;
}

class Rar20Decoder final : public WindowDecoder {
 public:
  Rar20Decoder() : WindowDecoder(Codec::kRar20) {}

 private:
  enum class Next : uint8_t { kBlockHeader, kTokens, kSamples };

  struct Channel {
    lz::AudioPredictor<5> predictor{32};
  };

  // All that a solid member inherits, besides the window and the codes.
  struct State {
    Next next = Next::kBlockHeader;
    std::array<uint8_t, kMaxChannels * kSampleSymbols> code_lengths{};
    std::array<uint32_t, 4> distances = {kNowhere, kNowhere, kNowhere, kNowhere};  // newest first
    uint32_t length = 0;
    std::array<Channel, kMaxChannels> channels;
    size_t channel_count = 1;
    size_t channel = 0;
    int latest_step = 0;
  };

  void reset() override { state_ = {}; }

  Status step(TokenWriter& out) override {
    if (state_.next == Next::kBlockHeader) {
      return read_block_header();
    }
    return state_.next == Next::kTokens ? decode_tokens(out) : decode_samples(out);
  }

  // The tables for the next solid member may stand at the end of this one. Fewer than five bytes
  // are only padding.
  Status read_trailer() override {
    if (state_.next == Next::kBlockHeader) {
      GUNRAR_TRY(read_block_header());
    }
    if (!input().has_bytes(5)) {
      return {};
    }
    const bool block_ends = state_.next == Next::kTokens
                                ? input().read(main_code_) == kEndOfLzBlock
                                : input().read(sample_codes_[state_.channel]) == kEndOfAudioBlock;
    return block_ends ? read_block_header() : Status();
  }

  Status read_block_header();
  Status decode_tokens(TokenWriter& out);
  Status decode_samples(TokenWriter& out);

  State state_;
  lz::HuffmanTable<kMainSymbols, 11> main_code_;
  lz::HuffmanTable<kDistanceSlots, 9> distance_code_;
  lz::HuffmanTable<kLengthSlots, 8> recent_length_code_;
  std::array<lz::HuffmanTable<kSampleSymbols, 10>, kMaxChannels> sample_codes_;
};

Status Rar20Decoder::read_block_header() {
  const bool is_audio = input().read_bits(1) != 0;
  if (input().read_bits(1) == 0) {
    state_.code_lengths = {};
  }
  size_t symbols = kMainSymbols + kDistanceSlots + kLengthSlots;
  if (is_audio) {
    state_.channel_count = input().read_bits(2) + 1;
    if (state_.channel >= state_.channel_count) {
      state_.channel = 0;
    }
    symbols = state_.channel_count * kSampleSymbols;
  }

  std::array<uint8_t, kLevelSymbols> level_lengths{};
  for (uint8_t& length : level_lengths) {
    length = input().read_bits(4);
  }
  LevelCode level_code;
  level_code.build(level_lengths.data());
  uint8_t* lengths = state_.code_lengths.data();
  if (!read_code_lengths(input(), level_code, {lengths, symbols})) {
    return bad_table();
  }

  if (is_audio) {
    for (size_t channel = 0; channel < state_.channel_count; ++channel) {
      sample_codes_[channel].build(lengths + channel * kSampleSymbols);
    }
  } else {
    main_code_.build(lengths);
    distance_code_.build(lengths + kMainSymbols);
    recent_length_code_.build(lengths + kMainSymbols + kDistanceSlots);
  }
  state_.next = is_audio ? Next::kSamples : Next::kTokens;
  return {};
}

Status Rar20Decoder::decode_tokens(TokenWriter& out) {
  lz::BitReader bits = input().open_reader();
  const uint8_t* const low_water = input().low_water();
  // A copy can stay in registers, whereas the store of a literal could alias `out`.
  TokenWriter writer = out;
  auto& distances = state_.distances;
  rar29::CodeCheck check;
  do {
    // The longest token has 15 + 5 + 15 + 16 bits.
    bits.fill();
    const uint32_t symbol = main_code_.decode(bits, check);
    if (check.failed) [[unlikely]] {
      break;
    }
    if (symbol < lz::kLiterals) {
      writer.put(symbol);
      continue;
    }
    uint32_t distance = distances[0];
    uint32_t length = state_.length;
    if (symbol >= kFirstMatch) {
      length = lz::read_length(bits, symbol - kFirstMatch) + 1;
      const auto [base, extra_bits] = rar29::distance_slot(distance_code_.decode(bits, check));
      distance = base + bits.take(extra_bits);
      length += rar29::far_length_bonus(distance);
    } else if (symbol == kEndOfLzBlock) {
      state_.next = Next::kBlockHeader;
      break;
    } else if (symbol >= kFirstPair) {
      const auto [base, extra_bits] = rar29::pair_slot(symbol - kFirstPair);
      distance = base + bits.take(extra_bits);
      length = 2;
    } else if (symbol != kRepeatMatch) {
      distance = distances[symbol - kFirstRecent];
      length = lz::read_length(bits, recent_length_code_.decode(bits, check)) +
               (distance > 256 ? 1 : 0) + rar29::far_length_bonus(distance);
    }
    if (check.failed) [[unlikely]] {
      break;
    }
    // Unlike in later formats, a distance that is used again is also remembered again.
    distances = {distance, distances[0], distances[1], distances[2]};
    state_.length = length;
    writer.copy(distance, length);
  } while (writer.has_room() && bits.next_byte() < low_water);
  input().close_reader(bits);
  out = writer;
  return check.failed ? bad_code() : Status();
}

Status Rar20Decoder::decode_samples(TokenWriter& out) {
  do {
    const uint32_t value = input().read(sample_codes_[state_.channel]);
    if (value == kNoSymbol) {
      return bad_code();
    }
    if (value == kEndOfAudioBlock) {
      state_.next = Next::kBlockHeader;
      break;
    }
    auto& predictor = state_.channels[state_.channel].predictor;
    out.put(predictor.decode(value, state_.latest_step));
    state_.latest_step = predictor.step();
    if (++state_.channel == state_.channel_count) {
      state_.channel = 0;
    }
  } while (out.has_room() && input().can_continue());
  return {};
}

}  // namespace

std::unique_ptr<Decoder> make_rar20_decoder() {
  return std::make_unique<Rar20Decoder>();
}

}  // namespace gunrar::legacy
