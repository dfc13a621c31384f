#include "codec/legacy/window.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace gunrar::legacy {
namespace {

constexpr size_t kReach = 700;

// Appends random tokens to `window` and to a plain vector, and compares all that is within reach.
void compare_with_plain_copies(Window& window, unsigned seed, size_t tokens) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  std::mt19937 random(seed);
  std::vector<uint8_t> expected;
  for (size_t token = 0; token < tokens; ++token) {
    WindowCursor cursor = window.open_cursor(UINT64_MAX);
    ASSERT_TRUE(cursor.has_room());
    if (random() % 8 != 0) {
      expected.push_back(random() % 255 + 1);
      cursor.put(expected.back());
    } else {
      const size_t distance = random() % (random() % 2 == 0 ? 40 : kReach + 40);
      const size_t length = random() % (random() % 4 == 0 ? kMaxMatchLength + 1 : 20);
      const bool exists = distance > 0 && distance <= std::min(kReach, expected.size());
      for (size_t index = 0; index < length; ++index) {
        expected.push_back(exists ? expected[expected.size() - distance] : 0);
      }
      cursor.copy(distance, length);
    }
    window.close_cursor(cursor);

    ASSERT_EQ(window.position(), expected.size());
    const size_t begin = expected.size() - std::min(kReach, expected.size());
    const auto [older, newer] = window.pieces(begin, expected.size());
    ASSERT_EQ(older.size() + newer.size(), expected.size() - begin);
    ASSERT_TRUE(std::equal(older.begin(), older.end(), expected.begin() + begin));
    ASSERT_TRUE(std::equal(newer.begin(), newer.end(), expected.end() - newer.size()));
  }
}

TEST(Window, CopiesLikeAPlainLoopOverManyLaps) {
  Window window(kReach);
  compare_with_plain_copies(window, 1, 200000);
}

TEST(Window, ShowsNothingFromBeforeAReset) {
  Window window(kReach);
  for (unsigned seed = 0; seed < 100; ++seed) {
    compare_with_plain_copies(window, seed, 400);
    window.reset();
  }
}

}  // namespace
}  // namespace gunrar::legacy
