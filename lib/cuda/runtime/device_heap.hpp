// Device memory that streams take as they need it, beside the workspace.
#pragma once

#include "cuda/runtime/runtime.hpp"

namespace gunrar::gpu {

// Taking and freeing are ordered on a queue like kernels, so neither waits for the device. Where
// the device has no memory pools, as under some hypervisors, freeing does wait.
class DeviceHeap {
 public:
  class Block {
   public:
    Block() = default;
    [[nodiscard]] uint8_t* data() const { return memory_.get(); }
    [[nodiscard]] size_t size() const { return memory_ ? memory_.get_deleter().size : 0; }

   private:
    friend class DeviceHeap;
    struct Free {
      cudaStream_t queue;
      size_t size;
      bool is_pooled;
      void operator()(uint8_t* memory) const;
    };

    std::unique_ptr<uint8_t, Free> memory_{nullptr, Free{nullptr, 0, false}};
  };

  // Up to `kept_bytes` of freed memory stay for reuse.
  Status open(int device, uint64_t kept_bytes);
  // The block is for work on `queue`, and is freed after what has been queued there by then.
  Result<Block> allocate(size_t size, const Queue& queue) const;

 private:
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
};

}  // namespace gunrar::gpu
