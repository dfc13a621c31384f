#include "output/memory.hpp"

#include <algorithm>
#include <cstring>

namespace gunrar {

MemoryDestination::MemoryDestination(std::vector<gunrar_buffer> buffers, DeviceMemory* device)
    : buffers_(std::move(buffers)), fits_(buffers_.size(), Fit::kUnknown), device_(device) {}

Status MemoryDestination::admit(size_t slot, const Entry& entry, std::string_view /*path*/) {
  if (entry.size > buffers_[slot].size && entry.type != GUNRAR_ENTRY_DIRECTORY) {
    return Status(GUNRAR_BUFFER_TOO_SMALL);
  }
  if (entry.has_data && !entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    fits_[slot] = Fit::kFits;
  }
  return {};
}

std::optional<Placement> MemoryDestination::placement(size_t slot) const {
  if (fits_[slot] != Fit::kFits) {
    return std::nullopt;
  }
  return Placement{static_cast<uint8_t*>(buffers_[slot].data), device_ != nullptr};
}

Status MemoryDestination::write(size_t slot, uint64_t offset, Bytes bytes) {
  const gunrar_buffer& buffer = buffers_[slot];
  if (offset + bytes.size() > buffer.size) {
    fits_[slot] = Fit::kOverflowed;
    return {};
  }
  uint8_t* to = static_cast<uint8_t*>(buffer.data) + offset;
  if (device_ == nullptr) {
    std::memcpy(to, bytes.data(), bytes.size());
    return {};
  }
  for (size_t done = 0; done < bytes.size(); done += DeviceMemory::kUploadBytes) {
    const size_t count = std::min(DeviceMemory::kUploadBytes, bytes.size() - done);
    GUNRAR_TRY(device_->upload(to + done, count, [&](MutableBytes space) {
      std::memcpy(space.data(), bytes.data() + done, count);
      return count;
    }));
  }
  return {};
}

Status MemoryDestination::close(size_t slot, const Status& /*outcome*/) {
  return fits_[slot] == Fit::kOverflowed ? Status(GUNRAR_BUFFER_TOO_SMALL) : Status();
}

// A member is reported only once its bytes are there.
Status MemoryDestination::commit(size_t /*slot*/, const Status& /*outcome*/) {
  return device_ != nullptr ? device_->await_uploads() : Status();
}

}  // namespace gunrar
