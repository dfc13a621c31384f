#include "cpu/lz/prefaulter.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "scheduling/scheduler.hpp"

namespace gunrar::cpu {
namespace {

TEST(Prefaulter, NeverWritesToClaimedBytesOrFarAheadOfThem) {
  constexpr size_t kClaimedBytes = 9 * kMiB, kStepBytes = 384 * kKiB, kFarBytes = 20 * kMiB;
  for (const unsigned threads : {1, 4}) {
    Scheduler scheduler(threads);
    const auto workers = scheduler.make_queue(0);
    std::vector<uint8_t> memory(kFarBytes + 4 * kMiB, 1);
    Prefaulter prefaulter;
    prefaulter.start(memory, *workers);
    for (size_t offset = 0; offset < kClaimedBytes; offset += kStepBytes) {
      prefaulter.claim(offset + kStepBytes);
      const MutableBytes step = MutableBytes(memory).subspan(offset, kStepBytes);
      EXPECT_GE(std::ranges::count(step, 0), kStepBytes / (4 * kKiB)) << "at " << offset;
      std::ranges::fill(step, 2);
    }
    prefaulter.stop();
    EXPECT_EQ(std::ranges::count(Bytes(memory).first(kClaimedBytes), 2), kClaimedBytes);
    EXPECT_EQ(std::ranges::count(Bytes(memory).subspan(kFarBytes), 0), 0);
  }
}

}  // namespace
}  // namespace gunrar::cpu
