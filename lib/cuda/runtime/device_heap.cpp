#include "cuda/runtime/device_heap.hpp"

namespace gunrar::gpu {

void DeviceHeap::Free::operator()(uint8_t* memory) const {
  if (is_pooled) {
    cudaFreeAsync(memory, queue);
  } else {
    cudaStreamSynchronize(queue);
    cudaFree(memory);
  }
}

// The pool is gunrar's own, since the settings of the device's default pool are the caller's.
Status DeviceHeap::open(int device, uint64_t kept_bytes) {
  int has_pools = 0;
  GUNRAR_TRY(check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device)));
  if (has_pools == 0) {
    return {};
  }
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  GUNRAR_TRY(check(cudaMemPoolCreate(&pool, &properties)));
  pool_.reset(pool);
  return check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
}

Result<DeviceHeap::Allocation> DeviceHeap::allocate(size_t size, const Queue& queue) const {
  void* memory = nullptr;
  GUNRAR_TRY(check(pool_ ? cudaMallocFromPoolAsync(&memory, size, pool_.get(), queue.get())
                         : cudaMalloc(&memory, size)));
  return Allocation(static_cast<uint8_t*>(memory), {queue.get(), pool_ != nullptr});
}

}  // namespace gunrar::gpu
