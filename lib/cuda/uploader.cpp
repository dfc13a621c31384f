#include "cuda/uploader.hpp"

#include <sched.h>

#include <numeric>

#include "base/work_queue.hpp"
#include "crypto/secret.hpp"

namespace gunrar::gpu {

static_assert(CipherRange::kBytes == DeviceMemory::kDecryptBytes &&
              sizeof(CipherRange) <= DeviceMemory::kUploadBytes);

Uploader::~Uploader() {
  if (queue_) {
    const DeviceScope scope(device_);
    buffers_.clear();
    queue_.reset();
  }
}

Status Uploader::upload(uint8_t* to, const std::function<size_t(MutableBytes)>& fill) {
  return with_buffer([&](Buffer& buffer) -> Status {
    auto* bytes = static_cast<uint8_t*>(buffer.memory.get());
    const size_t count = fill({bytes, DeviceMemory::kUploadBytes});
    GUNRAR_TRY(copy(to, bytes, count, queue_));
    return record(buffer.sent, queue_);
  });
}

Result<DeviceMemory::PendingCrc32> Uploader::upload_encrypted(
    uint8_t* to, Bytes key, const std::function<bool(MutableBytes)>& fill) {
  DeviceMemory::PendingCrc32 crc32;
  GUNRAR_TRY(with_buffer([&](Buffer& buffer) -> Status {
    auto& range = *static_cast<CipherRange*>(buffer.memory.get());
    const CrcTables* tables = crc_tables_;
    if (tables == nullptr ||
        !fill({reinterpret_cast<uint8_t*>(range.blocks), sizeof range.blocks})) {
      return {};
    }
    // This runs once, on the thread of whoever asks first.
    buffer.crc32 =
        std::async(std::launch::deferred, [this, &buffer] { return fetch_crc32(buffer); });
    Status queued = check(decrypt_range(key, range, tables, to, queue_.get()));
    queued.update(record(buffer.sent, queue_));
    if (queued.ok()) {
      crc32 = buffer.crc32;
    } else {
      buffer.crc32.wait();  // which wipes the keys
    }
    return queued;
  }));
  return crc32;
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

// `send` gets a buffer that the GPU has done with, and records its `sent` after queueing work on
// it.
Status Uploader::with_buffer(const std::function<Status(Buffer&)>& send) {
  const DeviceScope scope(device_);
  GUNRAR_TRY(scope.status());
  const Result<Buffer*> borrowed = borrow();
  GUNRAR_TRY(borrowed);
  Buffer& buffer = **borrowed;
  Status sent = guarded([&]() -> Status {
    GUNRAR_TRY(buffer.sent ? Status() : create(buffer.sent, EventUse::kOrdering));
    GUNRAR_TRY(buffer.memory ? Status() : create(buffer.memory, DeviceMemory::kUploadBytes));
    if (buffer.crc32.valid()) {
      std::exchange(buffer.crc32, {}).wait();
    }
    GUNRAR_TRY(synchronize(buffer.sent));
    return send(buffer);
  });
  returned_.send(buffer);
  return sent;
}

// A buffer that another core has filled is still in that core's cache, and taking it over line by
// line makes reading and decrypting half as slow again. So a core gets back one of its own if it
// can.
Result<Uploader::Buffer*> Uploader::borrow() {
  const Blocking blocking;
  const std::lock_guard lock(mutex_);
  GUNRAR_TRY(queue_ ? Status() : create(queue_));
  const int core = sched_getcpu();
  const auto is_own = [core](const Buffer& buffer) { return buffer.core == core; };
  Buffer* buffer = returned_.peek(is_own);
  if (buffer != nullptr && buffer->sent && cudaEventQuery(buffer->sent.get()) == cudaSuccess) {
    returned_.receive([buffer](const Buffer& each) { return &each == buffer; });
  } else if (buffers_.size() < most_buffers_) {
    buffer = &buffers_.emplace_back();  // pinning it will take a millisecond
  } else {
    buffer = returned_.receive();
  }
  buffer->core = core;
  return buffer;
}

Status Uploader::await_all(const Event& marker) {
  if (const std::lock_guard lock(mutex_); !queue_) {
    return {};
  }
  return synchronize(queue_, marker);
}

}  // namespace gunrar::gpu
