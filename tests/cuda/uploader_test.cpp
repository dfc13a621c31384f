// The uploader is shared by all jobs and by the delivery stage, so one job's slow disk must not
// hold up its other users.
#include "cuda/upload/uploader.hpp"

#include <future>

#include "harness/harness.hpp"

namespace gunrar::test {
namespace {

class SharedUploader : public testing::Test {
 protected:
  static constexpr size_t kBuffers = 2;
  static constexpr size_t kBytes = 100;

  // Has every buffer filled from a disk that does not answer, while one more reader wants a buffer.
  void stall_all_buffers() {
    const auto read_from_disk = [this](size_t index) {
      return uploader.upload(stalled_output.data() + index, 1, [this](MutableBytes space) {
        disk.pass();
        space[0] = 1;
        return size_t{1};
      });
    };
    for (size_t index = 0; index <= kBuffers; ++index) {
      stalled.push_back(std::async(std::launch::async, read_from_disk, index));
    }
    ASSERT_TRUE(disk.await_arrivals(kBuffers));
  }

  // Runs `work` beside the stalled readers, and lets those go on only afterwards.
  void expect_no_wait_in(const std::function<Status()>& work) {
    std::future<Status> result = std::async(std::launch::async, work);
    EXPECT_EQ(result.wait_for(kPatience), std::future_status::ready);
    disk.open();
    EXPECT_TRUE(result.get().ok());
    for (std::future<Status>& upload : stalled) {
      EXPECT_TRUE(upload.get().ok());
    }
    EXPECT_TRUE(await_all().ok());
    EXPECT_EQ(output.read(), ByteVector(kBytes, 7));
    EXPECT_EQ(stalled_output.read(), ByteVector(kBuffers + 1, 1));
  }

  Status upload_from_memory() {
    return uploader.upload(output.data(), kBytes, [](MutableBytes space) {
      std::ranges::fill(space, 7);
      return space.size();
    });
  }

  Status await_all() {
    gpu::Event marker;
    GUNRAR_TRY(gpu::create(marker, gpu::EventUse::kOrdering));
    return uploader.await_all(marker, 0);
  }

  const GpuBuffer output{GpuBuffer::kDevice, ByteVector(kBytes)};
  const GpuBuffer stalled_output{GpuBuffer::kDevice, ByteVector(kBuffers + 1)};
  gpu::Uploader uploader{0, kBuffers};
  Gate disk;
  std::vector<std::future<Status>> stalled;
};

// The delivery stage does this when it commits a small job to device memory.
TEST_F(SharedUploader, AwaitsAJobsBytesWhileAnotherJobsDiskStalls) {
  ASSERT_TRUE(upload_from_memory().ok());
  stall_all_buffers();
  expect_no_wait_in([this] { return await_all(); });
}

// The delivery stage does this for a member of unknown size.
TEST_F(SharedUploader, UploadsWhileAnotherJobsDiskStalls) {
  stall_all_buffers();
  expect_no_wait_in([this] { return upload_from_memory(); });
}

}  // namespace
}  // namespace gunrar::test
