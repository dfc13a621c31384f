// Readers of large members: the job that decodes ahead of them, and the index that leads them back.
#include <deque>

#include "engine/read/cursor_pool.hpp"
#include "harness/specimens.hpp"
#include "streams/deflate.hpp"
#include "streams/rar29.hpp"

namespace gunrar::test {
namespace {

constexpr size_t kRange = RangeChecksums::kRangeBytes;

// Its last member has several ranges.
struct Large {
  std::string name, archive;
  ByteVector content;
  uint64_t index = 0;
};

ByteVector part_of(const ByteVector& whole, size_t offset, size_t size) {
  const size_t start = std::min(offset, whole.size());
  return {whole.begin() + start, whole.begin() + std::min(start + size, whole.size())};
}

Large large_rar5(size_t kibibytes) {
  const Sample sample = solid_run(1, kibibytes);
  return {"rar5", sample.archive(), sample.contents[0]};
}

Large large_gzip(size_t size) {
  const RawDeflate stream = deflate_by_zlib(wordy_text(size));
  return {"gzip", gzip_frame(stream), stream.content};
}

const std::vector<Large>& large_members() {
  static const std::vector<Large> all = [] {
    std::vector<Large> made{large_rar5(500), large_gzip(500'000)};
    const Sample solid = solid_run(2, 300);
    made.push_back({"rar5 solid", solid_archive_of(solid), solid.contents[1], 1});
    const RawDeflate mixed = DeflateWriter(2).random_blocks(40'000, 2000).last().fixed({}).stream();
    const RawDeflate mixed64 =
        DeflateWriter(3, true).random_blocks(40'000, 2000).last().fixed({}).stream();
    made.push_back({"zip", zip_of({mixed}), mixed.content});
    made.push_back({"zip64", zip_of({mixed64}), mixed64.content});
    std::string frames;
    for (uint32_t seed = 0; seed < 6; ++seed) {
      frames += gzip_frame(deflate_by_zlib(wordy_text(70'000, seed), {.level = seed == 2 ? 0 : 6}),
                           8, std::string(seed == 4 ? 30'000 : 1, 'n') + '\0');
    }
    made.push_back({"gzip frames", frames, gunzip_by_zlib(frames).content});
    return made;
  }();
  return all;
}

// A job takes over after 64 KiB, and resume points are about 16 KiB apart.
ContextConfig small_batches(gunrar_backend backend = GUNRAR_BACKEND_CPU) {
  ContextConfig config = config_of({"", backend, false});
  config.cpu = {.chunk_bytes = 3000, .batch_bytes = 16 * kKiB};
  config.max_memory = 2 * kGiB;
  config.prefer_gpu = backend == GUNRAR_BACKEND_AUTO;
  return config;
}

uint64_t decoded_bytes(gunrar_context& context) {
  return stats_of(context).cpu_bytes + stats_of(context).gpu_bytes;
}

void seek_at_random(TestReader& reader, const ByteVector& whole, uint32_t seed, size_t count) {
  std::mt19937 random(seed);
  while (count-- != 0) {
    const size_t offset = random() % (whole.size() + 3);
    const size_t size = random() % (random() % 4 == 0 ? 3 * kRange : 4096);
    reader.seek(offset);
    ASSERT_TRUE(reader.read(size) == part_of(whole, offset, size))
        << "seed " << seed << ", at " << offset;
    ASSERT_EQ(reader.status, GUNRAR_OK);
  }
}

TEST(ReaderIndex, RandomSeeksOnThreadsAgreeWithTheContentAndCostFewPasses) {
  uint32_t seed = 0;
  for (const Large& large : large_members()) {
    SCOPED_TRACE(large.name);
    ASSERT_GT(large.content.size(), 3 * kRange);
    const ArchiveHandle archive = open_in_memory(large.archive);
    const auto context = make_context(small_batches());
    std::vector<std::thread> threads;
    for (size_t first_read : {0, 100, 70'000}) {
      threads.emplace_back([&, first_read, own_seed = ++seed] {
        TestReader reader(*context, *archive, large.index);
        EXPECT_TRUE(reader.read(first_read) == part_of(large.content, 0, first_read));
        seek_at_random(reader, large.content, own_seed, 60);
      });
    }
    std::ranges::for_each(threads, &std::thread::join);
    // Without an index, the 180 seeks would take about 60 passes.
    EXPECT_LT(decoded_bytes(*context), 15 * large.content.size());
  }
}

TEST(ReaderIndex, SeeksAreExactWhenTheIndexAndTheCursorsKeepBeingLost) {
  uint32_t seed = 100;
  for (const Large& large : large_members()) {
    SCOPED_TRACE(large.name);
    const ArchiveHandle archive = open_in_memory(large.archive);
    ContextConfig config = small_batches();
    config.max_memory = kMinMemory;
    const auto context = make_context(config);
    TestReader reader(*context, *archive, large.index);
    for (size_t offset = 0; offset < 3 * kRange; offset += 50'000) {
      EXPECT_TRUE(reader.read(50'000) == part_of(large.content, offset, 50'000));
      context->context->cursors().reclaim(UINT64_MAX);
    }
    for (size_t round = 0; round < 4; ++round) {
      seek_at_random(reader, large.content, ++seed, 4);
      context->context->cursors().reclaim(UINT64_MAX);
    }
  }
}

TEST(ReaderIndex, AfterOnePassOverAGzipFileAReadDecodesLittleAndFewBytesAreKept) {
  const Large large = large_gzip(3'000'000);
  ArchiveHandle archive = open_in_memory(large.archive);
  ContextConfig config = small_batches();
  config.cpu.batch_bytes = 128 * kKiB;
  config.threads = 1;
  config.idle_ns = 10 * kMillisecond;
  const auto context = make_context(config);
  EXPECT_TRUE(TestReader(*context, *archive, 0).read_rest() == large.content);
  EXPECT_TRUE(eventually([&] { return stats_of(*context).memory_bytes == 0; }));
  {
    TestReader reader(*context, *archive, 0);
    EXPECT_TRUE(reader.read_rest() == large.content);
    for (size_t offset = 2'900'000; offset > 700'000; offset -= 700'000) {
      const uint64_t before = decoded_bytes(*context);
      reader.seek(offset);
      EXPECT_TRUE(reader.read(100) == part_of(large.content, offset, 100));
      EXPECT_LT(decoded_bytes(*context) - before, 400'000U);
    }
  }
  EXPECT_TRUE(eventually([&] { return stats_of(*context).memory_bytes < 1'500'000; }));
  gunrar_job_options limits = GUNRAR_INIT(gunrar_job_options);
  limits.max_output_bytes = 1'000'000;
  {
    TestReader limited(*context, *archive, 0, &limits);
    limited.seek(2'900'000);
    EXPECT_TRUE(limited.read(100).empty());
    EXPECT_EQ(limited.status, GUNRAR_LIMIT_EXCEEDED);
  }
  archive.reset();
  EXPECT_TRUE(eventually([&] { return stats_of(*context).memory_bytes == 0; }));
}

// The same archive with another first literal, which every later byte is a copy of.
std::pair<std::string, std::string> sound_and_wrong_archives() {
  StreamScript script{{{{{Symbol::literal('a'), Symbol::match(4000, 1)}, CodeShape::kFlat}}}};
  script.members[0][0].symbols.insert(script.members[0][0].symbols.end(), 150, Symbol::repeat());
  Sample sound, wrong;
  sound.add(script);
  script.members[0][0].symbols[0] = Symbol::literal('b');
  wrong.add(script);
  wrong.streams[0].members[0].crc32 = sound.streams[0].members[0].crc32;
  return {sound.archive(), wrong.archive()};
}

TEST(ReaderIndex, NeitherAJobNorAnotherReaderVouchesForWrongBytesThatWereGiven) {
  const auto [sound, wrong] = sound_and_wrong_archives();
  for (const bool seeks : {false, true}) {
    std::string bytes = wrong;
    const ArchiveHandle archive = open_in_memory(bytes);
    ContextConfig config = small_batches();
    config.threads = 1;
    const auto context = make_context(config);
    TestReader reader(*context, *archive, 0);
    EXPECT_EQ(reader.read(1), ByteVector{'b'});
    std::ranges::copy(sound, bytes.begin());
    if (seeks) {
      TestReader other(*context, *archive, 0);
      other.seek(5);
      EXPECT_EQ(other.read(1), ByteVector{'a'});
      reader.seek(100'000);
    }
    EXPECT_TRUE(reader.read(100'000).empty());
    EXPECT_EQ(reader.status, GUNRAR_CHECKSUM);
  }
}

TEST(ReaderIndex, OpenReadersOfASolidArchiveShareOneCursor) {
  const Sample sample = solid_run(40, 8);
  const std::string bytes = solid_archive_of(sample);
  const uint64_t total = 40 * sample.contents[0].size();
  for (const size_t first_read : {size_t{100}, kRange}) {
    const ArchiveHandle archive = open_in_memory(bytes);
    const auto context = make_context(cpu_config());
    std::deque<TestReader> readers;
    for (const ByteVector& content : sample.contents) {
      TestReader& reader = readers.emplace_back(*context, *archive, readers.size());
      EXPECT_TRUE(reader.read(first_read) == part_of(content, 0, first_read));
    }
    for (size_t index = readers.size(); index-- != 0;) {
      EXPECT_TRUE(readers[index].read_rest() == part_of(sample.contents[index], first_read, kGiB));
      EXPECT_EQ(readers[index].status, GUNRAR_OK);
    }
    EXPECT_LE(decoded_bytes(*context), 2 * total);
  }
}

TEST(ReaderIndex, ThreadsThatTakeSolidMembersInOrderDecodeThemAFewTimesAtMost) {
  const Sample sample = solid_run(120, 4);
  const std::string bytes = solid_archive_of(sample);
  const ArchiveHandle archive = open_in_memory(bytes);
  ContextConfig config = cpu_config(2);
  config.max_memory = 64 * kMiB;
  const auto context = make_context(config);
  std::atomic<size_t> next = 0;
  std::vector<std::thread> threads(6);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (size_t index = next++; index < sample.contents.size(); index = next++) {
        EXPECT_TRUE(TestReader(*context, *archive, index).read_rest() == sample.contents[index]);
      }
    });
  }
  std::ranges::for_each(threads, &std::thread::join);
  EXPECT_LE(decoded_bytes(*context), 6 * 120 * sample.contents[0].size());
}

TEST(ReaderIndex, AReaderThatKeepsLosingItsCursorStartsAgainOnlyAFewTimes) {
  const Large large = large_rar5(2000);
  const ArchiveHandle archive = open_in_memory(large.archive);
  ContextConfig config = small_batches();
  config.max_memory = 64 * kMiB;
  const auto context = make_context(config);
  TestReader reader(*context, *archive, 0);
  for (size_t offset = 0; offset < large.content.size(); offset += 20'000) {
    ASSERT_TRUE(reader.read(20'000) == part_of(large.content, offset, 20'000));
    ASSERT_EQ(reader.status, GUNRAR_OK);
    context->context->cursors().reclaim(UINT64_MAX);
  }
  EXPECT_LT(decoded_bytes(*context), 5 * large.content.size());
}

TEST(ReadingAhead, GivesAllBytesAndThenTheVerdictInStepsOfAnySize) {
  for (const Large& large : {large_rar5(700), large_gzip(700'000)}) {
    const auto context = make_context(small_batches());
    for (const size_t step : {size_t{999}, size_t{150'000}, large.content.size()}) {
      const uint64_t jobs = stats_of(*context).jobs_finished;
      TestReader reader(*context, *open_in_memory(large.archive), 0);
      EXPECT_TRUE(reader.read_rest(step) == large.content) << large.name << " by " << step;
      EXPECT_EQ(reader.status, GUNRAR_OK);
      EXPECT_EQ(stats_of(*context).jobs_finished, jobs + 1);
    }
  }
  Sample sample = solid_run(1, 700);
  sample.streams[0].members[0].crc32 ^= 1;
  const std::string damaged = sample.archive();
  const auto context = make_context(small_batches());
  TestReader reader(*context, *open_in_memory(damaged), 0);
  EXPECT_EQ(reader.read(sample.contents[0].size() - 1).size(), sample.contents[0].size() - 1);
  EXPECT_EQ(reader.status, GUNRAR_OK);
  EXPECT_EQ(reader.read(1).size(), 1U);
  EXPECT_EQ(reader.status, GUNRAR_CHECKSUM);
}

TEST(ReadingAhead, EndsWithItsReaderAndLosesNothingWhenTheContextCloses) {
  const Large large = large_rar5(2000);
  const ArchiveHandle archive = open_in_memory(large.archive);
  const auto context = make_context(small_batches());
  EXPECT_TRUE(TestReader(*context, *archive, 0).read(kRange) == part_of(large.content, 0, kRange));
  EXPECT_EQ(stats_of(*context).jobs_finished, 1U);
  EXPECT_LT(decoded_bytes(*context), large.content.size() / 2);

  std::deque<TestReader> readers;
  while (readers.size() < 6) {
    readers.emplace_back(*context, *archive, 0).read(kRange);
  }
  EXPECT_EQ(stats_of(*context).jobs_running, 4U);
  context->context->close();
  for (TestReader& reader : readers) {
    EXPECT_TRUE(reader.read_rest() == part_of(large.content, kRange, kGiB));
    EXPECT_EQ(reader.status, GUNRAR_OK);
  }
}

Large large_rar29() {
  std::mt19937 random(7);
  while (true) {
    PackedStream stream = rar29::random_stream(random, {.members = 1, .member_symbols = 6000});
    if (const std::vector<ByteVector> contents = rar29::seal(stream); contents[0].size() > 24'000) {
      return {"rar29", rar29::archive_of({stream}), contents[0]};
    }
  }
}

ContextConfig tiny_with_gpu() {
  ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, true});
  config.max_memory = 2 * kGiB;
  config.prefer_gpu = true;
  return config;
}

TEST(ReadingAhead, gpu_TakesOverOnlyIfItHasStartedAndSeeksGoOnFromThere) {
  GUNRAR_NEED_GPU()
  const auto context = make_context(tiny_with_gpu());
  const std::array all{large_rar5(150), large_gzip(150'000), large_rar29()};
  EXPECT_TRUE(TestReader(*context, *open_in_memory(all[0].archive), 0).read_rest() ==
              all[0].content);
  EXPECT_EQ(stats_of(*context).jobs_finished, 1U);
  ASSERT_FALSE(context->context->gpu().started());
  ASSERT_TRUE(context->context->gpu().start().ok());
  for (const Large& large : all) {
    SCOPED_TRACE(large.name);
    const uint64_t before = stats_of(*context).gpu_bytes;
    TestReader reader(*context, *open_in_memory(large.archive), 0);
    EXPECT_TRUE(reader.read(1000) == part_of(large.content, 0, 1000));
    EXPECT_EQ(stats_of(*context).gpu_bytes, before);
    EXPECT_TRUE(reader.read(9000) == part_of(large.content, 1000, 9000));
    seek_at_random(reader, large.content, 5, 20);
    EXPECT_EQ(stats_of(*context).gpu_bytes - before, large.content.size());
  }
}

TEST(ReadingAhead, gpu_ThatAnotherContextHasStartedIsTakenUp) {
  GUNRAR_NEED_GPU()
  const auto other = make_context(tiny_with_gpu());
  ASSERT_TRUE(other->context->gpu().start().ok());
  ContextConfig config = tiny_with_gpu();
  config.prefer_gpu = false;
  config.sees_other_contexts = true;
  config.gpu_start_ns = 0;
  config.threads = 1;
  const auto context = make_context(config);
  const Large large = large_rar5(8000);
  EXPECT_TRUE(TestReader(*context, *open_in_memory(large.archive), 0).read_rest() == large.content);
  EXPECT_TRUE(eventually([&] { return context->context->gpu().started(); }));
}

TEST(ReadingAhead, gpu_ThatFailsLosesNothing) {
  GUNRAR_NEED_GPU()
  const Large large = large_rar5(150);
  for (const gunrar_backend backend : {GUNRAR_BACKEND_AUTO, GUNRAR_BACKEND_GPU}) {
    ContextConfig config = tiny_with_gpu();
    config.backend = backend;
    config.gpu.on_checkpoint = [slabs = 0](gpu::Checkpoint place) mutable {
      return place == gpu::Checkpoint::kFinish && ++slabs == 3
                 ? Status(GUNRAR_DEVICE_FAILURE, "injected")
                 : Status();
    };
    const auto context = make_context(config);
    ASSERT_TRUE(context->context->gpu().start().ok());
    TestReader reader(*context, *open_in_memory(large.archive), 0);
    EXPECT_TRUE(reader.read_rest(3000) == large.content);
    EXPECT_EQ(reader.status, GUNRAR_OK);
    EXPECT_NE(stats_of(*context).gpu_bytes, 0U);
    EXPECT_LT(stats_of(*context).gpu_bytes, large.content.size());
  }
}

}  // namespace
}  // namespace gunrar::test
