// The second stage: queues the kernels that find out how much output a wave holds.
#pragma once

#include "cuda/runtime/workspace.hpp"

namespace gunrar::gpu {

// These two queue the filling of wave.counts, without waiting for it. What one wave hands to the
// next stays on the device, so the GPU can count a wave while the host still plans the one before.
// Each has to be called for one wave after another, in their order.
//
// The first finds what each stretch does, and the second the state before it. In between, the wave
// may lose blocks at its end, provided that it then ends with RAR 2.9.
Status queue_count(const Workspace& space, const Wave& wave);
Status queue_scan(const Workspace& space, const Wave& wave);

}  // namespace gunrar::gpu
