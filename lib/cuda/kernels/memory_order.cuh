// Global memory that several thread blocks use at once. These are cuda::atomic_ref's operations at
// device scope, written in PTX because that class tests each address for being local.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace gunrar::gpu {

__device__ __forceinline__ uint32_t load_relaxed(const uint32_t* from) {
#ifdef __CUDA_ARCH__
  uint32_t value;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(from));
  return value;
#else
  return __atomic_load_n(from, __ATOMIC_RELAXED);
#endif
}

__device__ __forceinline__ void store_relaxed(uint32_t* to, uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(to), "r"(value));
#else
  __atomic_store_n(to, value, __ATOMIC_RELAXED);
#endif
}

__device__ __forceinline__ uint32_t load_acquire(const uint32_t* from) {
#ifdef __CUDA_ARCH__
  uint32_t value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
  return value;
#else
  return __atomic_load_n(from, __ATOMIC_ACQUIRE);
#endif
}

__device__ __forceinline__ void increment_release(uint32_t* counter) {
#ifdef __CUDA_ARCH__
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(counter) : "memory");
#else
  __atomic_fetch_add(counter, 1, __ATOMIC_RELEASE);
#endif
}

}  // namespace gunrar::gpu
