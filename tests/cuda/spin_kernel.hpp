// A kernel of the caller's that runs for as long as a test likes.
#pragma once

#include <cuda_runtime.h>

namespace gunrar::test {

inline constexpr int kSpinning = 1, kGaveUp = 2;

// It sets `flag`, which is in pinned memory, to kSpinning, and runs until the host changes that.
// After some 15 seconds it gives up, so that a test fails rather than hangs.
cudaError_t launch_spin(int* flag, cudaStream_t stream);

}  // namespace gunrar::test
