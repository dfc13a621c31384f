// Valid RAR5 streams: those that RAR wrote, random ones, and the corners built on purpose.
#include <openssl/sha.h>

#include <fstream>

#include "archive/container_builder.hpp"
#include "cuda/kernels/tuning.hpp"
#include "harness/harness.hpp"
#include "streams/libarchive.hpp"

namespace gunrar::test {
namespace {

class ValidStreams : public BackendTest {
 protected:
  static void expect_exact(const StreamScript& script) {
    Sample sample;
    sample.add(script);
    EXPECT_TRUE(holds(extract(context(), sample.archive()), sample.contents));
  }
};
GUNRAR_TEST_ON(ValidStreams, all_rigs());

std::vector<Symbol> random_literals(size_t count, uint32_t seed, uint32_t alphabet = 256) {
  std::mt19937 random(seed);
  std::vector<Symbol> symbols(count);
  std::ranges::generate(symbols, [&] { return Symbol::literal(0xe8 + random() % alphabet); });
  return symbols;
}

std::string sha256_of(const ByteVector& bytes) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  std::string hex;
  for (const uint8_t byte : digest) {
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  }
  return hex;
}

TEST_P(ValidStreams, WrittenByRarMatchTheOriginalsAndLibarchive) {
  for (const std::string name : {"mixed", "solid", "blake2", "encrypted"}) {
    SCOPED_TRACE(name);
    const ByteVector bytes = read_file("testdata/rar5/" + name + ".rar");
    const std::string archive(bytes.begin(), bytes.end());
    const ArchiveHandle opened = open_in_memory(archive, "secret");
    for (const Sink sink : sinks()) {
      const Outcome outcome = Extraction(context(), *opened, sink).wait();
      ASSERT_EQ(outcome.status, GUNRAR_OK);
      std::ifstream sums("testdata/rar5/originals.sha256");
      std::vector<ByteVector> contents;
      for (std::string sum, file; sums >> sum >> file;) {
        contents.push_back(outcome.members.at(contents.size()).bytes);
        EXPECT_EQ(sha256_of(contents.back()), sum) << file;
      }
      EXPECT_EQ(contents.size(), outcome.members.size());
      EXPECT_TRUE(name == "encrypted" || contents_by_libarchive(bytes) == contents);
      EXPECT_EQ(on_gpu() ? outcome.stats.cpu_bytes : outcome.stats.gpu_bytes, 0U);
      EXPECT_EQ(outcome.stats.bytes_done, outcome.stats.bytes_total);
    }
  }
}

TEST_P(ValidStreams, RandomOnesReachEverySink) {
  const std::vector<Sink> all = sinks();
  for (uint32_t seed = 0; seed < scaled(300, 21); ++seed) {
    const Sample sample = random_sample(seed, 1 + seed % 4, {.rar70 = seed % 3 == 0});
    ASSERT_TRUE(
        holds(extract(context(), sample.archive(), all[seed % all.size()]), sample.contents))
        << "seed " << seed;
  }
}

// The GPU reads waves ahead of the one that it splits, while the later members' keys still arrive.
TEST_P(ValidStreams, RandomOnesMayBeEncrypted) {
  for (uint32_t seed = 0; seed < scaled(100, 4); ++seed) {
    const Sample sample = random_sample(seed, 1 + seed % 4);
    std::vector<TestMember> members = members_of(sample.streams);
    std::ranges::transform(members, members.begin(), encrypted);
    const std::string archive = archive_with(members);
    const ArchiveHandle opened = open_in_memory(archive, "secret");
    ASSERT_TRUE(holds(Extraction(context(), *opened, Sink::kHostBuffers).wait(), sample.contents))
        << "seed " << seed;
  }
}

// A job may start on a solid run before it has planned the members that need the most.
TEST_P(ValidStreams, TheDictionaryMayGrowWithinASolidRun) {
  constexpr uint32_t kFar = 200'000;
  std::vector<Symbol> filler = random_literals(100, 1);
  filler.resize(100 + kFar / 4000, Symbol::match(4000, 1));
  StreamScript script{.members = {{{filler}}}, .dictionary_log2 = 17};
  script.members.resize(6, {{random_literals(1, 2)}});
  script.members.push_back({{{Symbol::match(50, kFar + 100)}}});
  Sample sample;
  sample.add(script);
  std::vector<TestMember> members = members_of(sample.streams);
  sample.streams[0].dictionary_log2 = 18;
  members.back() = members_of(sample.streams).back();
  EXPECT_TRUE(holds(extract(context(), archive_with(members)), sample.contents));
}

// Long matches are replayed much faster than they are delivered, so the output falls as far behind
// as it may, while the window wraps several times. The batches that wait are checksummed, and
// copied to host buffers, out of order.
TEST_P(ValidStreams, OutputThatFallsBehindIsNotOverwritten) {
  if (on_gpu()) {
    GTEST_SKIP() << "only the CPU delivers from its window";
  }
  MemberScript blocks;
  for (uint32_t block = 0; block < 150; ++block) {
    blocks.push_back({random_literals(64, block)});
    blocks.back().symbols.resize(64 + 100, Symbol::match(4000, 64));
  }
  Sample sample;
  sample.add({.members = {blocks}, .dictionary_log2 = 23});
  for (const Sink sink : {Sink::kDirectory, Sink::kHostBuffers}) {
    EXPECT_TRUE(holds(extract(context(), sample.archive(), sink), sample.contents));
  }
  EXPECT_EQ(extract(context(), sample.archive(), Sink::kNothing).status, GUNRAR_OK);
  sample.streams[0].members[0].crc32 ^= 1;
  EXPECT_EQ(extract(context(), sample.archive(), Sink::kNothing).status, GUNRAR_CHECKSUM);
}

TEST_P(ValidStreams, NeedNoMoreThanTheSmallestBudgets) {
  ContextConfig config = config_of(GetParam());
  config.gpu.workspace_bytes = gpu::kMinWorkspace;
  config.gpu.pinned_bytes = gpu::kMinPinnedMemory;
  config.gpu.wave_count = 0;
  const Sample sample = random_sample(999, 2, {.symbols = scaled(300'000, 6000)});
  EXPECT_TRUE(holds(extract(*make_context(config), sample.archive()), sample.contents));
}

TEST_P(ValidStreams, LongRandomOnesOutgrowTheirDictionary) {
  for (uint32_t seed = 1000; seed < 1000 + scaled(8, 1); ++seed) {
    const Sample sample = random_sample(seed, 2, {.symbols = scaled(300'000, 40'000)});
    ASSERT_TRUE(holds(extract(context(), sample.archive()), sample.contents)) << "seed " << seed;
  }
}

TEST_P(ValidStreams, SizesAroundEveryBoundary) {
  Sample sample;
  for (const uint32_t boundary : {1, 4, 32, 512, 4096, 8192, 16384, 32768}) {
    for (const uint32_t size : {boundary - 1, boundary, boundary + 1}) {
      sample.add({{{{random_literals(size, size)}}}});
    }
  }
  EXPECT_TRUE(holds(extract(context(), sample.archive()), sample.contents));
}

// Each member starts where the last ended, so these meet every alignment at both ends.
TEST_P(ValidStreams, ChecksumsOfShortMembersAtEveryAlignment) {
  Sample sample;
  for (uint32_t i = 0; i < scaled(5000, 200); ++i) {
    sample.add({{{{random_literals(i % 23, i)}}}});
  }
  EXPECT_TRUE(holds(extract(context(), sample.archive()), sample.contents));
}

// The GPU tags its scratch with a count of slabs, which wraps. A small slab then leaves most of the
// scratch as a large one left it.
TEST_P(ValidStreams, ChainsCrossTilesOfEverySizeInSlabAfterSlab) {
  const auto chains = [](uint32_t seed, size_t matches) {
    std::mt19937 random(seed);
    BlockScript block{random_literals(3000, seed)};
    for (size_t i = 0; i < matches; ++i) {
      block.symbols.push_back(Symbol::match(1000, 1 + random() % (3000 + 1000 * i)));
    }
    Sample sample;
    sample.add({{{block}}});
    return sample;
  };
  for (uint32_t tile = gpu::kMinTileBytes; tile <= gpu::kMaxTileBytes; tile += gpu::kMinTileBytes) {
    ContextConfig config = config_of(GetParam());
    config.gpu.tile_bytes = tile;
    const auto fresh = make_context(config);
    for (uint32_t job = 0; job < (tile == gpu::kMinTileBytes ? 70 : 2); ++job) {
      const Sample sample = chains(job, job % 9 == 0 ? scaled(3000, 100) : 7);
      ASSERT_TRUE(holds(extract(*fresh, sample.archive()), sample.contents))
          << "tile " << tile << ", job " << job;
    }
  }
}

// The GPU keeps the sequences of ordinary blocks, and decodes denser ones a second time.
TEST_P(ValidStreams, DenseAndOrdinaryBlocksInheritFromEachOther) {
  MemberScript member{{random_literals(2000, 1)}};
  for (uint32_t i = 0; i < 6; ++i) {
    BlockScript ordinary{random_literals(1500, i), CodeShape::kFlat};
    ordinary.symbols.insert(ordinary.symbols.begin(), Symbol::repeat());
    ordinary.symbols.push_back(Symbol::match(5 + i, 1000 + i));
    BlockScript dense{std::vector(3000, Symbol::repeat()), CodeShape::kFlat};
    dense.symbols.insert(dense.symbols.end(),
                         {Symbol::filter(i % 4, 0, 9), Symbol::recent(i / 2, 9)});
    member.insert(member.end(), {ordinary, dense});
  }
  expect_exact({{member}});
}

TEST_P(ValidStreams, CodesOfOneSymbol) {
  expect_exact({{{{std::vector(5000, Symbol::literal('x'))},
                  {std::vector(700, Symbol::match(3, 1))},
                  {std::vector(9000, Symbol::repeat())},
                  {std::vector(700, Symbol::recent(0, 2))}}}});
}

TEST_P(ValidStreams, RepeatBeforeAnyMatchIsIgnored) {
  expect_exact(
      {{{{{Symbol::repeat(), Symbol::literal(1), Symbol::repeat(), Symbol::literal(2)}}}}});
}

TEST_P(ValidStreams, EmptyMemberDefinesTheNextOnesTables) {
  expect_exact({{{BlockScript{}},
                 {},
                 {{random_literals(3000, 1), std::nullopt}},
                 {},
                 {{random_literals(10, 2), std::nullopt}}}});
}

TEST_P(ValidStreams, CodesThatNeverFallIntoStep) {
  expect_exact({{{{random_literals(scaled(700'000, 9001), 3), CodeShape::kFlat}}}});
}

TEST_P(ValidStreams, EveryShortPeriod) {
  BlockScript block;
  for (uint32_t period = 1; period <= 70; ++period) {
    std::ranges::copy(random_literals(period, period), std::back_inserter(block.symbols));
    block.symbols.insert(block.symbols.end(),
                         {Symbol::match(4097, period), Symbol::recent(0, period + 1)});
  }
  expect_exact({{{block}}});
}

TEST_P(ValidStreams, EveryFilterAtEveryAlignment) {
  for (uint8_t type = 0; type < 4; ++type) {
    MemberScript member;
    for (uint32_t i = 0; i < 40; ++i) {
      const uint32_t length = i < 20 ? i + 1 : 4070 + 3 * i;
      // Opcodes are dense, so that operands hide each other in chains.
      std::vector<Symbol> symbols = random_literals(length + i % 3, i, i % 2 == 0 ? 2 : 25);
      for (size_t at = 0; at < symbols.size(); at += 3 + i % 7) {
        symbols[at] = Symbol::literal(at % 2 == 0 ? 0 : 0xff);
      }
      symbols.insert(symbols.begin(), Symbol::filter(type, i % 3, length, 1 + i % 32));
      member.push_back({symbols});
    }
    expect_exact({{member}});
  }
}

TEST_P(ValidStreams, MemberOfUnknownSize) {
  Sample sample = random_sample(7, 2);
  for (PackedStream& stream : sample.streams) {
    stream.members[0].size_unknown = true;
  }
  EXPECT_TRUE(holds(extract(context(), sample.archive(), Sink::kCallback), sample.contents));
}

// Past 16 MiB the x86 position wraps, the CPU's ring turns and the smallest slab is full.
TEST_P(ValidStreams, LongestFiltersAndFarthestMatchesAcrossTheRingsTurn) {
  if (GetParam().tiny && on_gpu() && scaled(0, 1) == 1) {
    GTEST_SKIP() << "too slow here; the full-size rig covers it";
  }
  constexpr uint32_t kDictionary = 1U << 20;
  std::mt19937 random(5);
  MemberScript member{{random_literals(20000, 4, 30)}};
  uint64_t size = 20000;
  for (uint8_t round = 0; round < 5; ++round) {
    BlockScript& block = member.emplace_back();
    block.symbols.push_back(Symbol::filter(round == 4 ? 1 : round, 77, 4U << 20, 3));
    for (const uint64_t end = size + (4U << 20) + 100; size < end;) {
      const uint64_t reach = std::min<uint64_t>(size, kDictionary);
      block.symbols.push_back(
          Symbol::match(5 + random() % 4000, random() % 2 == 0 ? reach : 1 + random() % reach));
      size += block.symbols.back().length;
    }
  }
  expect_exact({{member}, 20});
}

TEST_P(ValidStreams, DistancesPastFourGibibytes) {
  if (scaled(0, 1) == 1 || GetParam().tiny || std::getenv("GUNRAR_BIG_TESTS") == nullptr) {
    GTEST_SKIP() << "takes 10 GB of memory; runs at full size with GUNRAR_BIG_TESTS set";
  }
  constexpr uint64_t kRepeats = 1'100'000;
  constexpr uint64_t kFirstSize = 5000 + 4000 * (kRepeats + 1);
  const BlockScript far{{Symbol::match(4000, kFirstSize), Symbol::recent(0, 1000)}};
  const StreamScript script{{{{random_literals(5000, 6)},
                              {{Symbol::match(4000, 1)}},
                              {std::vector(kRepeats, Symbol::repeat())}},
                             {far}},
                            33,
                            true};
  PackedStream stream = encode(script);
  const ByteVector expected = play({{{{random_literals(5000, 6)}}}})[0];
  stream.members[0].size = kFirstSize;
  stream.members[1].size = expected.size();
  stream.members[1].crc32 = update_crc32(0, expected);

  ContextConfig config = config_of(GetParam());
  config.gpu.dictionary_bytes = 8 * kGiB;
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  const uint64_t second = 1;
  options.members = &second;
  options.member_count = 1;
  options.max_dictionary = 8 * kGiB;
  EXPECT_TRUE(
      holds(extract(*make_context(config), archive_of({stream}), Sink::kHostBuffers, options),
            {expected}));
}

}  // namespace
}  // namespace gunrar::test
