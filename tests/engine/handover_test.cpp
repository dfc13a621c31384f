// Jobs that begin on the CPU and go on on the GPU, once that has started.
#include "harness/harness.hpp"
#include "streams/deflate.hpp"
#include "streams/rar29.hpp"

namespace gunrar::test {
namespace {

constexpr uint64_t kManyFollow = uint64_t{1} << 40;

gunrar_job_options with_followers() {
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.following_bytes = kManyFollow;
  return options;
}

ContextConfig cold_config() {
  ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, true});
  config.threads = 1;  // so that output comes in the step that decodes it
  config.cpu.step_ns = 0;
  return config;
}

// The GPU is ready at the moment when the CPU has delivered `moment` bytes.
Outcome extract_with_start_at(uint64_t moment, const std::string& archive, Sink sink,
                              ContextConfig config = cold_config()) {
  std::unique_ptr<gunrar_context> context;
  config.gpu_start_ns = 1e18;
  config.on_step_before_gpu = [&](uint64_t bytes) {
    if (bytes >= moment) {
      EXPECT_TRUE(context->context->gpu().start().ok());
    }
  };
  context = make_context(config);
  return extract(*context, archive, sink, with_followers());
}

void expect_exact_at_every_moment(const std::string& archive,
                                  const std::vector<ByteVector>& contents,
                                  const std::vector<Sink>& sinks = {
                                      Sink::kCallback, Sink::kHostBuffers, Sink::kPinnedPacked,
                                      Sink::kDirectory}) {
  uint64_t total = 0;
  for (const ByteVector& bytes : contents) {
    total += bytes.size();
  }
  const size_t moments = scaled(12, 4);
  for (size_t index = 0; index < moments; ++index) {
    const uint64_t moment = 1 + total * index / (moments + 1);
    const Outcome outcome = extract_with_start_at(moment, archive, sinks[index % sinks.size()]);
    ASSERT_TRUE(holds(outcome, contents)) << "at byte " << moment;
    EXPECT_GE(outcome.stats.cpu_bytes, moment);
    EXPECT_NE(outcome.stats.gpu_bytes, 0U);
    EXPECT_EQ(outcome.stats.bytes_done, total);
    EXPECT_EQ(outcome.fallback, "");
  }
}

TEST(Handover, gpu_GoesOnFromAnyByteOfRar5) {
  GUNRAR_NEED_GPU()
  const Sample sample = random_sample(6, 3);
  std::vector<TestMember> members = members_of(sample.streams);
  for (size_t index = 0; index < members.size(); index += 2) {
    members[index].extra = rar5::blake2_record(sample.contents[index]);
  }
  expect_exact_at_every_moment(archive_with(members), sample.contents);
}

TEST(Handover, gpu_GoesOnFromAnyByteOfRar29) {
  GUNRAR_NEED_GPU()
  std::mt19937 random(3);
  PackedStream stream = rar29::random_stream(random, {.members = 6});
  const std::vector<ByteVector> contents = rar29::seal(stream);
  expect_exact_at_every_moment(rar29::archive_of({stream}), contents);
}

std::string many_frames() {
  std::string file;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    file += gzip_frame(deflate_by_zlib(wordy_text(seed % 4 * 2500, seed)));
  }
  return file;
}

TEST(Handover, gpu_GoesOnFromAnyByteOfAGzipFileOfManyFrames) {
  GUNRAR_NEED_GPU()
  const std::string file = many_frames();
  expect_exact_at_every_moment(file, {gunzip_by_zlib(file).content},
                               {Sink::kCallback, Sink::kDirectory});
}

TEST(Handover, gpu_StillChecksTheFramesOfBoth) {
  GUNRAR_NEED_GPU()
  const std::string sound = many_frames();
  std::string damaged = gzip_frame(deflate_by_zlib(wordy_text(3000)));
  damaged[damaged.size() - 8] ^= 1;
  const std::string first = damaged + sound;
  for (const std::string& file : {first, sound + first}) {
    const Outcome outcome = extract_with_start_at(10'000, file, Sink::kCallback);
    EXPECT_EQ(outcome.status, GUNRAR_CHECKSUM);
    EXPECT_NE(outcome.stats.gpu_bytes, 0U);
  }
}

TEST(Handover, gpu_KeepsTheMembersBesideOneThatItHasNoPathFor) {
  GUNRAR_NEED_GPU()
  const RawDeflate plain = deflate_by_zlib(wordy_text(3000));
  const RawDeflate wide = DeflateWriter(3, true).random_blocks(400, 100).last().fixed({}).stream();
  ContextConfig config = cold_config();
  config.prefer_gpu = true;
  const Outcome outcome = extract(*make_context(config), zip_of({plain, wide, plain}));
  EXPECT_TRUE(holds(outcome, {plain.content, wide.content, plain.content}));
  EXPECT_EQ(outcome.stats.gpu_bytes, 2 * plain.content.size());
  EXPECT_EQ(outcome.fallback, "Deflate64 compression is decoded on the CPU");
}

TEST(Handover, gpu_StillChecksTheBytesOfBoth) {
  GUNRAR_NEED_GPU()
  Sample sample = solid_run(1, 300);
  sample.streams[0].members[0].crc32 ^= 1;
  const Outcome outcome = extract_with_start_at(1, sample.archive(), Sink::kHostBuffers);
  EXPECT_EQ(outcome.status, GUNRAR_CHECKSUM);
  EXPECT_NE(outcome.stats.gpu_bytes, 0U);
}

TEST(Handover, gpu_ThatFailsAfterwardsGivesTheJobBack) {
  GUNRAR_NEED_GPU()
  const Sample sample = random_sample(6, 3);
  ContextConfig config = cold_config();
  config.gpu.on_checkpoint = [slabs = 0](gpu::Checkpoint place) mutable {
    return place == gpu::Checkpoint::kFinish && ++slabs == 3
               ? Status(GUNRAR_DEVICE_FAILURE, "injected")
               : Status();
  };
  const std::string gzip = many_frames();
  for (const auto& [file, contents] :
       {std::pair{sample.archive(), sample.contents}, {gzip, {gunzip_by_zlib(gzip).content}}}) {
    const Outcome outcome = extract_with_start_at(1, file, Sink::kCallback, config);
    EXPECT_TRUE(holds(outcome, contents));
    EXPECT_EQ(outcome.fallback, "injected");
  }
}

TEST(Handover, gpu_StartsOnlyForWorkThatRepaysIt) {
  GUNRAR_NEED_GPU()
  const std::string archive = random_sample(6, 3).archive();
  const auto context = make_context(cold_config());
  EXPECT_EQ(extract(*context, archive).stats.gpu_bytes, 0U);
  EXPECT_FALSE(context->context->gpu().started());
  EXPECT_EQ(extract(*context, archive, Sink::kCallback, with_followers()).status, GUNRAR_OK);
  EXPECT_TRUE(eventually([&] { return context->context->gpu().started(); }));
}

TEST(Handover, gpu_IsNotGivenSmallMembersThatHaveAKeyEach) {
  GUNRAR_NEED_GPU()
  ContextConfig config = cold_config();
  config.threads = 4;
  const auto context = make_context(config);
  ASSERT_TRUE(context->context->gpu().start().ok());
  const std::vector streams(400, deflate_by_zlib(wordy_text(2000)));
  for (const int aes_strength : {3, 0}) {
    const std::string zip = zip_of(streams, "secret", aes_strength);
    const Outcome outcome =
        Extraction(*context, *open_in_memory(zip, "secret"), Sink::kNothing).wait();
    EXPECT_EQ(outcome.status, GUNRAR_OK);
    EXPECT_EQ(outcome.stats.gpu_bytes == 0, aes_strength != 0);
  }
}

TEST(Handover, gpu_ThatIsSlowToStartHoldsUpNoJobAndOneThatFailsIsNamed) {
  GUNRAR_NEED_GPU()
  const Sample sample = random_sample(6, 3);
  Gate gate;
  ContextConfig config = cold_config();
  config.gpu.on_checkpoint = [&](gpu::Checkpoint /*start*/) {
    gate.pass();
    return Status(GUNRAR_DEVICE_FAILURE, "injected");
  };
  const auto context = make_context(config);
  const auto run = [&] {
    const Outcome outcome =
        extract(*context, sample.archive(), Sink::kHostBuffers, with_followers());
    EXPECT_TRUE(holds(outcome, sample.contents));
    return outcome.fallback;
  };
  EXPECT_EQ(run(), "");
  gate.open();
  EXPECT_TRUE(eventually([&] { return run() == "injected"; }));
}

}  // namespace
}  // namespace gunrar::test
