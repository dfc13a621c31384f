// Takes bytes from the CPU's threads to the caller's device buffers.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "cuda/kernels/stages.hpp"
#include "cuda/runtime/runtime.hpp"
#include "output/destination.hpp"

namespace gunrar::gpu {

// CUDA takes uploads from pageable memory one at a time, and copies them once more. So a thread
// borrows a pinned buffer, fills it and queues its transfer, which the next borrower waits for. The
// buffers are pinned on first need, and do not depend on the pipeline having started.
//
// A borrower may be reading from a slow disk. The delivery stage, which serves all jobs, calls
// upload() and await_all(), so these two never wait for a borrower.
//
// The calls for one transfer take some 20 microseconds under CUDA's locks, however short it is. So
// once the pipeline has loaded the kernels, a small upload is appended to a partly filled buffer
// and noted in its `listed`. One kernel copies many that are listed, when the buffer is full or
// await_all() is called. H100, 400 MB of small stored files: three times as fast. Between two small
// uploads a thread parks its buffer, so that threads seldom meet at a mutex. Thread-safe.
class Uploader {
 public:
  Uploader(int device, size_t most_buffers);
  ~Uploader();
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;

  [[nodiscard]] int device() const { return device_; }
  // The pipeline lends its tables, in device memory, for as long as it runs.
  void set_crc_tables(const CrcTables* tables) { crc_tables_ = tables; }
  // These three implement the calls of DeviceMemory that have the same names.
  Status upload(uint8_t* to, size_t size, const std::function<size_t(MutableBytes)>& fill);
  [[nodiscard]] bool can_decrypt() const { return crc_tables_ != nullptr; }
  Result<DeviceMemory::PendingCrc32> upload_encrypted(
      uint8_t* to, Bytes key, const std::function<bool(MutableBytes)>& fill);
  // How often listed uploads could not be sent. Each time, those of several jobs may be lost.
  [[nodiscard]] uint64_t loss_count() const { return loss_count_; }
  // Waits for all that has been queued or listed, and fails if there have been more losses than
  // `earlier_losses`.
  Status await_all(const Event& marker, uint64_t earlier_losses);

 private:
  struct Buffer {
    PinnedAllocation memory;
    Event sent;
    // The GPU leaves this in the buffer, so it is fetched before the buffer is filled again.
    DeviceMemory::PendingCrc32 crc32;
    // What small uploads have filled. `sent` covers them only after seal(), which resets this.
    size_t used_bytes = 0;
    std::mutex list_mutex;  // guards `listed`, which await_all() takes from a borrowed buffer too
    std::vector<ShortRuns::Run> listed;
    [[maybe_unused]] CacheLineGap gap;
  };
  // A partly filled buffer that is neither borrowed nor idle. Whoever exchanges it has borrowed it.
  struct alignas(kCacheLineBytes) Parked {
    std::atomic<Buffer*> buffer = nullptr;
  };

  enum class IfAllBorrowed : uint8_t { kWait, kReturnNull };

  Result<Buffer*> borrow(IfAllBorrowed choice);
  void give_back(Buffer& buffer);
  Buffer* exchange_parked(Buffer* buffer);
  Buffer* borrow_partly_filled(size_t size);
  Status append(Buffer& buffer, uint8_t* to, size_t size,
                const std::function<size_t(MutableBytes)>& fill);
  Status seal(Buffer& buffer);
  void send_listed(std::span<Buffer> buffers);
  Status with_buffer(Buffer& buffer, const std::function<Status(Buffer&)>& send);
  Result<const Queue*> next_cipher_queue();
  Result<uint32_t> fetch_crc32(Buffer& buffer) const;

  const int device_;
  std::vector<Buffer> buffers_;
  // For at most half of the buffers, so that one who waits for a borrower never waits for ever.
  std::vector<Parked> parked_;
  std::atomic<const CrcTables*> crc_tables_ = nullptr;

  std::mutex mutex_;  // guards the rest of this group, and is never held during a wait
  std::condition_variable buffer_returned_;
  // The per-thread stream would wait for whatever the caller has queued on the default one.
  Queue queue_;
  size_t used_count_ = 0;      // of `buffers_`
  std::vector<Buffer*> idle_;  // those that are not borrowed, the oldest transfer first

  std::mutex cipher_mutex_;
  std::array<Queue, 3> cipher_queues_;
  size_t cipher_count_ = 0;

  std::mutex send_mutex_;  // held from taking a run off its list until it is queued
  Status latest_loss_;
  std::atomic<uint64_t> loss_count_ = 0;
};

// Checks that `buffers` are memory of the uploader's device, and notes the work queued so far on
// `cuda_stream`.
Result<std::unique_ptr<DeviceMemory>> open_caller_memory(Uploader& uploader, void* cuda_stream,
                                                         std::span<const gunrar_buffer> buffers);

}  // namespace gunrar::gpu
