
#include "cuda/kernels/launch.cuh"
#include "gunrar/concat_copy.cuh"
#include "harness/harness.hpp"

namespace gunrar::test {
namespace {

enum class Level { kWarp, kBlock, kGather };

__global__ void copy_each_kernel(const GatherRun* runs, bool by_warp) {
  const GatherRun run = runs[blockIdx.x];
  const uint64_t size = run.end - (blockIdx.x == 0 ? 0 : runs[blockIdx.x - 1].end);
  if (!by_warp) {
    block_copy(run.to, run.from, size);
  } else if (threadIdx.x >= 32) {
    warp_copy(run.to, run.from, size);
  }
}

struct Span {
  size_t from, to, size;
};

class ConcatCopy : public ::testing::TestWithParam<Level> {
 protected:
  void SetUp() override { GUNRAR_NEED_GPU() }

  // Both buffers end exactly where their last run does, so a sanitizer sees any access past it.
  static void expect_copied(const std::vector<Span>& spans) {
    ByteVector source;
    ByteVector expected;
    for (const Span& span : spans) {
      source.resize(std::max(source.size(), span.from + span.size));
      expected.resize(std::max(expected.size(), span.to + span.size), 0xff);
    }
    std::mt19937 random(1);
    std::ranges::generate(source, [&] { return random() % 255; });
    const GpuBuffer from(GpuBuffer::kDevice, source);
    const GpuBuffer to(GpuBuffer::kDevice, expected);
    std::vector<GatherRun> runs;
    uint64_t total = 0;
    for (const Span& span : spans) {
      runs.push_back({from.data() + span.from, to.data() + span.to, total += span.size});
      std::copy_n(source.data() + span.from, span.size, expected.data() + span.to);
    }
    const GpuBuffer list(GpuBuffer::kDevice, {reinterpret_cast<const uint8_t*>(runs.data()),
                                              runs.size() * sizeof(GatherRun)});
    const auto* listed = reinterpret_cast<const GatherRun*>(list.data());
    ASSERT_EQ(GetParam() == Level::kGather ? gather(listed, runs.size(), total)
                                           : gpu::launch(copy_each_kernel, runs.size(), 64, nullptr,
                                                         listed, GetParam() == Level::kWarp),
              cudaSuccess);
    const ByteVector copied = to.read();
    EXPECT_EQ(std::ranges::mismatch(copied, expected).in1 - copied.begin(), std::ssize(copied));
  }

  static void add_every_misalignment(std::vector<Span>& spans, size_t size) {
    for (size_t from = 0; from < 16; ++from) {
      for (size_t to = 0; to < 16; ++to) {
        const size_t guarded =
            spans.empty() ? 0 : round_up(spans.back().to + spans.back().size + 1, 16);
        spans.push_back({from, guarded + to, size});
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(gpu, ConcatCopy,
                         ::testing::Values(Level::kWarp, Level::kBlock, Level::kGather));

TEST_P(ConcatCopy, EveryMisalignmentAtLengthsUpTo300) {
  std::vector<Span> spans;
  for (size_t size = 0; size <= 300; ++size) {
    add_every_misalignment(spans, size);
  }
  expect_copied(spans);
}

TEST_P(ConcatCopy, EveryMisalignmentAtLargeLengths) {
  std::vector<Span> spans;
  for (const size_t size : {size_t{2047}, size_t{4096}, size_t{8193}, scaled(300'007, 20'011)}) {
    add_every_misalignment(spans, size);
  }
  expect_copied(spans);
}

TEST_P(ConcatCopy, AdjacentRunsWrittenAtOnce) {
  std::mt19937 random(2);
  std::vector<Span> spans;
  for (size_t to = 3; spans.size() < scaled(50'000, 3000); to += spans.back().size) {
    spans.push_back({random() % 5000, to, random() % (size_t{1} << random() % 14)});
  }
  expect_copied(spans);
}

TEST_P(ConcatCopy, ReadsNothingPastTheRun) {
  for (size_t size = 90; size < 130; ++size) {
    expect_copied({{size % 5, size % 16, size}});
  }
}

}  // namespace
}  // namespace gunrar::test
