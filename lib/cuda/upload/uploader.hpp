// Takes bytes from the CPU's threads to the caller's device buffers.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <span>

#include "cuda/kernels/stages.hpp"
#include "cuda/runtime/runtime.hpp"
#include "output/destination.hpp"
#include "scheduling/channel.hpp"

namespace gunrar::gpu {

// CUDA takes uploads from ordinary memory one at a time, and copies them once more. So each thread
// borrows a pinned buffer, fills it and queues its transfer. The next to borrow it waits for that.
// The buffers are pinned on first need, and do not depend on the pipeline having started.
//
// The calls for one transfer take some 20 microseconds under CUDA's locks, however short it is. So
// once the pipeline has loaded the kernels, small uploads are appended to a partly filled buffer
// and only listed. One kernel fetches all that are listed, when the list or a buffer is full or
// somebody waits. Thread-safe.
class Uploader {
 public:
  Uploader(int device, size_t most_buffers) : device_(device), most_buffers_(most_buffers) {}
  ~Uploader();
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;

  [[nodiscard]] int device() const { return device_; }
  // The pipeline lends its tables, in device memory, for as long as it runs.
  void set_crc_tables(const CrcTables* tables) { crc_tables_ = tables; }
  // These three are those of DeviceMemory.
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
    // By small uploads. While it is not zero, `sent` does not cover them.
    size_t used_bytes = 0;
    int core = -1;  // that filled it last
    Buffer* next = nullptr;
  };

  Result<Buffer*> borrow();
  Buffer* borrow_partly_filled(size_t size);
  Status append(Buffer& buffer, uint8_t* to, size_t size,
                const std::function<size_t(MutableBytes)>& fill);
  Status seal(Buffer& buffer);
  void send_listed();
  Status with_buffer(const std::function<Status(Buffer&)>& send);
  Result<const Queue*> next_cipher_queue();
  Result<uint32_t> fetch_crc32(Buffer& buffer) const;

  const int device_;
  const size_t most_buffers_;
  std::atomic<const CrcTables*> crc_tables_ = nullptr;

  std::mutex mutex_;  // makes the borrowers one receiver; returning a buffer does not take it
  // The per-thread stream would wait for whatever the caller has queued on the default one.
  Queue queue_;
  std::deque<Buffer> buffers_;
  Channel<Buffer> returned_;  // in the order of their transfers

  std::mutex cipher_mutex_;
  std::array<Queue, 3> cipher_queues_;
  size_t cipher_count_ = 0;

  std::mutex list_mutex_;
  ShortRuns listed_{};
  Status latest_loss_;
  std::atomic<uint64_t> loss_count_ = 0;
};

// Checks that `buffers` are memory of the uploader's device, and notes the work queued so far on
// `cuda_stream`.
Result<std::unique_ptr<DeviceMemory>> open_caller_memory(Uploader& uploader, void* cuda_stream,
                                                         std::span<const gunrar_buffer> buffers);

}  // namespace gunrar::gpu
