// The adaptive linear predictor behind RAR 2.0's audio blocks and RAR 2.9's audio filter.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

namespace gunrar::legacy {

// One channel. The filter has three taps, all from the channel's own history; RAR 2.0 has a fourth,
// and a fifth for the latest step of the neighbouring channel.
template <size_t Taps>
class AudioPredictor {
 public:
  // The weights are revised after `first_revision` samples, and then after every 32.
  explicit AudioPredictor(unsigned first_revision) : until_revision_(first_revision) {}

  uint8_t decode(uint8_t residual, int neighbour_step = 0) {
    if constexpr (Taps == 5) {
      inputs_[4] = neighbour_step;
      inputs_[3] = inputs_[2];
    }
    inputs_[2] = inputs_[1];
    inputs_[1] = step_ - inputs_[0];
    inputs_[0] = step_;

    const int error = 8 * to_signed(residual);
    int eighths = 0;
    costs_[0] += std::abs(error);
    for (size_t tap = 0; tap < Taps; ++tap) {
      eighths += weights_[tap] * inputs_[tap];
      costs_[2 * tap + 1] += std::abs(error - inputs_[tap]);
      costs_[2 * tap + 2] += std::abs(error + inputs_[tap]);
    }
    step_ = to_signed((eighths >> 3) - residual);
    sample_ += step_;
    if (--until_revision_ == 0) {
      revise_weights();
    }
    return sample_;
  }

  // The latest sample less the one before.
  [[nodiscard]] int step() const { return step_; }

 private:
  static int to_signed(int byte) { return ((byte & 0xFF) ^ 0x80) - 0x80; }

  // Makes the one change that would have served the latest samples best. The range of a weight,
  // -17 to 16, is lopsided in the format.
  void revise_weights() {
    const size_t best = std::min_element(costs_.begin(), costs_.end()) - costs_.begin();
    if (best != 0) {
      int& weight = weights_[(best - 1) / 2];
      weight = std::clamp(weight + (best % 2 == 1 ? -1 : 1), -17, 16);
    }
    costs_ = {};
    until_revision_ = 32;
  }

  std::array<int, Taps> inputs_{};
  std::array<int, Taps> weights_{};
  // The error with the weights as they are, then with each weight one lower and one higher.
  std::array<int, 2 * Taps + 1> costs_{};
  int step_ = 0;
  uint8_t sample_ = 0;
  unsigned until_revision_;
};

}  // namespace gunrar::legacy
