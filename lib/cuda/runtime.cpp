#include "cuda/runtime.hpp"

#include <cstdio>
#include <string>

#include "cuda/backend.hpp"

namespace gunrar::gpu {
namespace {

constexpr int kMinComputeCapability = 80;

template <class Owner, class Make>
Status create_with(Owner& owner, Make make) {
  owner.reset();
  typename Owner::pointer handle = nullptr;
  GUNRAR_TRY(check(make(&handle)));
  owner.reset(handle);
  return {};
}

}  // namespace

Status failure(cudaError_t error) {
  // Otherwise CUB would find the error again and take it for its own.
  cudaGetLastError();
  switch (error) {
    case cudaErrorInsufficientDriver:
      return {
          GUNRAR_DEVICE_FAILURE,
          "no usable GPU: the NVIDIA driver is absent or too old; install one that supports CUDA " +
              std::to_string(CUDART_VERSION / 1000)};
    case cudaErrorNoDevice:
      return {
          GUNRAR_DEVICE_FAILURE,
          "no usable GPU: the NVIDIA driver sees none; check nvidia-smi and CUDA_VISIBLE_DEVICES"};
    case cudaErrorInvalidDevice:
      return {GUNRAR_DEVICE_FAILURE, "no usable GPU: there is no device of that number"};
    case cudaErrorMemoryAllocation:
      return {GUNRAR_DEVICE_FAILURE, "the GPU's memory is full; free some, or lower the budgets"};
    default:
      return {GUNRAR_DEVICE_FAILURE, std::string("the GPU failed: ") + cudaGetErrorString(error)};
  }
}

Status create(DeviceAllocation& memory, size_t size) {
  return create_with(memory, [&](void** made) { return cudaMalloc(made, size); });
}

Status create(PinnedAllocation& memory, size_t size) {
  return create_with(memory, [&](void** made) { return cudaMallocHost(made, size); });
}

Status create(Queue& queue, int urgency) {
  return create_with(queue, [&](cudaStream_t* made) {
    return cudaStreamCreateWithPriority(made, cudaStreamNonBlocking, -urgency);
  });
}

Status create(Event& event) {
  return create_with(event, [](cudaEvent_t* made) { return cudaEventCreate(made); });
}

double elapsed_ns(const Event& from, const Event& to) {
  float milliseconds = 0;
  if (cudaEventElapsedTime(&milliseconds, from.get(), to.get()) != cudaSuccess) {
    cudaGetLastError();
    return 0;
  }
  return milliseconds * 1e6;
}

DeviceScope::DeviceScope(int device) {
  int current = 0;
  status_ = check(cudaGetDevice(&current));
  if (status_.ok() && current != device) {
    status_ = check(cudaSetDevice(device));
    previous_ = status_.ok() ? current : -1;
  }
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) {
    cudaSetDevice(previous_);
  }
}

bool compiled_in() {
  return true;
}

Status describe_device(int device, gunrar_device_info& info) {
  int count = 0;
  GUNRAR_TRY(check(cudaGetDeviceCount(&count)));
  if (device < 0 || device >= count) {
    return {GUNRAR_INVALID_ARGUMENT, "there is no GPU number " + std::to_string(device)};
  }
  cudaDeviceProp properties{};
  GUNRAR_TRY(check(cudaGetDeviceProperties(&properties, device)));
  std::snprintf(info.name, sizeof info.name, "%s", properties.name);
  info.memory_bytes = properties.totalGlobalMem;
  info.compute_capability = properties.major * 10 + properties.minor;
  if (info.compute_capability < kMinComputeCapability) {
    return {GUNRAR_DEVICE_FAILURE, "no usable GPU: " + std::string(info.name) +
                                       " is too old; gunrar needs compute capability 8.0"};
  }
  return {};
}

}  // namespace gunrar::gpu
