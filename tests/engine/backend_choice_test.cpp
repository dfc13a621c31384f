#include "engine/backend_choice.hpp"

#include <gtest/gtest.h>

namespace gunrar::test {
namespace {

bool gpu_for(uint64_t size, const Machine& machine, uint64_t followers = 0) {
  const uint64_t packed = size / 4;
  Workload work;
  work.add_stream(Codec::kRar50, packed, size, 1);
  work.following_packed_bytes = static_cast<double>(followers * packed);
  return choose_backend(work, GUNRAR_TO_NOTHING, machine).gpu;
}

TEST(BackendChoice, TakesTheGpuOnlyWhereItRepaysItsCost) {
  EXPECT_FALSE(gpu_for(10 * kKiB, {16, true}));
  EXPECT_TRUE(gpu_for(1 * kMiB, {16, true}));
  EXPECT_FALSE(gpu_for(100 * kMiB, {16, false}));
  EXPECT_TRUE(gpu_for(4 * kGiB, {16, false}));
  EXPECT_TRUE(gpu_for(200 * kKiB, {.threads = 16, .gpu_started = true, .cpu_backlog_ns = 1e7}));
}

TEST(BackendChoice, AStartedGpuPaysFromAboutAMegabyteOfWellPackedText) {
  const auto takes_gpu = [](uint64_t size) {
    Workload work;
    work.add_stream(Codec::kRar50, size / 16, size, 1);
    return choose_backend(work, GUNRAR_TO_NOTHING, {16, true}).gpu;
  };
  EXPECT_FALSE(takes_gpu(100 * kKiB));
  EXPECT_TRUE(takes_gpu(kMiB));
}

TEST(BackendChoice, AJobThatCanBeHandedOverNeverWaitsForTheStart) {
  const auto choice_for = [](uint64_t size) {
    Workload work{.can_be_handed_over = true};
    work.add_stream(Codec::kRar50, size / 4, size, 1);
    const Choice choice = choose_backend(work, GUNRAR_TO_NOTHING, {16, false});
    return std::tuple(choice.gpu, choice.awaits_gpu, choice.starts_gpu);
  };
  EXPECT_EQ(choice_for(10 * kKiB), std::tuple(false, false, false));
  EXPECT_EQ(choice_for(100 * kMiB), std::tuple(false, true, false));
  EXPECT_EQ(choice_for(4 * kGiB), std::tuple(false, true, true));
}

TEST(BackendChoice, AfterAnotherContextHasStartedCudaLessWorkRepaysTheStart) {
  const auto starts_gpu = [](uint64_t size, bool finds_cuda_started) {
    Workload work{.can_be_handed_over = true, .finds_cuda_started = finds_cuda_started};
    work.add_stream(Codec::kRar50, size / 4, size, 1);
    return choose_backend(work, GUNRAR_TO_NOTHING, {16, false}).starts_gpu;
  };
  EXPECT_FALSE(starts_gpu(200 * kMiB, false));
  EXPECT_TRUE(starts_gpu(200 * kMiB, true));
  EXPECT_FALSE(starts_gpu(10 * kMiB, true));
}

TEST(BackendChoice, SmallMembersWithAKeyEachStayOnTheCpu) {
  const auto takes_gpu = [](uint64_t member_bytes, uint64_t count) {
    Workload work{.own_keys = static_cast<double>(count)};
    for (uint64_t index = 0; index < count; ++index) {
      work.add_stream(Codec::kDeflate, member_bytes / 4, member_bytes, 1);
    }
    return choose_backend(work, GUNRAR_TO_DEVICE_MEMORY, {16, true}).gpu;
  };
  EXPECT_FALSE(takes_gpu(2 * kKiB, 2000));
  EXPECT_TRUE(takes_gpu(100 * kMiB, 10));
}

TEST(BackendChoice, OneDeflateStreamUsesAllCoresAndSoNeedsMoreToRepayTheStart) {
  const auto takes_gpu = [](Codec codec, uint64_t size) {
    Workload work;
    work.add_stream(codec, size / 4, size, 1);
    return choose_backend(work, GUNRAR_TO_NOTHING, {16, false}).gpu;
  };
  EXPECT_TRUE(takes_gpu(Codec::kRar50, kGiB));
  EXPECT_FALSE(takes_gpu(Codec::kGzip, kGiB));
  EXPECT_TRUE(takes_gpu(Codec::kGzip, 8 * kGiB));
}

TEST(BackendChoice, ArchivesRepayTheStartTogether) {
  EXPECT_FALSE(gpu_for(100 * kMiB, {16, false}, 1));
  EXPECT_TRUE(gpu_for(100 * kMiB, {16, false}, 40));
}

TEST(BackendChoice, JoinsABusyGpuUnlessTheWaitIsLong) {
  EXPECT_TRUE(gpu_for(200 * kKiB, {.threads = 16, .gpu_started = true, .gpu_backlog_ns = 5e6}));
  EXPECT_FALSE(gpu_for(200 * kKiB, {.threads = 16, .gpu_started = true, .gpu_backlog_ns = 1e9}));
}

TEST(BackendChoice, AbsurdClaimsCannotOverflowABacklog) {
  Workload work;
  work.add_stream(Codec::kRar50, UINT64_MAX, UINT64_MAX, 1);
  const uint64_t booked_ns = choose_backend(work, GUNRAR_TO_DIRECTORY, {}).backlog_ns;
  EXPECT_GT(booked_ns, 1'000'000'000U);
  EXPECT_LT(booked_ns, UINT64_MAX / 1'000'000);
}

}  // namespace
}  // namespace gunrar::test
