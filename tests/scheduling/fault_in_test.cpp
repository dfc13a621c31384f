#include "scheduling/fault_in.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "os/pages.hpp"
#include "scheduling/scheduler.hpp"

namespace gunrar::test {
namespace {

bool is_resident(uint8_t* address) {
  unsigned char state = 0;
  EXPECT_EQ(mincore(address - reinterpret_cast<uintptr_t>(address) % getpagesize(), 1, &state), 0);
  return (state & 1) != 0;
}

TEST(FaultIn, BringsInTheBufferAloneAndChangesNoByte) {
  Pages pages(Pages::Use::kSparse);
  pages.reserve(32 * kMiB);
  populate({pages.data(), 1});
  if (!is_resident(pages.data())) {
    GTEST_SKIP() << "this kernel does not take the advice";
  }
  const MutableBytes buffer(pages.data() + 8 * kMiB + 1, 12 * kMiB);
  buffer[5 * kMiB] = 7;
  Scheduler scheduler(3);
  fault_in(buffer, *scheduler.make_queue());
  for (size_t offset = kHugePageBytes; offset < buffer.size(); offset += kMiB) {
    EXPECT_TRUE(is_resident(&buffer[offset])) << offset;
  }
  EXPECT_FALSE(is_resident(pages.data() + 5 * kMiB));
  EXPECT_FALSE(is_resident(pages.data() + 24 * kMiB));
  EXPECT_EQ(buffer[5 * kMiB], 7);
  EXPECT_EQ(std::ranges::count(buffer, 0) + 1, std::ssize(buffer));
}

}  // namespace
}  // namespace gunrar::test
