#include "codec/lz/window.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace gunrar::lz {
namespace {

constexpr size_t kReach = 700;

// Replays random sequences into `window`, and compares its output with that of a plain loop.
void compare_with_plain_copies(Window& window, unsigned seed, size_t count) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  constexpr size_t kMostLiterals = 40;
  std::mt19937 random(seed);
  std::vector<Sequence> sequences(count + Sequence::kReadAhead);
  std::vector<uint8_t> literals(count * kMostLiterals + Sequence::kReadAhead);
  SequenceWriter writer{sequences.data(), literals.data(), literals.data()};
  std::vector<uint8_t> expected;
  bool has_stray_match = false;
  for (size_t index = 0; index < count; ++index) {
    for (size_t left = random() % kMostLiterals; left != 0; --left) {
      expected.push_back(random() % 255 + 1);
      writer.literal(expected.back());
    }
    const size_t distance = 1 + random() % (random() % 2 == 0 ? 40 : kReach + 40);
    const size_t length = random() % (random() % 64 == 0 ? kMaxMatchLength + 1 : 40);
    const bool exists = distance <= std::min(kReach, expected.size());
    has_stray_match |= !exists && length != 0;
    for (size_t left = length; left != 0; --left) {
      expected.push_back(exists ? expected[expected.size() - distance] : 0);
    }
    writer.match(distance, length);
  }

  window.start({.dictionary_size = kReach});
  Window::Replay state{sequences.data(), literals.data(), {}, UINT64_MAX, false};
  std::vector<uint8_t> output;
  while (state.sequence != writer.next_sequence) {
    const uint8_t* before = window.head();
    window.replay(state, writer.next_sequence, 1 + random() % 1000);
    output.insert(output.end(), before, window.head());
    if (window.must_wrap()) {
      window.wrap(0);
    }
  }
  EXPECT_TRUE(output == expected);
  EXPECT_EQ(state.faulty, has_stray_match);
}

TEST(Window, CopiesLikeAPlainLoopOverManyLaps) {
  Window window;
  compare_with_plain_copies(window, 1, 20000);
}

TEST(Window, ShowsNothingOfAnEarlierStream) {
  Window window;
  for (unsigned seed = 0; seed < 100; ++seed) {
    compare_with_plain_copies(window, seed, seed % 2 == 0 ? 400 : 3);
  }
}

}  // namespace
}  // namespace gunrar::lz
