// Stands in for the GPU backend in a build without the CUDA Toolkit: every request is refused.
#include "cuda/backend.hpp"

namespace gunrar::gpu {
namespace {

Status absent() {
  return {GUNRAR_DEVICE_FAILURE,
          "this build has no GPU backend; install the CUDA Toolkit and build gunrar again"};
}

class AbsentBackend final : public Backend {
 public:
  Status start() override { return absent(); }
  [[nodiscard]] bool started() const override { return false; }
  void submit(std::span<Stream* const> streams) override {
    const Status cause = absent();
    for (Stream* stream : streams) {
      stream->job().stream_returned(*stream, cause);
    }
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Config& /*config*/, ThreadPool& /*pool*/) {
  return std::make_unique<AbsentBackend>();
}

bool compiled_in() {
  return false;
}

Status describe_device(int /*device*/, gunrar_device_info& /*info*/) {
  return absent();
}

Result<std::unique_ptr<DeviceMemory>> open_device_memory(
    int /*device*/, void* /*cuda_stream*/, std::span<const gunrar_buffer> /*buffers*/) {
  return absent();
}

}  // namespace gunrar::gpu
