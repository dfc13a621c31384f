// For a build without CUDA, where every test that would come here has been skipped.
#include <stdexcept>

#include "harness/device.hpp"

namespace gunrar::test {

bool gpu_is_emulated() {
  return false;
}

GpuBuffer::GpuBuffer(Kind /*kind*/, Bytes content) : size_(content.size()) {
  throw std::logic_error("there is no GPU");
}

ByteVector GpuBuffer::read() const {
  throw std::logic_error("there is no GPU");
}

void wait_for_gpu() {
  throw std::logic_error("there is no GPU");
}

size_t gpu_bytes_in_use() {
  throw std::logic_error("there is no GPU");
}

}  // namespace gunrar::test
