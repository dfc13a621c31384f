#include <algorithm>
#include <array>

#include "streams/script.hpp"

namespace gunrar::test {
namespace {

class Composer {
 public:
  Composer(std::mt19937& random, uint32_t dictionary_log2)
      : random_(random), dictionary_size_(uint64_t{1} << dictionary_log2) {}

  MemberScript member(size_t symbols) {
    member_bytes_ = 0;
    filters_end_ = 0;
    MemberScript member;
    const size_t block_symbols = spread(symbols + 1);
    while (symbols > 0 || member_bytes_ < filters_end_) {
      BlockScript& block = member.emplace_back();
      block.tables = below(2) == 0 ? CodeShape::kFlat : CodeShape::kRagged;
      if (has_tables_ && below(3) == 0) {
        block.tables.reset();
      }
      has_tables_ = true;
      // Each block favours its own kinds, so some hold only literals or only repeats.
      std::array<double, 5> weights{};
      std::ranges::generate(weights,
                            [&] { return below(3) == 0 ? 0.0 : static_cast<double>(spread(100)); });
      weights[Symbol::kLiteral] += 0.01;
      weights[Symbol::kFilter] = symbols > 0 ? weights[Symbol::kFilter] / 50 : 0;
      std::discrete_distribution<int> kinds(weights.begin(), weights.end());
      const uint32_t alphabet = spread(256);
      const uint32_t longest = below(8) == 0 ? 4096 : spread(64);
      for (size_t count = spread(block_symbols); count > 0; --count) {
        block.symbols.push_back(
            symbol(static_cast<Symbol::Kind>(kinds(random_)), alphabet, longest));
        symbols -= symbols > 0 ? 1 : 0;
      }
    }
    return member;
  }

  // An empty member may still carry the tables for the next.
  MemberScript empty_member() {
    if (below(2) == 0) {
      return {};
    }
    has_tables_ = true;
    return {BlockScript{}};
  }

  uint64_t below(uint64_t limit) { return random_() % limit; }
  // From 1 to `limit`, with small values as likely as large ones.
  uint64_t spread(uint64_t limit) {
    return 1 + below(std::max<uint64_t>(1, limit >> below(std::bit_width(limit))));
  }

 private:
  Symbol symbol(Symbol::Kind kind, uint32_t alphabet, uint32_t longest) {
    // Long matches would soon make all the output, and take all the time.
    constexpr uint64_t kBytesPerSymbol = 30;
    if (stream_bytes_ > kBytesPerSymbol * ++symbols_ + 5000) {
      longest = 4;
      kind = kind == Symbol::kRepeat && last_length_ > kBytesPerSymbol ? Symbol::kRecent : kind;
    }
    if (kind == Symbol::kFilter) {
      const uint32_t gap = filters_end_ - std::min(filters_end_, member_bytes_) + spread(100) - 1;
      const uint32_t length = 3 + spread(10000);
      if (gap < 3000) {
        filters_end_ = member_bytes_ + gap + length;
        return Symbol::filter(below(4), gap, length, spread(32));
      }
    } else if (kind == Symbol::kMatch && stream_bytes_ != 0) {
      const uint64_t distance = spread(std::min(stream_bytes_, dictionary_size_));
      matches_ = std::min(matches_ + 1, 4U);
      return Symbol::match(produce(shortest_match(distance) + spread(longest) - 1), distance);
    } else if (kind == Symbol::kRecent && matches_ != 0) {
      return Symbol::recent(below(matches_), produce(1 + spread(longest)));
    } else if (kind == Symbol::kRepeat) {
      produce(last_length_);
      return Symbol::repeat();
    }
    ++stream_bytes_;
    ++member_bytes_;
    // What the filters look for: opcodes, and the top bytes of small operands.
    constexpr std::array<uint8_t, 5> kTelling{0xe8, 0x00, 0xff, 0xe9, 0xeb};
    const uint64_t choice = below(alphabet);
    return Symbol::literal(choice < kTelling.size() ? kTelling[choice] : choice);
  }

  uint32_t produce(uint32_t length) {
    stream_bytes_ += length;
    member_bytes_ += length;
    return last_length_ = length;
  }

  std::mt19937& random_;
  uint64_t dictionary_size_;
  uint64_t symbols_ = 0, stream_bytes_ = 0, member_bytes_ = 0, filters_end_ = 0;
  uint32_t matches_ = 0, last_length_ = 0;
  bool has_tables_ = false;
};

}  // namespace

StreamScript random_script(std::mt19937& random, const RandomOptions& options) {
  StreamScript script{{}, static_cast<uint32_t>(18 + random() % 5), options.rar70};
  Composer composer(random, script.dictionary_log2);
  const size_t members = composer.spread(8);
  for (size_t i = 0; i < members; ++i) {
    const bool empty = options.empty_members && composer.below(6) == 0;
    script.members.push_back(
        empty ? composer.empty_member()
              : composer.member(1 + composer.below(2 * options.symbols / members + 1)));
  }
  return script;
}

void mutate(PackedStream& stream, std::mt19937& random) {
  PackedMember& member = stream.members[random() % stream.members.size()];
  ByteVector& packed = member.packed;
  const size_t at = packed.empty() ? 0 : random() % packed.size();
  const auto place = packed.begin() + static_cast<ptrdiff_t>(at);
  switch (packed.empty() ? 0 : random() % 8) {
    case 0:
      member.size = random() % (2 * member.size + 2);
      break;
    case 1:
      packed.resize(at);
      break;
    case 2:
      std::generate_n(place, std::min<size_t>(packed.size() - at, 1 + random() % 200),
                      std::ref(random));
      break;
    case 3:
      std::fill_n(place, std::min<size_t>(packed.size() - at, 1 + random() % 200),
                  random() % 2 == 0 ? 0 : 0xff);
      break;
    case 4:
      packed[at % std::min<size_t>(packed.size(), 64)] ^=
          1 << random() % 8;  // the first block's header or tables
      break;
    default:
      packed[at] ^= 1 << random() % 8;
  }
}

}  // namespace gunrar::test
