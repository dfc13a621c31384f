// The second stage: queues the kernels that find out how much output a wave holds.
#pragma once

#include "cuda/runtime/workspace.hpp"

namespace gunrar::gpu {

// These two queue the filling of wave.counts, without waiting for it. What one wave hands to the
// next stays on the device, so the GPU can count a wave while the host still plans the one before.

// Finds the effect of each stretch. FrontEnd::queue_count() says who calls it when.
Status queue_count(const Wave& wave);
// Finds the state before each stretch. It is called for one wave after another, in their order.
Status queue_scan(const Workspace& space, const Wave& wave);

}  // namespace gunrar::gpu
