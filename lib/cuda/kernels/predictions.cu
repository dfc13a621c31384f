// Undoes the channels of audio and RGB filters, one thread for each. A thread reads its channel's
// residuals from the slab, and writes its samples to the same place in the scratch. It shares
// nothing.
//
// `resolve` needs a whole multiprocessor for each tile, so a thread block for each filter would
// keep it from running for as long as these take. Here a slab's filters fill a few.
#include "codec/lz/filters.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/predictions.hpp"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kThreads = 128;  // a warp for each of a multiprocessor's schedulers
constexpr uint32_t kThreadsPerFilter = 4;
constexpr uint32_t kLineBytes = sizeof(uint4);
static_assert(kLeastPredictedRow >= 2 * kLineBytes + 4);

// Sixteen bytes at any address, as the aligned words that cover them. Loading and shifting are
// apart, so that nothing waits for the loads until the bytes are needed.
struct UnalignedLine {
  [[nodiscard]] __device__ uint4 bytes() const {
    const auto word = [this](uint32_t index) {
      return __funnelshift_r(words[index], words[index + 1], shift);
    };
    return {word(0), word(1), word(2), word(3)};
  }

  uint32_t words[5];
  uint32_t shift;
};

// The two kinds of channel. load_above() gives the line of samples a row before the given ones.
class AudioChannel {
 public:
  __device__ AudioChannel() : predictor_(1) {}

  __device__ UnalignedLine load_above(const uint8_t* /*samples*/) const { return {}; }
  __device__ uint32_t decode(uint32_t residual, int /*above*/) {
    return predictor_.decode(static_cast<uint8_t>(residual));
  }

 private:
  lz::AudioPredictor<3> predictor_;
};

class RgbChannel {
 public:
  __device__ explicit RgbChannel(uint32_t row) : row_(row), unpredicted_(row + 1) {}

  // In the first row it reads what lies before the channel in the scratch, and makes no use of it.
  __device__ UnalignedLine load_above(const uint8_t* samples) const {
    const auto offset = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(samples - row_) % 4);
    const auto* words = reinterpret_cast<const uint32_t*>(samples - row_ - offset);
    return {{words[0], words[1], words[2], words[3], words[4]}, 8 * offset};
  }

  // With equal samples above and in the corner, the prediction is the one to the left. That spares
  // the chain through `left_` a branch.
  __device__ uint32_t decode(uint32_t residual, int above) {
    const int predicted = lz::predict_paeth(left_, above, unpredicted_ != 0 ? above : corner_);
    unpredicted_ -= unpredicted_ != 0 ? 1 : 0;
    corner_ = above;
    left_ = (predicted - static_cast<int>(residual)) & 0xff;
    return left_;
  }

 private:
  uint32_t row_, unpredicted_;
  int left_ = 0, corner_ = 0;
};

// Each thread is in a cache line of its own, so a load for each byte would be slower than the
// arithmetic. `from` and `to` have the same alignment.
template <class Channel>
__device__ __forceinline__ void undo_channel(Channel channel, const uint8_t* from, uint8_t* to,
                                             uint32_t count) {
  uint32_t at = 0;
  const auto undo_singly = [&](uint32_t end) {
#pragma unroll 1
    for (; at < end; ++at) {
      to[at] = channel.decode(from[at], channel.load_above(to + at).bytes().x & 0xff);
    }
  };
  undo_singly(min(count, static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(from) % kLineBytes)));
  if (at == count) {
    return;
  }
  // The next line is on its way while this one is undone. The slab has room to read past its end.
  uint4 next_line = *reinterpret_cast<const uint4*>(from + at);
  UnalignedLine next_above = channel.load_above(to + at);
  for (; at + kLineBytes <= count; at += kLineBytes) {
    uint4 line = next_line;
    uint4 above = next_above.bytes();
    next_line = *reinterpret_cast<const uint4*>(from + at + kLineBytes);
    next_above = channel.load_above(to + at + kLineBytes);
    // Words of residuals leave the line at its low end, and words of samples enter at the other.
    // nvcc 13.0 crashes on sixteen unrolled steps of the audio filter.
#pragma unroll 1
    for (uint32_t word = 0; word < kLineBytes / 4; ++word) {
      uint32_t samples = 0;
#pragma unroll
      for (uint32_t shift = 0; shift < 32; shift += 8) {
        samples |= channel.decode(line.x >> shift & 0xff, above.x >> shift & 0xff) << shift;
      }
      line = {line.y, line.z, line.w, samples};
      above = {above.y, above.z, above.w, 0};
    }
    *reinterpret_cast<uint4*>(to + at) = line;
  }
  undo_singly(count);
}

__global__ void __launch_bounds__(kThreads)
    prediction_kernel(const FilterTask* tasks, uint32_t count, const uint8_t* bytes,
                      uint8_t* scratch) {
  const uint32_t index = (blockIdx.x * kThreads + threadIdx.x) / kThreadsPerFilter;
  if (index >= count || !is_predicted_apart(tasks, index)) {
    return;
  }
  const FilterTask task = tasks[index];
  const uint32_t channels = predicted_channels(task.settings);
  for (uint32_t channel = threadIdx.x % kThreadsPerFilter; channel < channels;
       channel += kThreadsPerFilter) {
    const uint32_t first = lz::start_of_channel(channel, channels, task.length);
    const uint32_t size = lz::start_of_channel(channel + 1, channels, task.length) - first;
    const int32_t start = task.start + static_cast<int32_t>(first);
    if (task.settings.type == lz::FilterType::kAudio) {
      undo_channel(AudioChannel(), bytes + start, scratch + start, size);
    } else {
      undo_channel(RgbChannel(task.settings.stride / 3), bytes + start, scratch + start, size);
    }
  }
}

}  // namespace

cudaError_t undo_predictions(const SlabView& slab, const FilterTask* tasks, uint32_t count,
                             cudaStream_t stream) {
  return launch(prediction_kernel, blocks_for(count, kThreads / kThreadsPerFilter), kThreads,
                stream, tasks, count, slab.bytes, filter_scratch(slab));
}

cudaError_t load_predictions_kernels() {
  return load(prediction_kernel);
}

}  // namespace gunrar::gpu
