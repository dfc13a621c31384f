#include "base/uncached_copy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace gunrar::test {
namespace {

TEST(UncachedCopy, WritesItsBytesAndNoOthersAtEveryAlignment) {
  constexpr size_t kMostBytes = 3 * kCacheLineBytes + 1;
  constexpr uint8_t kUntouched = 0xff;
  alignas(kCacheLineBytes) std::array<uint8_t, kMostBytes + 2 * kCacheLineBytes> got{};
  auto expected = got;
  for (size_t size = 0; size <= kMostBytes; ++size) {
    // It ends where its allocation does, so a sanitizer sees a read past it.
    std::vector<uint8_t> source(size);
    std::iota(source.begin(), source.end(), 0);
    for (size_t start = 0; start <= kCacheLineBytes; ++start) {
      got.fill(kUntouched);
      expected.fill(kUntouched);
      std::ranges::copy(source, &expected[start]);
      copy_uncached(source, &got[start]);
      fence_uncached_copies();
      ASSERT_EQ(got, expected) << size << " bytes at " << start;
    }
  }
}

}  // namespace
}  // namespace gunrar::test
