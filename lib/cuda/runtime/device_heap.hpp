// Device memory that streams take as they need it, beside the workspace.
#pragma once

#include "cuda/runtime/runtime.hpp"

namespace gunrar::gpu {

// Taking and freeing are ordered on a queue like kernels, so neither waits for the device. Where
// the device has no memory pools, as under some hypervisors, freeing does wait.
class DeviceHeap {
 public:
  struct Free {
    cudaStream_t queue;
    bool is_pooled;
    void operator()(uint8_t* memory) const;
  };
  using Allocation = std::unique_ptr<uint8_t, Free>;

  // Up to `kept_bytes` of freed memory stay for reuse.
  Status open(int device, uint64_t kept_bytes);
  // The allocation is for work on `queue`, and is freed after what has been queued there by then.
  Result<Allocation> allocate(size_t size, const Queue& queue) const;

 private:
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
};

}  // namespace gunrar::gpu
