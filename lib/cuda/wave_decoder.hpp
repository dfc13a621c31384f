// The third stage: runs the other kernels over a counted wave, and passes its output on slab by
// slab.
#pragma once

#include "cuda/history.hpp"
#include "cuda/slab_planner.hpp"

namespace gunrar::gpu {

class WaveDecoder {
 public:
  WaveDecoder(const Config& config, Workspace& space)
      : config_(config), space_(space), history_(space.resolve_queue) {}

  // Every part comes out in some slab, with a failure if need be. The wave and its tally are free
  // afterwards.
  void decode(Wave& wave) noexcept;

 private:
  Status emit(const WaveView& wave, Slab& slab, const SlabView& view);
  Status resolve(const Wave& wave, Slab& slab, const SlabView& view);
  Status finalise(Slab& slab, const SlabView& view);
  Status gather_to_device(Slab& slab);
  void download_to_pinned(Slab& slab);

  const Config& config_;
  Workspace& space_;
  SlabPlanner planner_;
  History history_;
};

}  // namespace gunrar::gpu
