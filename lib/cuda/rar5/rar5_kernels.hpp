// RAR5's kernels, which are called like those of kernels/stages.hpp.
#pragma once

#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {

// A block that starts with its own code lengths has table set i + 1, where i is the block's number.
// BlockRecord::context is one of these.
inline constexpr uint16_t kRar50Block = 0, kRar70Block = 1;

// Fills the table sets that the wave's blocks define.
cudaError_t read_rar5_table_sets(const WaveView& wave, cudaStream_t stream);
cudaError_t count_rar5(const WaveView& wave, cudaStream_t stream);
cudaError_t emit_rar5(const WaveView& wave, const SlabView& slab, cudaStream_t stream);
cudaError_t load_rar5_kernels();

}  // namespace gunrar::gpu
