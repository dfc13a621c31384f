// The second stage: queues the kernels that find out how much output a wave holds.
#pragma once

#include "cuda/workspace.hpp"

namespace gunrar::gpu {

// Queues the filling of wave.tally, without waiting for it. What one wave hands to the next stays
// on the device, so the GPU can count a wave while the host still plans the one before.
Status queue_count(const Config& config, const Workspace& space, const Wave& wave);

}  // namespace gunrar::gpu
