#include "cuda/wave.hpp"

#include <utility>

namespace gunrar::gpu {

Status StagingBuffer::reserve(size_t size, size_t max_size) {
  if (large_ || (small_ && size <= kSmallBytes)) {
    return {};
  }
  return size <= kSmallBytes && max_size > kSmallBytes ? create(small_, kSmallBytes)
                                                       : create(large_, max_size);
}

WaveView Wave::view() const {
  return {.lines = reinterpret_cast<const uint4*>(device_input.data()),
          .blocks = blocks.device.data(),
          .block_count = block_count,
          .stretch_count = stretch_count,
          .wide_distances = wide_distances,
          .table_sets = counts->table_sets.data(),
          .block_ends = counts->block_ends.device.data(),
          .stretches = counts->stretches.data(),
          .kept = counts->kept.data(),
          .effects = counts->effects.data(),
          .totals = counts->totals.device.data()};
}

void Slab::fail(const Status& cause) noexcept {
  const Feed* failed = nullptr;
  for (SlabPart& part : parts) {
    if (std::exchange(failed, part.feed) != part.feed) {
      part.feed->fail(cause);
    }
    part.is_dropped = true;
  }
}

void Slab::note_dropped_parts() noexcept {
  for_each_feed([](std::span<SlabPart> own) {
    if (!own.front().is_dropped && own.front().feed->is_dropped()) {
      for (SlabPart& part : own) {
        part.is_dropped = true;
      }
    }
  });
}

}  // namespace gunrar::gpu
