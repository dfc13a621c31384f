// The third stage: turns a counted wave into bytes, and passes them on slab by slab.
#pragma once

#include "cuda/decode/slab_planner.hpp"
#include "cuda/runtime/workspace.hpp"
#include "scheduling/channel.hpp"

namespace gunrar::gpu {

class WaveDecoder {
 public:
  WaveDecoder(const Config& config, Workspace& space, Channel<Slab>& free_slabs,
              Channel<Slab>& decoded_slabs)
      : config_(config), space_(space), free_slabs_(free_slabs), decoded_slabs_(decoded_slabs) {}

  // Every part comes out in some slab, dropped if need be. The wave and its counts can be reused
  // afterwards.
  void decode(Wave& wave) noexcept;

 private:
  double await_count(Wave& wave) noexcept;
  Status emit(const Wave& wave, Slab& slab);
  Status resolve(const Wave& wave, Slab& slab, const std::optional<SlabPlanner::OpenEnd>& open_end);

  const Config& config_;
  Workspace& space_;
  Channel<Slab>& free_slabs_;
  Channel<Slab>& decoded_slabs_;
};

}  // namespace gunrar::gpu
