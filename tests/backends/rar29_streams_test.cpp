// RAR 2.9 on both backends: what RAR wrote, random streams, damaged ones, and those that are built
// to defeat the guessing of blocks.
#include <deque>
#include <thread>

#include "harness/rar29_test.hpp"

namespace gunrar::test::rar29 {
namespace {

class Rar29Streams : public BackendTest {
 protected:
  // Seals the stream first.
  static void expect_exact(PackedStream stream, Sink sink = Sink::kHostBuffers) {
    const std::vector<ByteVector> contents = seal(stream);
    const Outcome outcome = extract(context(), rar29::archive_of({stream}), sink);
    EXPECT_TRUE(holds(outcome, contents));
    EXPECT_EQ(outcome.stats.cpu_bytes == 0, on_gpu());
  }

  static void expect_exact_from(uint32_t seed, const RandomOptions& options) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    expect_exact(random_stream(random, options));
  }

  // Enough for several chunks and waves, unless that would take the emulator too long.
  static size_t many_symbols() { return GetParam().tiny ? 3000 : scaled(400'000, 6000); }
};
GUNRAR_TEST_ON(Rar29Streams, all_rigs());

TEST_P(Rar29Streams, WhatRarWroteIsExact) {
  std::vector<std::string> names = {"lz",           "lz-solid",     "filter-e8",      "filter-e8e9",
                                    "filter-delta", "filter-audio", "filter-itanium", "filter-rgb"};
  if (!on_gpu() || (!gpu_is_emulated() && !GetParam().tiny)) {
    names.insert(names.end(), {"lz-far", "filter-e8-past-16m"});
  }
  if (!on_gpu()) {
    names.insert(names.end(), {"ppmd", "ppmd-solid", "ppmd-order-2", "ppmd-full-heap",
                               "ppmd-and-lz", "ppmd-filter"});
  }
  for (const std::string& name : names) {
    std::vector<PackedStream> streams = load_streams(name);
    EXPECT_EQ(extract(context(), rar29::archive_of(streams), Sink::kNothing).status, GUNRAR_OK)
        << name;
    // The end marker makes the size needless, and an empty member needs no marker.
    for (PackedStream& stream : streams) {
      for (PackedMember& member : stream.members) {
        member.size_unknown = !member.packed.empty();
      }
      stream.members.insert(stream.members.begin() + 1, PackedMember());
    }
    const Outcome outcome = extract(context(), rar29::archive_of(streams), Sink::kCallback);
    EXPECT_EQ(outcome.status, GUNRAR_OK) << name;
    EXPECT_TRUE(agrees(outcome, streams, true)) << name;
  }
}

TEST_P(Rar29Streams, RandomOnesReachEverySink) {
  const std::vector<Sink> all = sinks();
  for (uint32_t seed = 0; seed < scaled(100, 16); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    const RandomOptions options{.members = 1 + seed % 5,
                                .member_symbols = 20U << seed % 7,
                                .block_symbols = 30U << seed % 6,
                                .codes = seed % 4 == 3 ? Codes::kMixed : Codes::kTypical};
    expect_exact(random_stream(random, options), all[seed % all.size()]);
  }
}

TEST_P(Rar29Streams, LongOnesAreExact) {
  expect_exact_from(1, {.members = 2, .member_symbols = many_symbols(), .block_symbols = 8000});
  expect_exact_from(2, {.members = many_symbols() / 100, .member_symbols = 100});
}

// The GPU splits a wave that starts with a new stream before the one before it is confirmed. Codes
// that are not typical make some guesses wrong. If that ends a wave early, the next is discarded.
TEST_P(Rar29Streams, ManyShortOnesAreExactWhicheverGuessesAreWrong) {
  for (const uint32_t odd_rarity : {UINT32_MAX, 20U, 4U}) {
    SCOPED_TRACE(odd_rarity);
    std::mt19937 random(odd_rarity);
    std::vector<PackedStream> streams;
    std::vector<ByteVector> contents;
    while (streams.size() < scaled(1000, 60)) {
      const Codes codes = random() % odd_rarity == 0 ? Codes::kIncomplete : Codes::kTypical;
      streams.push_back(random_stream(random, {.members = 1 + streams.size() % 5 / 4,
                                               .member_symbols = 200,
                                               .block_symbols = 400,
                                               .codes = codes}));
      std::ranges::move(seal(streams.back()), std::back_inserter(contents));
    }
    ContextConfig config = config_of(GetParam());
    config.gpu.wave_bytes = GetParam().tiny ? 3000 : 6000;
    config.gpu.skimmed_bytes = 100;
    EXPECT_TRUE(holds(extract(*make_context(config), rar29::archive_of(streams)), contents));
  }
}

// A wave of whole streams has no second pass if the count confirms every guess. Here the first and
// the last header are often found, and one between them is not.
TEST_P(Rar29Streams, ALoneMemberIsExactWhicheverOfItsHeadersAreFound) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    expect_exact_from(seed, {.members = 1,
                             .member_symbols = 600,
                             .block_symbols = 200,
                             .codes = Codes::kMixed,
                             .filter_rarity = 0});
  }
}

TEST_P(Rar29Streams, RealBlocksCarriedAsLiteralsAreOnlyLiterals) {
  std::mt19937 random(3);
  expect_exact(carrier_of(
      random_stream(random, {.members = 1, .member_symbols = many_symbols()}).members[0].packed));
}

TEST_P(Rar29Streams, AFloodOfFalseHeadersIsOnlyLiterals) {
  std::mt19937 random(4);
  const RandomOptions tiny_blocks{.members = 1, .member_symbols = 50, .block_symbols = 1};
  const ByteVector headers = random_stream(random, tiny_blocks).members[0].packed;
  ByteVector flood;
  while (flood.size() < 2 * many_symbols()) {
    flood.insert(flood.end(), headers.begin(), headers.end());
  }
  expect_exact(carrier_of(flood));
}

TEST_P(Rar29Streams, BlocksThatCannotBeFoundAreExact) {
  for (const Codes codes : {Codes::kIncomplete, Codes::kMixed}) {
    expect_exact_from(5, {.member_symbols = many_symbols() / 2, .codes = codes});
  }
}

TEST_P(Rar29Streams, OneHugeBlockIsExact) {
  expect_exact_from(6,
                    {.members = 1, .member_symbols = 2 * many_symbols(), .block_symbols = 1 << 30});
}

TEST_P(Rar29Streams, ABlockForEverySymbolIsExact) {
  expect_exact_from(7, {.member_symbols = many_symbols() / 40, .block_symbols = 1});
}

TEST_P(Rar29Streams, LowBitsMayRepeatAllTheTime) {
  for (const uint32_t rarity : {1, 3}) {
    expect_exact_from(
        8, {.member_symbols = many_symbols() / 4, .block_symbols = 5000, .repeat_rarity = rarity});
    expect_exact_from(9, {.members = many_symbols() / 200,
                          .member_symbols = 30,
                          .block_symbols = 2000,
                          .repeat_rarity = rarity,
                          .filter_rarity = 0});
  }
}

TEST_P(Rar29Streams, FilterRecordsMayBeLong) {
  for (const size_t longest : {1200, 65000}) {
    expect_exact_from(10, {.member_symbols = longest > 2000 ? 300 : many_symbols() / 10,
                           .filter_rarity = 50,
                           .longest_record = longest});
  }
}

TEST_P(Rar29Streams, VolumesMayComeOnDemandAndThroughCallbacks) {
  std::mt19937 random(11);
  PackedStream stream = random_stream(random, {.members = 5, .longest_record = 2000});
  const std::vector<ByteVector> contents = seal(stream);
  for (const uint32_t flags : {0U, uint32_t{GUNRAR_OPEN_VOLUMES_ON_DEMAND}}) {
    Server server(volumes_of(stream, 700));
    server.before_read = [](uint32_t, uint64_t, size_t) { return true; };
    const ArchiveHandle archive = server.open(flags);
    EXPECT_TRUE(holds(Extraction(context(), *archive, Sink::kCallback).wait(), contents)) << flags;
  }
}

TEST_P(Rar29Streams, ACutArchiveGivesOnlyTrueBytes) {
  std::mt19937 random(12);
  PackedStream stream = random_stream(random, {.members = 1, .filter_rarity = 0});
  const ByteVector content = seal(stream)[0];
  const std::string whole = rar29::archive_of({stream});
  const Extracted member = extract(context(), whole.substr(0, whole.size() * 3 / 4)).members.at(0);
  EXPECT_EQ(member.status, GUNRAR_TRUNCATED);
  ASSERT_GT(member.bytes.size(), 0U);
  EXPECT_TRUE(std::equal(member.bytes.begin(), member.bytes.end(), content.begin()));
}

// The reader takes so little at a time that the GPU has to stop inside blocks, and go on there.
TEST_P(Rar29Streams, ASmallOutputQueueLosesNothing) {
  ContextConfig config = config_of(GetParam());
  config.output_queue_bytes = 4 * kKiB;
  std::mt19937 random(13);
  PackedStream stream = random_stream(
      random, {.members = 6, .member_symbols = 1500, .block_symbols = 4000, .repeat_rarity = 4});
  const std::vector<ByteVector> contents = seal(stream);
  EXPECT_TRUE(holds(extract(*make_context(config), rar29::archive_of({stream}), Sink::kCallback),
                    contents));
}

// Each mutated stream shares its archive with an intact one, and its waves with RAR5 archives.
TEST_P(Rar29Streams, MutationsInBatchesAgreeWithThePlainDecoder) {
  constexpr uint32_t kBatch = 20;
  const bool all_seeds = on_gpu() || std::getenv("GUNRAR_BIG_TESTS") != nullptr;
  const size_t count =
      scaled(all_seeds && !(GetParam().tiny && on_gpu()) ? 20'000 : 1000, on_gpu() ? 40 : 160);
  const Sample rar5 = random_sample(14, 1, {.symbols = 300});
  const std::string rar5_bytes = rar5.archive();
  const ArchiveHandle rar5_archive = open_in_memory(rar5_bytes);
  const auto run_batch = [&](gunrar_context& shared, uint32_t first) {
    std::mt19937 random(first);
    std::vector<PackedStream> sound;
    for (size_t index = 0; index < 2; ++index) {
      sound.push_back(random_stream(
          random, {.member_symbols = 100 + first % 7 * 60, .block_symbols = 40 + first % 3 * 150}));
      seal(sound.back());
    }
    std::deque<std::vector<PackedStream>> streams;
    std::deque<std::string> archives;
    for (uint32_t seed = first; seed < first + kBatch; ++seed) {
      random.seed(seed);
      mutate(streams.emplace_back(sound)[seed % 2], random);
      archives.push_back(rar29::archive_of(streams.back()));
    }
    std::deque<Extraction> jobs;
    std::deque<Extraction> others;
    for (const std::string& archive : archives) {
      jobs.emplace_back(shared, *open_in_memory(archive), Sink::kHostBuffers);
      if (jobs.size() % 10 == 1) {
        others.emplace_back(shared, *rar5_archive, Sink::kHostBuffers);
      }
    }
    for (size_t index = 0; index < kBatch; ++index) {
      ASSERT_TRUE(agrees(jobs[index].wait(), streams[index], !on_gpu()))
          << "seed " << first + index;
    }
    for (Extraction& other : others) {
      ASSERT_TRUE(holds(other.wait(), rar5.contents)) << "in the batch from seed " << first;
    }
  };
  // Nearly every mutation costs the GPU a wave of its own, and a context packs one wave at a time.
  const uint32_t thread_count = on_gpu() && !gpu_is_emulated() ? 8 : 2;
  std::vector<std::jthread> threads;
  for (uint32_t thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      const auto own = make_context(config_of(GetParam()));
      for (uint32_t first = thread * kBatch; first < count && !HasFailure();
           first += thread_count * kBatch) {
        run_batch(*own, first);
      }
    });
  }
}

TEST_P(Rar29Streams, DamagedPpmdAgreesWithThePlainDecoder) {
  for (const char* name : {"ppmd-solid", "ppmd-and-lz", "ppmd-filter"}) {
    const std::vector<PackedStream> sound = load_streams(name);
    for (uint32_t seed = 0; seed < scaled(12, 3); ++seed) {
      std::vector<PackedStream> streams = sound;
      std::mt19937 random(seed);
      mutate(streams[0], random);
      EXPECT_TRUE(agrees(extract(context(), rar29::archive_of(streams)), streams, !on_gpu()))
          << name << ", seed " << seed;
    }
  }
}

// Guesses that always failed would cost only time, so these tests count work.
struct Work {
  size_t uploads = 0;  // of waves
  size_t counted_blocks = 0;
};

// With little skimming, guesses that keep failing show as more uploads.
Work work_for(PackedStream stream, size_t waves, size_t skimmed_bytes = 1) {
  const std::vector<ByteVector> contents = seal(stream);
  const std::string archive = rar29::archive_of({stream});
  ContextConfig config = config_of({"", GUNRAR_BACKEND_GPU, false});
  config.gpu.wave_bytes = archive.size() / waves;
  config.gpu.skimmed_bytes = skimmed_bytes;
  Work work;
  config.gpu.on_checkpoint = [&](gpu::Checkpoint where) {
    if (where == gpu::Checkpoint::kUpload) {
      ++work.uploads;
    }
    return Status();
  };
  config.gpu.on_guessed_block = [&] { ++work.counted_blocks; };
  EXPECT_TRUE(holds(extract(*make_context(config), archive), contents));
  return work;
}

Work work_for(const RandomOptions& options, size_t waves, size_t skimmed_bytes = 1) {
  std::mt19937 random(15);
  return work_for(random_stream(random, options), waves, skimmed_bytes);
}

TEST(Rar29Guesses, gpu_FindTheHeadersOfACrowdOfTinyMembers) {
  GUNRAR_NEED_GPU()
  PackedStream crowd = carrier_of({});
  crowd.members.resize(150, crowd.members[0]);
  // The search keeps one header for every 128 bytes.
  ASSERT_LT(crowd.members[0].packed.size(), 96U);
  const Work work = work_for(crowd, 1);
  EXPECT_EQ(work.uploads, 1U);
  EXPECT_LE(work.counted_blocks, 150U);
}

TEST(Rar29Guesses, gpu_FindEveryTypicalHeader) {
  GUNRAR_NEED_GPU()
  RandomOptions options{.members = 3, .member_symbols = 10'000, .block_symbols = 500};
  EXPECT_EQ(work_for(options, 1).uploads, 1U);
  EXPECT_LE(work_for(options, 4).uploads, 6U);
  options.codes = Codes::kIncomplete;
  EXPECT_GT(work_for(options, 1).uploads, 6U);
  EXPECT_EQ(work_for(options, 1, kMiB).uploads, 1U);
}

TEST(Rar29Guesses, gpu_FollowRepeatedLowBitsThroughSmallMembers) {
  GUNRAR_NEED_GPU()
  const RandomOptions options{.members = 30,
                              .member_symbols = 20,
                              .block_symbols = 5000,
                              .repeat_rarity = 10,
                              .filter_rarity = 0};
  EXPECT_EQ(work_for(options, 1, kMiB).uploads, 1U);
}

// Each carrier is one block with a false header in it. Mending it takes two blocks more: one for a
// step past that header, and one for the rest.
TEST(Rar29Guesses, gpu_ThatAreWrongCostOnlyTheirGaps) {
  GUNRAR_NEED_GPU()
  constexpr size_t kCarriers = 20;
  std::mt19937 random(16);
  const RandomOptions one_block{.members = 1, .member_symbols = 100, .block_symbols = 1 << 30};
  ByteVector with_header;
  do {  // a carrier cannot hold the byte 255
    with_header = random_stream(random, one_block).members[0].packed;
  } while (std::ranges::count(with_header, 255) != 0);
  const auto work_with = [](const ByteVector& literals) {
    PackedStream stream = carrier_of(literals);
    stream.members.resize(kCarriers, stream.members[0]);
    return work_for(stream, 1);
  };
  const Work right = work_with(ByteVector(with_header.size(), 0x80));
  const Work wrong = work_with(with_header);
  EXPECT_EQ(wrong.uploads, 1U);
  EXPECT_GT(wrong.counted_blocks, right.counted_blocks);
  EXPECT_LE(wrong.counted_blocks, right.counted_blocks + 3 * kCarriers);
}

TEST(PpmdInAStream, gpu_IsRefusedByNameIfForcedAndHandedOverUnderAuto) {
  GUNRAR_NEED_GPU()
  std::vector<PackedStream> streams = load_streams("lz");
  streams.push_back(load_streams("ppmd-and-lz")[0]);
  streams.push_back(streams[0]);
  const std::string archive = rar29::archive_of(streams);
  ContextConfig config = config_of({"", GUNRAR_BACKEND_GPU, true});
  const Outcome forced = extract(*make_context(config), archive);
  EXPECT_TRUE(agrees(forced, streams, false));
  EXPECT_EQ(forced.members.end()[-2].message,
            "PPMd compression has no GPU path; use the auto or cpu backend");
  EXPECT_EQ(forced.stats.cpu_bytes, 0U);

  config.backend = GUNRAR_BACKEND_AUTO;
  config.prefer_gpu = true;
  const auto automatic = make_context(config);
  const Outcome handed_over = extract(*automatic, archive);
  EXPECT_EQ(handed_over.status, GUNRAR_OK);
  EXPECT_TRUE(agrees(handed_over, streams, true));
  EXPECT_EQ(handed_over.fallback, "PPMd is decoded on the CPU");
  const Outcome next = extract(*automatic, rar29::archive_of({streams[0]}));
  EXPECT_EQ(next.status, GUNRAR_OK);
  EXPECT_EQ(next.stats.cpu_bytes, 0U);
}

TEST(PpmdInAStream, gpu_NeverReachesTheGpuIfItStartsALoneMember) {
  GUNRAR_NEED_GPU()
  std::mt19937 random(14);
  PackedStream plain = random_stream(random, {.members = 1, .member_symbols = 400});
  const size_t plain_bytes = seal(plain)[0].size();
  const PackedStream ppmd{{load_streams("ppmd-order-2")[0].members[0]}};
  ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, true});
  config.prefer_gpu = true;
  const auto context = make_context(config);
  EXPECT_TRUE(agrees(extract(*context, rar29::archive_of({ppmd, ppmd})), {ppmd, ppmd}, true));
  EXPECT_FALSE(context->context->gpu().started());

  const std::vector<PackedStream> streams{ppmd, plain, ppmd, plain};
  const Outcome outcome = extract(*context, rar29::archive_of(streams));
  EXPECT_TRUE(agrees(outcome, streams, true));
  EXPECT_EQ(outcome.stats.gpu_bytes, 2 * plain_bytes);
  EXPECT_EQ(outcome.fallback, "PPMd is decoded on the CPU");
}

// The GPU fails at its `n`th download, for ever larger `n`, until the job needs fewer.
TEST(PpmdInAStream, gpu_GoesToTheCpuAloneAlsoIfTheGpuThenFails) {
  GUNRAR_NEED_GPU()
  std::mt19937 random(14);
  PackedStream plain = random_stream(random, {.members = 1, .member_symbols = 400});
  const size_t plain_bytes = seal(plain)[0].size();
  const PackedStream ppmd{{load_streams("ppmd-order-2")[0].members[0]}};
  const std::vector<PackedStream> streams{plain, ppmd, plain, ppmd, plain};
  const std::string archive = rar29::archive_of(streams);
  ContextConfig config = config_of({"", GUNRAR_BACKEND_GPU, true});
  config.backend = GUNRAR_BACKEND_AUTO;
  config.prefer_gpu = true;
  config.output_queue_bytes = 4 * kKiB;
  int countdown = 0;
  config.gpu.on_checkpoint = [&](gpu::Checkpoint where) {
    return where == gpu::Checkpoint::kDownload && --countdown == 0 ? Status(GUNRAR_DEVICE_FAILURE)
                                                                   : Status();
  };
  const auto automatic = make_context(config);
  for (const Sink sink : {Sink::kHostBuffers, Sink::kCallback}) {
    for (int n = 1; countdown <= 0; n += 1 + n / 3) {
      countdown = n;
      const Outcome outcome = extract(*automatic, archive, sink);
      EXPECT_TRUE(agrees(outcome, streams, true)) << n;
      EXPECT_TRUE(countdown <= 0 || outcome.stats.gpu_bytes == 3 * plain_bytes);
    }
    countdown = 0;
  }
}

}  // namespace
}  // namespace gunrar::test::rar29
