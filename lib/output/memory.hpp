// Extraction into the caller's buffers, on the host or on the device.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "output/destination.hpp"
#include "output/overflow.hpp"

namespace gunrar {

// A member of unknown size that outgrows its buffer decodes on, to learn the size that it needs.
// Under `keeps_overflow` its further bytes are kept too, so that it need not be decoded again.
class MemoryDestination final : public Destination {
 public:
  // One buffer for each slot. `device` is null for host memory, and is not used after finish().
  MemoryDestination(std::pmr::vector<gunrar_buffer> buffers, DeviceMemory* device, MemoryKind kind,
                    bool keeps_overflow);

  Status admit(size_t slot, const Entry& entry, std::string_view path) override;
  [[nodiscard]] bool wants_bytes() const override { return true; }
  [[nodiscard]] std::optional<Placement> placement(size_t slot) const override;
  [[nodiscard]] bool has_buffers() const override { return true; }
  Placement place(size_t slot, uint64_t offset, uint64_t size) override;
  [[nodiscard]] DeviceMemory* device_memory() const override { return device_; }
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;
  Status close(size_t slot, const Status& outcome) override;
  Status commit(size_t slot, const Status& outcome) override;

  // Once the job has finished: gunrar_job_copy_member, for a slot that ended with `result`.
  Status copy_member(size_t slot, const gunrar_result& result, gunrar_buffer to) const;

 private:
  Result<uint8_t*> address_for(size_t slot, uint64_t offset, uint64_t size);

  std::pmr::vector<gunrar_buffer> buffers_;
  std::vector<uint8_t> fits_;  // whether the header shows that; no vector<bool>, for the threads
  DeviceMemory* device_;
  MemoryKind kind_;
  bool keeps_overflow_;

  std::mutex mutex_;
  std::map<size_t, Overflow> overflows_;  // by slot
};

}  // namespace gunrar
