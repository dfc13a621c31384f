#include "harness/device.hpp"

#include <cuda_runtime.h>

#include <stdexcept>

namespace gunrar::test {
namespace {

void require(cudaError_t error) {
  if (error != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(error));
  }
}

void copy_now(void* to, const void* from, size_t size) {
  if (size != 0) {
    require(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, nullptr));
    require(cudaStreamSynchronize(nullptr));
  }
}

}  // namespace

GpuBuffer::GpuBuffer(Kind kind, Bytes content) : size_(content.size()) {
  void* memory = nullptr;
  const size_t size = std::max<size_t>(size_, 1);
  require(kind == kDevice ? cudaMalloc(&memory, size) : cudaMallocHost(&memory, size));
  memory_.reset(static_cast<uint8_t*>(memory), kind == kDevice ? cudaFree : cudaFreeHost);
  copy_now(memory, content.data(), size_);
}

ByteVector GpuBuffer::read() const {
  ByteVector content(size_);
  copy_now(content.data(), data(), size_);
  return content;
}

void wait_for_gpu() {
  require(cudaDeviceSynchronize());
}

#ifdef GUNRAR_EMULATED_GPU
bool gpu_is_emulated() {
  return true;
}

size_t gpu_bytes_in_use() {
  return emulator::allocated_bytes();
}
#else
bool gpu_is_emulated() {
  return false;
}

size_t gpu_bytes_in_use() {
  size_t free = 0;
  size_t total = 0;
  require(cudaMemGetInfo(&free, &total));
  return total - free;
}
#endif

}  // namespace gunrar::test
