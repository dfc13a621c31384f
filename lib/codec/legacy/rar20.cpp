// RAR 2.0: blocks of LZ tokens, or of audio samples with one code for each channel.
#include <algorithm>
#include <array>
#include <memory>

#include "codec/legacy/lz_alphabets.hpp"
#include "codec/legacy/window_decoder.hpp"
#include "codec/lz/audio_predictor.hpp"

namespace gunrar::legacy {
namespace {

constexpr size_t kMainSymbols = 298;
constexpr size_t kDistanceSlots = 48;
constexpr size_t kSampleSymbols = 257;
constexpr size_t kLevelSymbols = 19;
constexpr size_t kMaxChannels = 4;

constexpr uint32_t kRepeatMatch = 256;
constexpr uint32_t kFirstShortMatch = 261;  // the four before it are the recent distances
constexpr uint32_t kEndOfLzBlock = 269;
constexpr uint32_t kEndOfAudioBlock = 256;

constexpr auto kMainAlphabet = main_alphabet<kMainSymbols>(kFirstShortMatch);
constexpr auto kSampleAlphabet = plain_alphabet<kSampleSymbols>();

constexpr auto kDistanceAlphabet = [] {
  Alphabet<kDistanceSlots> alphabet{};
  assign_slots(alphabet, 0, kDistanceSlots, 1, distance_extra_bits);
  return alphabet;
}();

constexpr auto kLevelAlphabet = [] {
  auto alphabet = plain_alphabet<kLevelSymbols>();
  alphabet[16] = {kRunOfPrevious + 3, 2};
  alphabet[17] = {kRunOfZeros + 3, 3};
  alphabet[18] = {kRunOfZeros + 11, 7};
  return alphabet;
}();

class Rar20Decoder final : public WindowDecoder {
 public:
  Rar20Decoder() : WindowDecoder(kMiB) {}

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
  void begin_member(const MemberShape& /*shape*/) override {}

  Status step(WindowCursor& cursor) override {
    if (state_.next == Next::kBlockHeader) {
      return read_block_header();
    }
    return state_.next == Next::kTokens ? decode_tokens(cursor) : decode_samples(cursor);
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
  Status decode_tokens(WindowCursor& cursor);
  Status decode_samples(WindowCursor& cursor);

  State state_;
  PrefixCode<kMainSymbols, 11> main_code_;
  PrefixCode<kDistanceSlots, 9> distance_code_;
  PrefixCode<kLengthSlots, 8> recent_length_code_;
  std::array<PrefixCode<kSampleSymbols, 10>, kMaxChannels> sample_codes_;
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
  PrefixCode<kLevelSymbols, 7> level_code;
  level_code.build(level_lengths.data(), kLevelAlphabet);
  uint8_t* lengths = state_.code_lengths.data();
  if (!read_code_lengths(input(), level_code, {lengths, symbols})) {
    return bad_table();
  }

  if (is_audio) {
    for (size_t channel = 0; channel < state_.channel_count; ++channel) {
      sample_codes_[channel].build(lengths + channel * kSampleSymbols, kSampleAlphabet);
    }
  } else {
    main_code_.build(lengths, kMainAlphabet);
    distance_code_.build(lengths + kMainSymbols, kDistanceAlphabet);
    recent_length_code_.build(lengths + kMainSymbols + kDistanceSlots, kRecentLengthAlphabet);
  }
  state_.next = is_audio ? Next::kSamples : Next::kTokens;
  return {};
}

Status Rar20Decoder::decode_tokens(WindowCursor& cursor) {
  BitCursor bits = input().open_cursor();
  WindowCursor out = cursor;
  auto& distances = state_.distances;
  bool valid = true;
  do {
    // The longest token has 15 + 5 + 15 + 16 bits.
    bits.refill();
    const uint32_t value = bits.read(main_code_);
    if (value < 256) {
      out.put(value);
      continue;
    }
    uint32_t distance = distances[0];
    uint32_t length = state_.length;
    if (value >= kMatch) {
      distance = bits.read(distance_code_);
      length = value - kMatch + far_match_bonus(distance);
    } else if (value >= kShortMatch) {
      distance = value - kShortMatch;
      length = 2;
    } else if (value == kEndOfLzBlock) {
      state_.next = Next::kBlockHeader;
      break;
    } else if (value != kRepeatMatch) {
      distance = distances[value - kRepeatMatch - 1];
      length =
          bits.read(recent_length_code_) + (distance > 256 ? 1 : 0) + far_match_bonus(distance);
    }
    if (length > kMaxMatchLength || distance > kNowhere) [[unlikely]] {
      valid = false;
      break;
    }
    // Unlike in later formats, a distance that is used again is also remembered again.
    distances = {distance, distances[0], distances[1], distances[2]};
    state_.length = length;
    out.copy(distance, length);
  } while (out.has_room() && bits.can_continue());
  input().close_cursor(bits);
  cursor = out;
  return valid ? Status() : bad_code();
}

Status Rar20Decoder::decode_samples(WindowCursor& cursor) {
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
    cursor.put(predictor.decode(value, state_.latest_step));
    state_.latest_step = predictor.step();
    if (++state_.channel == state_.channel_count) {
      state_.channel = 0;
    }
  } while (cursor.has_room() && input().can_continue());
  return {};
}

}  // namespace

std::unique_ptr<Decoder> make_rar20_decoder() {
  return std::make_unique<Rar20Decoder>();
}

}  // namespace gunrar::legacy
