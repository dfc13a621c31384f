// The third stage: turns a counted wave into bytes, and passes them on slab by slab.
#pragma once

#include "cuda/history.hpp"
#include "cuda/slab_planner.hpp"

namespace gunrar::gpu {

class WaveDecoder {
 public:
  WaveDecoder(const Config& config, Workspace& space)
      : config_(config), space_(space), history_(space.resolve_queue) {}

  // Every part comes out in some slab, with a failure if need be. The wave and its tally can be
  // reused afterwards.
  void decode(Wave& wave) noexcept;

 private:
  Status emit(const WaveView& wave, Slab& slab);
  Status resolve(const Wave& wave, Slab& slab);

  const Config& config_;
  Workspace& space_;
  SlabPlanner planner_;
  History history_;
};

}  // namespace gunrar::gpu
