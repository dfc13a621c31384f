// Device buffers are written only after the work that the caller queued before submitting.
#include <future>

#include "backends/harness.hpp"

namespace gunrar::test {
namespace {

class StreamOrder : public BackendTest {};
GUNRAR_TEST_ON(StreamOrder, full_size_rigs());

TEST_P(StreamOrder, JobWaitsForTheCallersStreamAndHoldsUpNoOther) {
  GUNRAR_NEED_GPU()
  const Sample sample = random_sample(8, 1, {.empty_members = false});
  const std::string bytes = sample.archive();
  const ByteVector& expected = sample.contents[0];
  const GpuBuffer memory(GpuBuffer::kDevice, ByteVector(expected.size()));
  // Warms the context: loading kernels and pinning memory may wait for every stream.
  for (int round = 0; round < 8; ++round) {
    ASSERT_TRUE(
        holds(extract(context(), bytes, round % 2 == 0 ? Sink::kHostBuffers : Sink::kDeviceBuffers),
              sample.contents));
  }

  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaMemsetAsync(memory.data(), 0, expected.size(), stream), cudaSuccess);
  std::promise<void> gate;
  std::future<void> opened = gate.get_future();
  // If the other job is held up too, the test should fail rather than hang.
  const auto hold = [](void* future) {
    static_cast<std::future<void>*>(future)->wait_for(std::chrono::seconds(10));
  };
  ASSERT_EQ(cudaLaunchHostFunc(stream, hold, &opened), cudaSuccess);
  ASSERT_EQ(cudaMemsetAsync(memory.data(), 0xcc, expected.size(), stream), cudaSuccess);

  const uint64_t first = 0;
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_DEVICE_MEMORY;
  options.members = &first;
  options.member_count = 1;
  options.packed = {memory.data(), expected.size()};
  options.cuda_stream = stream;
  gunrar_job* job = nullptr;
  EXPECT_EQ(gunrar_submit(&context(), open_in_memory(bytes).get(), &options, &job), GUNRAR_OK);
  EXPECT_TRUE(holds(extract(context(), bytes), sample.contents));
  EXPECT_EQ(gunrar_job_wait(job, 0), GUNRAR_PENDING);
  gate.set_value();
  EXPECT_EQ(gunrar_job_wait(job, GUNRAR_UNLIMITED), GUNRAR_OK);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  EXPECT_TRUE(memory.read() == expected);
  gunrar_job_release(job);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

}  // namespace
}  // namespace gunrar::test
