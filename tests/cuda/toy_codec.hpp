// A codec for testing the planner and the packer. It has no kernels, and guesses wrongly on
// purpose.
//
// A member is text. A block ends after '.' or ',', and a member after '!' or with its bytes. The
// front end guesses that blocks end after '.' and '?'. So it misses each ',', and each '?' is a
// false end.
#pragma once

#include <string_view>

#include "cuda/front_end.hpp"
#include "cuda/pack/block_list.hpp"

namespace gunrar::test {

class ToyFrontEnd final : public gpu::FrontEnd {
 public:
  static constexpr std::string_view kTrueEnds = ".,!", kGuessedEnds = ".?";

  struct State final : gpu::CodecState {
    size_t stream_bytes = 0;  // that have been decoded
  };

  explicit ToyFrontEnd(bool guesses) : FrontEnd({.guesses_ends = guesses, .overlap_bytes = 8}) {
    gpu::Arena unused;
    lay_out(unused, gpu::kMaxWaves);
  }

  // From `first_bit` up to and including the first of `ends`, or else up to `end_bit`.
  static std::string_view text_until(std::string_view ends, const uint8_t* wave_bytes,
                                     uint32_t first_bit, uint32_t end_bit) {
    const std::string_view text(reinterpret_cast<const char*>(wave_bytes) + first_bit / 8,
                                (end_bit - first_bit) / 8);
    const size_t found = text.find_first_of(ends);
    return found != std::string_view::npos ? text.substr(0, found + 1) : text;
  }

  Status open() override { return {}; }

  // The emulated device's memory is the host's.
  Status queue_count(const gpu::Wave& wave) override {
    ++counts;
    for (uint32_t index = 0; index < wave.block_count; ++index) {
      if (const gpu::BlockRecord& block = wave.blocks.device.data()[index]; !block.is_counted) {
        const size_t size =
            text_until(kTrueEnds, wave.device_input.data(), block.first_bit, block.end_bit).size();
        wave.counts->block_ends.device.data()[index].bit = block.first_bit + 8 * size;
        ++counted_blocks;
        counted_bytes += size;
      }
    }
    return count_failure;
  }

  [[nodiscard]] Result<gpu::ResumePoint> resume_at(const gpu::Wave& /*wave*/, uint32_t /*block*/,
                                                   uint32_t /*stretch*/) const override {
    return Status(GUNRAR_UNSUPPORTED);
  }
  Status queue_emit(const gpu::WaveView& /*wave*/, const gpu::SlabView& /*slab*/,
                    const gpu::Queue& /*queue*/) override {
    return Status(GUNRAR_UNSUPPORTED);
  }

  size_t counts = 0, counted_blocks = 0, counted_bytes = 0;
  Status count_failure;

 private:
  class ToyLister final : public gpu::Lister {
   public:
    explicit ToyLister(bool guesses) : guesses_(guesses) {}

    void enter_stream(const gpu::CodecState* state, gpu::Start /*start*/) override {
      state_.stream_bytes = state != nullptr ? static_cast<const State*>(state)->stream_bytes : 0;
    }

    gpu::PartEnd list_blocks(const gpu::WavePart& part, const gpu::PartInput& input,
                             gpu::BlockList& blocks) override {
      for (uint32_t bit = input.first_bit; bit != input.end_bit;) {
        uint32_t end_bit = 0;
        if (const auto* counted = blocks.find(part, bit, [](const auto&) { return true; })) {
          blocks.reuse(*counted);
          end_bit = counted->end.bit;
        } else {
          const std::string_view ends = guesses_ ? kGuessedEnds : kTrueEnds;
          end_bit = bit + 8 * text_until(ends, input.wave_bytes, bit, input.end_bit).size();
          if (!blocks.add(part, {bit, end_bit, 0, 0})) {
            return {.bit = bit};
          }
        }
        state_.stream_bytes += (end_bit - bit) / 8;
        bit = end_bit;
        if (input.wave_bytes[bit / 8 - 1] == '!') {
          return {.ends_member = true};
        }
      }
      return {.ends_member = input.is_final, .bit = input.end_bit};
    }

    std::shared_ptr<const gpu::CodecState> state() override {
      return std::make_shared<State>(state_);
    }

   private:
    const bool guesses_;
    State state_;
  };

  [[nodiscard]] std::unique_ptr<gpu::Lister> make_lister() const override {
    return std::make_unique<ToyLister>(traits.guesses_ends);
  }
};

}  // namespace gunrar::test
