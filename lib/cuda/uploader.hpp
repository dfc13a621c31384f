// Takes bytes from the CPU's threads to the caller's device buffers.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>

#include "cuda/runtime.hpp"
#include "output/destination.hpp"

namespace gunrar::gpu {

// CUDA takes uploads from ordinary memory one at a time, and copies them once more. So each thread
// borrows a pinned buffer, fills it and waits for its transfer, while the others fill theirs. The
// buffers are pinned on first need, and do not depend on the pipeline having started. Thread-safe.
class Uploader {
 public:
  Uploader(int device, size_t most_buffers) : device_(device), most_buffers_(most_buffers) {
    idle_.reserve(most_buffers);
  }
  ~Uploader();
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;

  [[nodiscard]] int device() const { return device_; }
  // As DeviceMemory::upload.
  Status upload(uint8_t* to, const std::function<size_t(MutableBytes)>& fill);

 private:
  struct Buffer {
    PinnedAllocation memory;
    Event sent;
  };

  Result<Buffer*> borrow();
  void give_back(Buffer& buffer) noexcept;
  Status send(Buffer& buffer, uint8_t* to, const std::function<size_t(MutableBytes)>& fill) const;

  const int device_;
  const size_t most_buffers_;

  std::mutex mutex_;
  std::condition_variable returned_;
  // The per-thread stream would wait for whatever the caller has queued on the default one.
  Queue queue_;
  std::deque<Buffer> buffers_;
  std::vector<Buffer*> idle_;  // the latest last, since it is the likeliest to be in a cache
};

// Checks that `buffers` are memory of the uploader's device, and notes the work queued so far on
// `cuda_stream`.
Result<std::unique_ptr<DeviceMemory>> open_caller_memory(Uploader& uploader, void* cuda_stream,
                                                         std::span<const gunrar_buffer> buffers);

}  // namespace gunrar::gpu
