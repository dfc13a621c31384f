#include "cuda/upload/uploader.hpp"

#include <algorithm>
#include <numeric>

#include "crypto/secret.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kMostSmallBytes = DeviceMemory::kUploadBytes / 2;
// A buffer counts as full from here on.
constexpr size_t kFullBytes = DeviceMemory::kUploadBytes * 7 / 8;

}  // namespace

static_assert(CipherRange::kBytes == DeviceMemory::kDecryptBytes &&
              sizeof(CipherRange) <= DeviceMemory::kUploadBytes);

Uploader::Uploader(int device, size_t most_buffers)
    : device_(device), buffers_(most_buffers), parked_(most_buffers / 2) {
  idle_.reserve(most_buffers);
}

Uploader::~Uploader() {
  if (queue_) {
    const DeviceScope scope(device_);
    buffers_.clear();
    queue_.reset();
    cipher_queues_ = {};
  }
}

Status Uploader::upload(uint8_t* to, size_t size, const std::function<size_t(MutableBytes)>& fill) {
  const bool is_listed = size <= kMostSmallBytes && crc_tables_ != nullptr;
  if (Buffer* partly_filled = is_listed ? borrow_partly_filled(size) : nullptr) {
    Status listed = guarded([&] { return append(*partly_filled, to, size, fill); });
    if (Buffer* spare =
            partly_filled->used_bytes != 0 ? exchange_parked(partly_filled) : partly_filled) {
      give_back(*spare);
    }
    return listed;
  }
  // Large uploads need all the buffers to keep the bus busy.
  if (Buffer* own = is_listed ? nullptr : exchange_parked(nullptr)) {
    give_back(*own);
  }
  const DeviceScope scope(device_);
  GUNRAR_TRY(scope.status());
  const Result<Buffer*> borrowed = borrow(IfAllBorrowed::kReturnNull);
  GUNRAR_TRY(borrowed);
  if (*borrowed == nullptr) {
    // CUDA has read pageable memory by the time that the call returns.
    const auto pageable = std::make_unique_for_overwrite<uint8_t[]>(size);
    return copy(to, pageable.get(), fill({pageable.get(), size}), queue_);
  }
  return with_buffer(**borrowed, [&](Buffer& buffer) -> Status {
    if (is_listed) {
      return append(buffer, to, size, fill);
    }
    auto* bytes = static_cast<uint8_t*>(buffer.memory.get());
    GUNRAR_TRY(copy(to, bytes, fill({bytes, size}), queue_));
    return record(buffer.sent, queue_);
  });
}

// The GPU may be reading the buffer's earlier bytes meanwhile, so each upload starts on a cache
// line of its own.
Status Uploader::append(Buffer& buffer, uint8_t* to, size_t size,
                        const std::function<size_t(MutableBytes)>& fill) {
  uint8_t* bytes = static_cast<uint8_t*>(buffer.memory.get()) + buffer.used_bytes;
  const size_t count = fill({bytes, size});
  buffer.used_bytes += round_up(count, kCacheLineBytes);
  for (size_t done = 0; done < count; done += ShortRuns::kMostBytes) {
    const std::lock_guard lock(buffer.list_mutex);
    const size_t taken = std::min<size_t>(count - done, ShortRuns::kMostBytes);
    buffer.listed.push_back({bytes + done, to + done, static_cast<uint32_t>(taken)});
  }
  return buffer.used_bytes >= kFullBytes ? seal(buffer) : Status();
}

// Afterwards the buffer is free again once its `sent` has happened.
Status Uploader::seal(Buffer& buffer) {
  const DeviceScope scope(device_);
  GUNRAR_TRY(scope.status());
  {
    const std::lock_guard lock(send_mutex_);
    send_listed({&buffer, 1});
  }
  GUNRAR_TRY(record(buffer.sent, queue_));
  buffer.used_bytes = 0;
  return {};
}

// Under `send_mutex_`. Runs that cannot be sent are not tried again, since their jobs may have
// ended by then, and their buffers be gone.
void Uploader::send_listed(std::span<Buffer> buffers) {
  ShortRuns batch{};
  const auto send_batch = [&] {
    const Status sent = guarded([&]() -> Status {
      const DeviceScope scope(device_);
      GUNRAR_TRY(scope.status());
      return check(copy_short_runs(batch, queue_.get()));
    });
    batch.count = 0;
    if (!sent.ok()) {
      latest_loss_ = sent;
      ++loss_count_;
    }
  };
  for (Buffer& buffer : buffers) {
    std::unique_lock lock(buffer.list_mutex);
    const std::vector<ShortRuns::Run> listed = std::exchange(buffer.listed, {});
    lock.unlock();
    for (const ShortRuns::Run& run : listed) {
      batch.runs[batch.count++] = run;
      if (batch.count == ShortRuns::kMostRuns) {
        send_batch();
      }
    }
  }
  if (batch.count != 0) {
    send_batch();
  }
}

Result<DeviceMemory::PendingCrc32> Uploader::upload_encrypted(
    uint8_t* to, Bytes key, const std::function<bool(MutableBytes)>& fill) {
  DeviceMemory::PendingCrc32 crc32;
  const DeviceScope scope(device_);
  GUNRAR_TRY(scope.status());
  const Result<Buffer*> borrowed = borrow(IfAllBorrowed::kWait);
  GUNRAR_TRY(borrowed);
  const Status sent = with_buffer(**borrowed, [&](Buffer& buffer) -> Status {
    const Result<const Queue*> queue = next_cipher_queue();
    GUNRAR_TRY(queue);
    auto& range = *static_cast<CipherRange*>(buffer.memory.get());
    const CrcTables* tables = crc_tables_;
    if (tables == nullptr ||
        !fill({reinterpret_cast<uint8_t*>(range.blocks), sizeof range.blocks})) {
      return {};
    }
    // This runs once, on the thread of whoever asks first.
    buffer.crc32 =
        std::async(std::launch::deferred, [this, &buffer] { return fetch_crc32(buffer); });
    Status queued = check(decrypt_range(key, range, tables, to, (*queue)->get()));
    queued.update(record(buffer.sent, **queue));
    if (queued.ok()) {
      crc32 = buffer.crc32;
    } else {
      buffer.crc32.wait();  // which wipes the keys
    }
    return queued;
  });
  GUNRAR_TRY(sent);
  return crc32;
}

// One range is too little to keep the bus busy from its kernel's start to its end: on the H100,
// three queues are 15% faster than one. await_all() need not know of these queues, since whoever
// decrypts a range waits for its checksum.
Result<const Queue*> Uploader::next_cipher_queue() {
  const std::lock_guard lock(cipher_mutex_);
  Queue& queue = cipher_queues_[cipher_count_++ % cipher_queues_.size()];
  GUNRAR_TRY(queue ? Status() : create(queue));
  return &queue;
}

Result<uint32_t> Uploader::fetch_crc32(Buffer& buffer) const {
  const DeviceScope scope(device_);
  const Status arrived = scope.status().ok() ? synchronize(buffer.sent) : scope.status();
  auto& range = *static_cast<CipherRange*>(buffer.memory.get());
  wipe(range.keys, sizeof range.keys);
  GUNRAR_TRY(arrived);
  return std::accumulate(std::begin(range.crc_shares), std::end(range.crc_shares), UINT32_MAX,
                         std::bit_xor<>());
}

// Waits until the GPU has done with the borrowed `buffer`, calls `send` and gives the buffer back.
// `send` records Buffer::sent after it has queued work on the buffer.
Status Uploader::with_buffer(Buffer& buffer, const std::function<Status(Buffer&)>& send) {
  Status sent = guarded([&]() -> Status {
    GUNRAR_TRY(buffer.sent ? Status() : create(buffer.sent, EventUse::kOrdering));
    GUNRAR_TRY(buffer.memory ? Status() : create(buffer.memory, DeviceMemory::kUploadBytes));
    if (buffer.crc32.valid()) {
      std::exchange(buffer.crc32, {}).wait();
    }
    GUNRAR_TRY(buffer.used_bytes != 0 ? seal(buffer) : Status());
    GUNRAR_TRY(synchronize(buffer.sent));
    return send(buffer);
  });
  give_back(buffer);
  return sent;
}

// Prefers the buffer whose transfer was queued first, and leaves the partly filled ones to the
// small uploads.
Result<Uploader::Buffer*> Uploader::borrow(IfAllBorrowed choice) {
  const Blocking blocking;
  std::unique_lock lock(mutex_);
  GUNRAR_TRY(queue_ ? Status() : create(queue_));
  if (choice == IfAllBorrowed::kWait) {
    buffer_returned_.wait(lock, [this] { return !idle_.empty() || used_count_ < buffers_.size(); });
  }
  auto chosen = std::ranges::find(idle_, 0U, &Buffer::used_bytes);
  if (chosen == idle_.end() || !(*chosen)->sent ||
      cudaEventQuery((*chosen)->sent.get()) != cudaSuccess) {
    // Pinning one more buffer takes a millisecond, but only once.
    chosen = used_count_ < buffers_.size() ? idle_.insert(idle_.end(), &buffers_[used_count_++])
             : chosen != idle_.end()       ? chosen
                                           : idle_.begin();
  }
  if (chosen == idle_.end()) {
    return nullptr;
  }
  Buffer* buffer = *chosen;
  idle_.erase(chosen);
  return buffer;
}

// Leaves `buffer` in this thread's place, and returns what was there. Without places, that is
// `buffer` itself.
Uploader::Buffer* Uploader::exchange_parked(Buffer* buffer) {
  static std::atomic<size_t> thread_count = 0;
  thread_local const size_t thread = thread_count++;
  return parked_.empty() ? buffer : parked_[thread % parked_.size()].buffer.exchange(buffer);
}

// Null if none has room.
Uploader::Buffer* Uploader::borrow_partly_filled(size_t size) {
  const auto has_room = [size](const Buffer* buffer) {
    return buffer->used_bytes != 0 && size <= DeviceMemory::kUploadBytes - buffer->used_bytes;
  };
  if (Buffer* own = exchange_parked(nullptr)) {
    if (has_room(own)) {
      return own;
    }
    give_back(*own);
  }
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(idle_, has_room);
  if (found == idle_.end()) {
    return nullptr;
  }
  Buffer* buffer = *found;
  idle_.erase(found);
  return buffer;
}

void Uploader::give_back(Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(&buffer);
  buffer_returned_.notify_one();
}

Status Uploader::await_all(const Event& marker, uint64_t earlier_losses) {
  if (const std::lock_guard lock(mutex_); !queue_) {
    return {};
  }
  std::unique_lock lock(send_mutex_);
  send_listed(buffers_);
  Status lost = loss_count_ != earlier_losses ? latest_loss_ : Status();
  lock.unlock();
  const DeviceScope scope(device_);
  GUNRAR_TRY(scope.status());
  // Even after a loss, nothing may be written to the job's buffers once it has ended.
  GUNRAR_TRY(synchronize(queue_, marker));
  return lost;
}

}  // namespace gunrar::gpu
