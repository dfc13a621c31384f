#include "output/memory.hpp"

#include <algorithm>
#include <cstring>

namespace gunrar {

MemoryDestination::MemoryDestination(std::pmr::vector<gunrar_buffer> buffers, DeviceMemory* device,
                                     MemoryKind kind, bool keeps_overflow)
    : buffers_(std::move(buffers)),
      fits_(buffers_.size()),
      device_(device),
      kind_(std::move(kind)),
      keeps_overflow_(keeps_overflow) {}

Status MemoryDestination::admit(size_t slot, const Entry& entry, std::string_view /*path*/) {
  if (entry.size > buffers_[slot].size && entry.type != GUNRAR_ENTRY_DIRECTORY) {
    return Status(GUNRAR_BUFFER_TOO_SMALL);
  }
  if (entry.has_data && !entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    fits_[slot] = 1;
  }
  return {};
}

std::optional<Placement> MemoryDestination::placement(size_t slot) const {
  if (fits_[slot] == 0) {
    return std::nullopt;
  }
  return Placement{static_cast<uint8_t*>(buffers_[slot].data), device_ != nullptr};
}

// Null for bytes that are not kept. Once a slot has overflowed, all its further bytes go there,
// even those that a rewind repeats, so the overflow is never older than the buffer.
Result<uint8_t*> MemoryDestination::address_for(size_t slot, uint64_t offset, uint64_t size) {
  const gunrar_buffer& buffer = buffers_[slot];
  const bool passes_buffer = offset + size > buffer.size;
  if (fits_[slot] == 0 || passes_buffer) {
    const std::lock_guard lock(mutex_);
    if (passes_buffer || overflows_.contains(slot)) {
      Overflow& overflow = overflows_[slot];
      return keeps_overflow_ ? overflow.take(kind_, offset, size) : nullptr;
    }
  }
  return static_cast<uint8_t*>(buffer.data) + offset;
}

// A failure recurs in write(), which reports it.
Placement MemoryDestination::place(size_t slot, uint64_t offset, uint64_t size) {
  Placement found;
  static_cast<void>(guarded([&] {
    const Result<uint8_t*> address = address_for(slot, offset, size);
    if (address.ok() && *address != nullptr) {
      found = {*address, device_ != nullptr};
    }
    return Status();
  }));
  return found;
}

Status MemoryDestination::write(size_t slot, uint64_t offset, Bytes bytes) {
  const Result<uint8_t*> address = address_for(slot, offset, bytes.size());
  if (!address.ok() || *address == nullptr) {
    return address.status();
  }
  uint8_t* to = *address;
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
  if (fits_[slot] != 0) {
    return {};
  }
  const std::lock_guard lock(mutex_);
  return overflows_.contains(slot) ? Status(GUNRAR_BUFFER_TOO_SMALL) : Status();
}

// A member is reported only once its bytes are there.
Status MemoryDestination::commit(size_t /*slot*/, const Status& /*outcome*/) {
  return device_ != nullptr ? device_->await_uploads() : Status();
}

Status MemoryDestination::copy_member(size_t slot, const gunrar_result& result,
                                      gunrar_buffer to) const {
  const auto overflow = overflows_.find(slot);
  const bool is_kept = keeps_overflow_ && overflow != overflows_.end();
  if (result.status != (is_kept ? GUNRAR_BUFFER_TOO_SMALL : GUNRAR_OK)) {
    return {GUNRAR_INVALID_ARGUMENT, "the member has failed, or its bytes were not kept"};
  }
  if (to.size < result.size || (to.data == nullptr && result.size != 0)) {
    return Status(GUNRAR_BUFFER_TOO_SMALL);
  }
  auto* start = static_cast<uint8_t*>(to.data);
  const auto [buffer, capacity] = buffers_[slot];
  std::vector<Copy> copies{{start, static_cast<uint8_t*>(buffer), std::min(capacity, result.size)}};
  if (is_kept) {
    overflow->second.list_copies(start, result.size, copies);
  }
  return kind_.copy(copies);
}

}  // namespace gunrar
