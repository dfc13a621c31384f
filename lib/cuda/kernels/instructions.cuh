// Single instructions that C++ does not reliably compile to, each with its meaning for the
// emulator. The relaxed ones are cuda::atomic_ref's operations, without its test of each address
// for being local. The conditional ones never branch, so that a thread can have many in flight.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace gunrar::gpu {

// kCached loads at the scope of the thread block what other blocks store at the scope of the GPU,
// which PTX's memory model calls a race, and does not define. It holds for two reasons. An aligned
// word is read whole, from L1 or beyond, so the load gives some value that the word has had since
// L1 was last emptied, which is at the latest when the kernel starts. And resolve.cu is right with
// any such value, and makes progress through the kLatest loads in between, which are no race.
enum class Freshness : uint8_t {
  kLatest,
  kCached,  // any value that the word has held since the kernel started
};

template <Freshness kFreshness>
__device__ __forceinline__ void load_relaxed_if(uint32_t wanted, const uint32_t* from,
                                                uint32_t& value) {
#ifdef __CUDA_ARCH__
  if constexpr (kFreshness == Freshness::kLatest) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.relaxed.gpu.global.u32 %0, [%1];}"
                 : "+r"(value)
                 : "l"(from), "r"(wanted));
  } else {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.relaxed.cta.global.u32 %0, [%1];}"
                 : "+r"(value)
                 : "l"(from), "r"(wanted));
  }
#else
  value = wanted ? __atomic_load_n(from, __ATOMIC_RELAXED) : value;
#endif
}

__device__ __forceinline__ void prefetch_to_l1([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L1 [%0];" : : "l"(address));
#endif
}

__device__ __forceinline__ void store_relaxed_if(uint32_t wanted, uint32_t* to, uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p st.relaxed.gpu.global.u32 [%0], %1;}"
               :
               : "l"(to), "r"(value), "r"(wanted));
#else
  if (wanted) {
    __atomic_store_n(to, value, __ATOMIC_RELAXED);
  }
#endif
}

// An ordinary load, of a byte that an earlier kernel wrote.
__device__ __forceinline__ void load_byte_if(bool wanted, const uint8_t* from, uint32_t& value) {
#ifdef __CUDA_ARCH__
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u8 %0, [%1];}"
               : "+r"(value)
               : "l"(from), "r"(uint32_t{wanted}));
#else
  value = wanted ? *from : value;
#endif
}

// Replaces `index` with words[index - first_index].
__device__ __forceinline__ void load_shared_if(bool wanted, const volatile uint32_t* words,
                                               uint32_t first_index, uint32_t& index) {
#ifdef __CUDA_ARCH__
  const auto base = static_cast<uint32_t>(__cvta_generic_to_shared(const_cast<uint32_t*>(words))) -
                    first_index * 4;
  asm volatile(
      "{.reg .pred p; .reg .u32 at; setp.ne.u32 p, %2, 0; mad.lo.u32 at, %0, 4, %1; @p "
      "ld.volatile.shared.u32 %0, [at];}"
      : "+r"(index)
      : "r"(base), "r"(uint32_t{wanted})
      : "memory");
#else
  index = wanted ? words[index - first_index] : index;
#endif
}

// Keeps the compiler from adding the parts of an address again at each use.
__device__ __forceinline__ const uint8_t* computed_once(const uint8_t* address) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(address));
#endif
  return address;
}

// Keeps the compiler from moving work that depends on `word` out of a loop.
__device__ __forceinline__ uint32_t computed_here(uint32_t word) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(word));
#endif
  return word;
}

// -1 if there is none.
__device__ __forceinline__ int highest_bit(uint32_t word) {
#ifdef __CUDA_ARCH__
  int place;
  asm("bfind.u32 %0, %1;" : "=r"(place) : "r"(word));
  return place;
#else
  return 31 - __clz(static_cast<int>(word));
#endif
}

}  // namespace gunrar::gpu
