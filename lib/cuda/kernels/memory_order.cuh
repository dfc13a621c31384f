// Global memory that several thread blocks use at once. These are cuda::atomic_ref's operations at
// device scope, written in PTX because that class tests each address for being local.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace gunrar::gpu {

// The conditional ones never branch, so that a thread can have many in flight.
__device__ __forceinline__ void load_relaxed_if(bool wanted, const uint32_t* from,
                                                uint32_t& value) {
#ifdef __CUDA_ARCH__
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.relaxed.gpu.global.u32 %0, [%1];}"
               : "+r"(value)
               : "l"(from), "r"(uint32_t{wanted}));
#else
  value = wanted ? __atomic_load_n(from, __ATOMIC_RELAXED) : value;
#endif
}

__device__ __forceinline__ void store_relaxed_if(bool wanted, uint32_t* to, uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p st.relaxed.gpu.global.u32 [%0], %1;}"
               :
               : "l"(to), "r"(value), "r"(uint32_t{wanted}));
#else
  if (wanted) {
    __atomic_store_n(to, value, __ATOMIC_RELAXED);
  }
#endif
}

// An ordinary load, of a byte that was released earlier.
__device__ __forceinline__ void load_byte_if(bool wanted, const uint8_t* from, uint32_t& value) {
#ifdef __CUDA_ARCH__
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u8 %0, [%1];}"
               : "+r"(value)
               : "l"(from), "r"(uint32_t{wanted}));
#else
  value = wanted ? *from : value;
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
