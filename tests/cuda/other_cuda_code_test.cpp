// gunrar beside the caller's own streams, kernels, graphs and allocations. These need a real GPU.
#include <atomic>
#include <future>

#include "cuda/spin_kernel.hpp"
#include "harness/harness.hpp"
#include "support/gate.hpp"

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
  gunrar_context& started = context();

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
  EXPECT_EQ(gunrar_submit(&started, open_in_memory(bytes).get(), &options, &job), GUNRAR_OK);
  EXPECT_TRUE(holds(extract(started, bytes), sample.contents));
  EXPECT_EQ(gunrar_job_wait(job, 0), GUNRAR_PENDING);
  gate.set_value();
  EXPECT_EQ(gunrar_job_wait(job, GUNRAR_UNLIMITED), GUNRAR_OK);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  EXPECT_TRUE(memory.read() == expected);
  gunrar_job_release(job);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

class OtherCudaCode : public testing::Test {
 protected:
  void SetUp() override { GUNRAR_NEED_GPU() }

  static ContextConfig forced_gpu() {
    ContextConfig config;
    config.backend = GUNRAR_BACKEND_GPU;
    return config;
  }

  // Enough for several waves, a history, and staging buffers of both sizes.
  Sample sample = [] {
    Sample made = random_sample(9, 3, {.symbols = 20'000});
    const Sample run = solid_run(2, 100'000);
    made.streams.push_back(run.streams[0]);
    made.contents.insert(made.contents.end(), run.contents.begin(), run.contents.end());
    return made;
  }();
  std::string bytes = sample.archive();
};

TEST_F(OtherCudaCode, gpu_JobsLeaveAGraphCaptureIntact) {
  const GpuBuffer marked(GpuBuffer::kDevice, ByteVector(4));
  const GpuBuffer output(GpuBuffer::kDevice, ByteVector(sample.contents[0].size()));
  for (const unsigned kind : {cudaStreamNonBlocking, cudaStreamDefault}) {
    cudaStream_t stream = nullptr;
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream, kind), cudaSuccess);
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    ASSERT_EQ(cudaMemsetAsync(marked.data(), 7, 4, stream), cudaSuccess);

    const auto context = make_context(forced_gpu());
    EXPECT_TRUE(holds(extract(*context, bytes), sample.contents));
    const uint64_t first = 0;
    gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
    options.destination = GUNRAR_TO_DEVICE_MEMORY;
    options.members = &first;
    options.member_count = 1;
    options.packed = {output.data(), sample.contents[0].size()};
    EXPECT_EQ(extract(*context, bytes, Sink::kNothing, options).status, GUNRAR_OK);
    options.cuda_stream = stream;
    EXPECT_EQ(gunrar_submit(context.get(), open_in_memory(bytes).get(), &options, nullptr),
              GUNRAR_INVALID_ARGUMENT);

    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    size_t node_count = 0;
    EXPECT_EQ(cudaGraphGetNodes(graph, nullptr, &node_count), cudaSuccess);
    EXPECT_EQ(node_count, 1U);
    EXPECT_TRUE(output.read() == sample.contents[0]);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
  }
}

TEST_F(OtherCudaCode, gpu_AContextStartsInWhatMemoryIsLeft) {
  for (const size_t left : {1536 * kMiB, 600 * kMiB}) {
    size_t free = 0;
    size_t total = 0;
    void* hog = nullptr;
    ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
    ASSERT_EQ(cudaMalloc(&hog, free - left), cudaSuccess);
    EXPECT_TRUE(holds(extract(*make_context(forced_gpu()), bytes), sample.contents));
    ASSERT_EQ(cudaFree(hog), cudaSuccess);
  }
}

// In a process of its own, where no kernel of gunrar's has been loaded yet.
TEST_F(OtherCudaCode, gpu_AFirstJobDoesNotWaitForARunningKernel) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_beside_kernel = [&] {
    const auto context = make_context(forced_gpu());
    const GpuBuffer flag_memory(GpuBuffer::kPinned, ByteVector(sizeof(int)));
    const std::atomic_ref flag(*reinterpret_cast<int*>(flag_memory.data()));
    const GpuBuffer output(GpuBuffer::kDevice, ByteVector(256 * kMiB));
    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    bool is_right =
        launch_spin(reinterpret_cast<int*>(flag_memory.data()), stream) == cudaSuccess &&
        eventually([&] { return flag == kSpinning; });
    gunrar_job_options to_device = GUNRAR_INIT(gunrar_job_options);
    to_device.destination = GUNRAR_TO_DEVICE_MEMORY;
    to_device.packed = {output.data(), 256 * kMiB};
    is_right = is_right && extract(*context, solid_run(1, 1).archive()).status == GUNRAR_OK &&
               holds(extract(*context, bytes), sample.contents) &&
               extract(*context, bytes, Sink::kNothing, to_device).status == GUNRAR_OK;
    _exit(flag.exchange(0) == kSpinning && is_right ? 0 : 1);
  };
  EXPECT_EXIT(run_beside_kernel(), testing::ExitedWithCode(0), "");
}

TEST_F(OtherCudaCode, gpu_TheCallersLastErrorIsNeitherInTheWayNorLost) {
  void* unused = nullptr;
  ASSERT_EQ(cudaMalloc(&unused, size_t{1} << 50), cudaErrorMemoryAllocation);
  EXPECT_TRUE(holds(extract(*make_context(forced_gpu()), bytes), sample.contents));
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
}

TEST_F(OtherCudaCode, gpu_TheProcessCanExitWithJobsRunning) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_in_mid_job = [] {
    static gunrar_context* context = nullptr;
    std::atexit([] { gunrar_context_destroy(context); });
    context = make_context(forced_gpu()).release();
    const auto* endless = new std::string(endless_archive());
    gunrar_submit(context, open_in_memory(*endless).get(), nullptr, nullptr);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::exit(0);
  };
  EXPECT_EXIT(exit_in_mid_job(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gunrar::test
