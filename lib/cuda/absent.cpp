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
  AbsentBackend() { inbox_.close(); }

  Status start() override { return absent(); }
  [[nodiscard]] bool started() const override { return false; }
  void start_soon(unsigned /*spared_threads*/,
                  std::function<void(const Status&)> on_failure) override {
    on_failure(absent());
  }
  Result<std::unique_ptr<DeviceMemory>> open_device_memory(
      void* /*cuda_stream*/, std::span<const gunrar_buffer> /*buffers*/) override {
    return absent();
  }
  std::shared_ptr<Feed> make_feed(std::shared_ptr<JobLink> job, StreamQueue& streams,
                                  InputStager* stager) override {
    auto feed = std::make_shared<Feed>(std::move(job), streams, stager, inbox_);
    feed->fail(absent());
    return feed;
  }

 private:
  Inbox inbox_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Config& /*config*/, Scheduler& /*scheduler*/) {
  return std::make_unique<AbsentBackend>();
}

bool compiled_in() {
  return false;
}

bool is_any_started_on(int /*device*/) {
  return false;
}

Status describe_device(int /*device*/, gunrar_device_info& /*info*/) {
  return absent();
}

Result<void*> allocate_for_caller(int /*device*/, uint64_t /*size*/) {
  return absent();
}

Status zero_for_caller(int /*device*/, std::span<const gunrar_buffer> /*ranges*/) {
  return absent();
}

Status copy_for_caller(int /*device*/, std::span<const Copy> /*copies*/) {
  return absent();
}

void free_for_caller(int /*device*/, void* /*memory*/) noexcept {}

void recycle_for_caller(int /*device*/, void* /*memory*/) noexcept {}

}  // namespace gunrar::gpu
