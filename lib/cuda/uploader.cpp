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
  give_back(**buffer);
  return sent;
}

Result<Uploader::Buffer*> Uploader::borrow() {
  std::unique_lock lock(mutex_);
  GUNRAR_TRY(queue_ ? Status() : create(queue_));
  if (idle_.empty() && buffers_.size() < most_buffers_) {
    return &buffers_.emplace_back();
  }
  if (idle_.empty()) {
    const Blocking blocking;
    returned_.wait(lock, [this] { return !idle_.empty(); });
  }
  Buffer* buffer = idle_.back();
  idle_.pop_back();
  return buffer;
}

void Uploader::give_back(Buffer& buffer) noexcept {
  const std::lock_guard lock(mutex_);
  idle_.push_back(&buffer);
  returned_.notify_one();
}

Status Uploader::send(Buffer& buffer, uint8_t* to,
                      const std::function<size_t(MutableBytes)>& fill) const {
  GUNRAR_TRY(buffer.sent ? Status() : create(buffer.sent));
  GUNRAR_TRY(buffer.memory ? Status() : create(buffer.memory, DeviceMemory::kUploadBytes));
  auto* bytes = static_cast<uint8_t*>(buffer.memory.get());
  const size_t count = fill({bytes, DeviceMemory::kUploadBytes});
  const Blocking blocking;
  GUNRAR_TRY(copy(to, bytes, count, queue_));
  return synchronize(queue_, buffer.sent);
}

}  // namespace gunrar::gpu
