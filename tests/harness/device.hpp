// What tests need of the GPU, be it real, emulated or absent.
#pragma once

#include <memory>

#include "support/files.hpp"

namespace gunrar::test {

// An emulated GPU is about a thousand times slower, so the large tests shrink for it.
bool gpu_is_emulated();

class GpuBuffer {
 public:
  enum Kind { kDevice, kPinned };

  GpuBuffer(Kind kind, Bytes content);
  [[nodiscard]] uint8_t* data() const { return memory_.get(); }
  [[nodiscard]] ByteVector read() const;

 private:
  std::shared_ptr<uint8_t> memory_;
  size_t size_;
};

// Returns once nothing is queued on the device.
void wait_for_gpu();

// Of the whole device, so it means something only while nothing else is using it.
size_t gpu_bytes_in_use();

}  // namespace gunrar::test
