#include "cuda/uploader.hpp"

#include "base/work_queue.hpp"

namespace gunrar::gpu {

Uploader::~Uploader() {
  if (queue_) {
    const DeviceScope scope(device_);
    buffers_.clear();
    queue_.reset();
  }
}

Status Uploader::upload(uint8_t* to, const std::function<size_t(MutableBytes)>& fill) {
  const DeviceScope scope(device_);
  GUNRAR_TRY(scope.status());
  const Result<Buffer*> buffer = borrow();
  GUNRAR_TRY(buffer);
  Status sent = guarded([&] { return send(**buffer, to, fill); });
  returned_.send(**buffer);
  return sent;
}

Result<Uploader::Buffer*> Uploader::borrow() {
  std::unique_lock lock(mutex_);
  GUNRAR_TRY(queue_ ? Status() : create(queue_));
  // Pinning takes a millisecond, so a buffer whose transfer is over goes first.
  const auto has_free_one = [this] {
    const Buffer* oldest = returned_.peek();
    return oldest != nullptr && oldest->sent && cudaEventQuery(oldest->sent.get()) == cudaSuccess;
  };
  if (buffers_.size() < most_buffers_) {
    if (has_free_one()) {
      return returned_.receive();
    }
    return &buffers_.emplace_back();
  }
  lock.unlock();
  const Blocking blocking;
  return returned_.receive();
}

Status Uploader::await_all(const Event& marker) {
  if (const std::lock_guard lock(mutex_); !queue_) {
    return {};
  }
  return synchronize(queue_, marker);
}

Status Uploader::send(Buffer& buffer, uint8_t* to,
                      const std::function<size_t(MutableBytes)>& fill) const {
  GUNRAR_TRY(buffer.sent ? Status() : create(buffer.sent, EventUse::kOrdering));
  GUNRAR_TRY(buffer.memory ? Status() : create(buffer.memory, DeviceMemory::kUploadBytes));
  GUNRAR_TRY(synchronize(buffer.sent));
  auto* bytes = static_cast<uint8_t*>(buffer.memory.get());
  const size_t count = fill({bytes, DeviceMemory::kUploadBytes});
  GUNRAR_TRY(copy(to, bytes, count, queue_));
  return record(buffer.sent, queue_);
}

}  // namespace gunrar::gpu
