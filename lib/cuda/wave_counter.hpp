// The second stage: queues the kernels that find out how much output a wave holds.
#pragma once

#include "cuda/workspace.hpp"

namespace gunrar::gpu {

// Queues the filling of wave.counts, without waiting for it. What one wave hands to the next stays
// on the device, so the GPU can count a wave while the host still plans the one before.
Status queue_count(const Config& config, const Workspace& space, const Wave& wave);

// Takes the Carry of the wave's last stream back from the wave's end to the start of `block`. The
// wave has been counted, and the Carry is ready when this returns.
Status carry_from_block(const Wave& wave, const BlockRecord& block);

}  // namespace gunrar::gpu
