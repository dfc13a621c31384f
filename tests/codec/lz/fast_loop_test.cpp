// The fast loop must give just what the symbol step gives, for any codes and any bits.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "codec/rar29/fast_loop.hpp"
#include "codec/rar5/fast_loop.hpp"
#include "codec/rar5/symbol_step.hpp"

namespace gunrar {
namespace {

struct Decoded {
  void literal(uint32_t byte) { output.emplace_back(0, byte); }
  void match(uint64_t distance, uint32_t length) { output.emplace_back(distance, length); }
  void filter(const lz::FilterCode& code) { output.emplace_back(UINT64_MAX, code.length); }
  void fault() { output.emplace_back(UINT64_MAX, 0); }

  [[nodiscard]] auto all() const {
    return std::tie(output, bit, recent.first, recent.second, recent.third, recent.fourth,
                    recent.length, low_bits.repeats);
  }

  std::vector<std::pair<uint64_t, uint32_t>> output;
  uint32_t bit = 0;
  lz::RecentMatches<uint64_t> recent = lz::RecentMatches<uint64_t>::inherited();
  rar29::LowBits low_bits;
};

void step(const rar5::Tables& tables, lz::BitReader& bits, Decoded& decoded) {
  rar5::decode_symbol(tables, bits, UINT32_MAX, decoded.recent, decoded);
}

void step(const rar29::Tables& tables, lz::BitReader& bits, Decoded& decoded) {
  if (rar29::decode_symbol(tables, bits, UINT32_MAX, decoded.recent, decoded.low_bits, decoded) !=
      rar29::Symbol::kOutput) {
    decoded.fault();
  }
}

// Makes a complete code by splitting leaves at random. One in four then has a length changed, which
// leaves patterns unassigned or claims too many.
void add_random_code(std::mt19937& random, uint32_t symbol_count, std::vector<uint8_t>& lengths) {
  std::vector<uint8_t> code{1, 1};
  for (uint32_t splits = random() % (symbol_count - 1); splits != 0; --splits) {
    if (uint8_t& leaf = code[random() % code.size()]; leaf < lz::kMaxCodeBits) {
      code.push_back(++leaf);
    }
  }
  if (random() % 4 == 0) {
    code[random() % code.size()] = random() % (lz::kMaxCodeBits + 1);
  }
  code.resize(symbol_count);
  // Otherwise nearly all the short codes would go to literals.
  const bool spares_literals = symbol_count > lz::kLiterals && random() % 2 == 0;
  std::shuffle(code.begin(), spares_literals ? code.end() - lz::kLiterals + 8 : code.end(), random);
  lengths.insert(lengths.end(), code.rbegin(), code.rend());
}

template <class Grammar>
void expect_the_same_as_the_step() {
  using Tables = typename Grammar::Tables;
  constexpr uint32_t kBits = 4000;
  size_t fast_count = 0, count = 0;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    std::vector<uint8_t> lengths;
    for (const uint32_t end :
         {Tables::kDistanceAt, Tables::kLowBitsAt, Tables::kLengthAt, Tables::kSymbols}) {
      add_random_code(random, end - lengths.size(), lengths);
    }
    Tables tables{};
    tables.build(lengths.data());
    lz::FastLoop<Grammar> loop;
    loop.build(tables);
    // Runs of ones give the last distance of a slot, after which a length may count differently.
    std::vector<uint8_t> data(kBits / 8 + lz::kInputPadding);
    std::ranges::generate(data, [&] { return random() % 4 < seed % 3 ? 0xff : random(); });

    const auto take_one = [&](Decoded& decoded) {
      lz::BitReader bits(data.data(), decoded.bit);
      step(tables, bits, decoded);
      decoded.bit = bits.bit_offset();
    };
    Decoded plain, fast;
    while (plain.bit < kBits) {
      take_one(plain);
    }
    while (fast.bit < kBits) {
      if (fast.low_bits.repeats == 0) {
        const uint32_t stop_bit = std::min<uint32_t>(fast.bit + random() % 1000, kBits - 1);
        const size_t before = fast.output.size();
        fast.bit =
            loop.run(data.data(), fast.bit, stop_bit, fast.recent, fast.low_bits.value, fast);
        ASSERT_LE(fast.bit, stop_bit) << "seed " << seed;
        fast_count += fast.output.size() - before;
      }
      take_one(fast);
    }
    ASSERT_EQ(fast.all(), plain.all()) << "seed " << seed;
    count += plain.output.size();
  }
  // A loop that took nothing would cost only time, and so pass every other test.
  EXPECT_GT(fast_count, count / 2);
}

TEST(FastLoop, AgreesWithTheStepOfRar5) {
  expect_the_same_as_the_step<rar5::Grammar>();
}

TEST(FastLoop, AgreesWithTheStepOfRar29) {
  expect_the_same_as_the_step<rar29::Grammar>();
}

}  // namespace
}  // namespace gunrar
