#include "cuda/spin_kernel.hpp"

namespace gunrar::test {
namespace {

__global__ void spin_kernel(volatile int* flag) {
  constexpr long long kMostCycles = 30'000'000'000;
  *flag = kSpinning;
  for (const long long start = clock64(); *flag == kSpinning;) {
    if (clock64() - start > kMostCycles) {
      *flag = kGaveUp;
    }
  }
}

}  // namespace

cudaError_t launch_spin(int* flag, cudaStream_t stream) {
  spin_kernel<<<1, 1, 0, stream>>>(flag);
  return cudaGetLastError();
}

}  // namespace gunrar::test
