// Extraction into the caller's buffers, on the host or on the device.
#pragma once

#include <memory>
#include <vector>

#include "output/destination.hpp"

namespace gunrar {

class MemoryDestination final : public Destination {
 public:
  // One buffer for each slot. `device` is null for host memory.
  MemoryDestination(std::vector<gunrar_buffer> buffers, DeviceMemory* device);

  Status admit(size_t slot, const Entry& entry, std::string_view path) override;
  [[nodiscard]] bool wants_bytes() const override { return true; }
  [[nodiscard]] std::optional<Placement> placement(size_t slot) const override;
  [[nodiscard]] DeviceMemory* device_memory() const override { return device_; }
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;
  Status close(size_t slot, const Status& outcome) override;
  Status commit(size_t slot, const Status& outcome) override;

 private:
  // A member of unknown size that outgrows its buffer decodes on, to learn the size it needs.
  enum class Fit : uint8_t { kFits, kUnknown, kOverflowed };

  std::vector<gunrar_buffer> buffers_;
  std::vector<Fit> fits_;
  DeviceMemory* device_;
};

}  // namespace gunrar
