// Jobs that begin on the CPU and go on on the GPU, once that has started.
#include "harness/harness.hpp"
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
  config.gpu_costs.start_ns = UINT64_MAX;
  config.on_step_before_gpu = [&](uint64_t bytes) {
    if (bytes >= moment) {
      EXPECT_TRUE(context->context->gpu().start().ok());
    }
  };
  context = make_context(config);
  return extract(*context, archive, sink, with_followers());
}

void expect_exact_at_every_moment(const std::string& archive,
                                  const std::vector<ByteVector>& contents) {
  const std::vector sinks{Sink::kCallback, Sink::kHostBuffers, Sink::kPinnedPacked,
                          Sink::kDirectory};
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
  const Outcome outcome = extract_with_start_at(1, sample.archive(), Sink::kCallback, config);
  EXPECT_TRUE(holds(outcome, sample.contents));
  EXPECT_EQ(outcome.fallback, "injected");
}

TEST(Handover, gpu_StartsOnlyOnceTheMeasuredWorkRepaysIt) {
  GUNRAR_NEED_GPU()
  const std::string archive = random_sample(6, 3).archive();
  ContextConfig config = cold_config();
  config.gpu_costs.window_ns = 0;
  config.gpu_costs.start_ns = 1000 * kSecond;
  const auto context = make_context(config);
  EXPECT_EQ(extract(*context, archive).stats.gpu_bytes, 0U);
  EXPECT_FALSE(context->context->gpu().started());
  EXPECT_EQ(extract(*context, archive, Sink::kCallback, with_followers()).status, GUNRAR_OK);
  EXPECT_TRUE(eventually([&] { return context->context->gpu().started(); }));
}

TEST(Handover, gpu_StartsWithoutMeasuringIfThePredictionLeavesNoDoubt) {
  GUNRAR_NEED_GPU()
  const Sample sample = random_sample(6, 3);
  ContextConfig config = cold_config();
  config.gpu_costs = {
      .window_ns = UINT64_MAX, .least_paused_bytes = 0, .longest_pause_ns = UINT64_MAX};
  const auto context = make_context(config);
  const auto run = [&](Sink sink, const gunrar_job_options& options) {
    const Outcome outcome = extract(*context, sample.archive(), sink, options);
    EXPECT_TRUE(holds(outcome, sample.contents));
    return outcome.stats;
  };
  EXPECT_EQ(run(Sink::kHostBuffers, GUNRAR_INIT(gunrar_job_options)).gpu_bytes, 0U);
  EXPECT_EQ(run(Sink::kCallback, with_followers()).gpu_bytes, 0U);
  EXPECT_EQ(run(Sink::kDirectory, with_followers()).gpu_bytes, 0U);
  EXPECT_FALSE(context->context->gpu().started());
  EXPECT_EQ(run(Sink::kHostBuffers, with_followers()).cpu_bytes, 0U);
}

// A job that has asked for the GPU, whose start is held at a gate.
class PausedJob : public testing::Test {
 protected:
  void SetUp() override { GUNRAR_NEED_GPU() }

  void TearDown() override { gate.open(); }

  void submit(uint64_t longest_pause_ns, const Status& start = {}) {
    ContextConfig config = cold_config();
    config.threads = 2;
    config.gpu_costs = {
        .window_ns = 0, .least_paused_bytes = kLongJobBytes, .longest_pause_ns = longest_pause_ns};
    config.gpu.on_checkpoint = [this, start](gpu::Checkpoint place) {
      if (place != gpu::Checkpoint::kStart) {
        return Status();
      }
      gate.pass();
      return start;
    };
    context = make_context(config);
    extraction.emplace(*context, *open_in_memory(archive), Sink::kHostBuffers, with_followers());
  }

  void expect_that_it_waits() {
    EXPECT_EQ(gunrar_job_wait(extraction->job(), 100), GUNRAR_PENDING);
  }

  static constexpr double kLongJobBytes = 20'000;
  const Sample sample = random_sample(6, 6);
  const std::string archive = sample.archive();
  Gate gate;
  std::unique_ptr<gunrar_context> context;
  std::optional<Extraction> extraction;
};

TEST_F(PausedJob, gpu_GoesOnOnceTheGpuHasStarted) {
  submit(UINT64_MAX);
  expect_that_it_waits();
  gate.open();
  const Outcome outcome = extraction->wait();
  EXPECT_TRUE(holds(outcome, sample.contents));
  EXPECT_NE(outcome.stats.gpu_bytes, 0U);
}

TEST_F(PausedJob, gpu_GoesOnIfTheStartFails) {
  submit(UINT64_MAX, {GUNRAR_DEVICE_FAILURE, "injected"});
  expect_that_it_waits();
  gate.open();
  EXPECT_TRUE(holds(extraction->wait(), sample.contents));
}

TEST_F(PausedJob, gpu_GoesOnIfTheStartTakesTooLong) {
  submit(10 * kMillisecond);
  EXPECT_TRUE(holds(extraction->wait(), sample.contents));
}

TEST_F(PausedJob, gpu_HoldsUpNoShortJob) {
  submit(UINT64_MAX);
  expect_that_it_waits();
  const Sample small = solid_run(1, 3);
  EXPECT_TRUE(holds(extract(*context, small.archive(), Sink::kHostBuffers), small.contents));
  expect_that_it_waits();
}

TEST_F(PausedJob, gpu_CanBeCancelled) {
  submit(UINT64_MAX);
  expect_that_it_waits();
  gunrar_job_cancel(extraction->job());
  EXPECT_EQ(extraction->wait().status, GUNRAR_CANCELLED);
}

// Says in which window, counted from 1, the pace first asks for the GPU; 0 for never.
int window_of_start(double cpu_seconds, double decoding_share,
                    const std::vector<double>& first_slowdowns = {}, double host_slowness = 1) {
  constexpr uint64_t kWindowNs = 11 * kMillisecond;
  constexpr double kWindowBytes = 1e6;
  const double windows = cpu_seconds * kSecond / kWindowNs;
  const double window_fast_ns = kWindowNs / host_slowness;
  CpuPace pace({});
  pace.begin_job({windows * kWindowBytes, 1, windows * window_fast_ns}, {}, kSecond);
  for (int window = 1; window < windows; ++window) {
    const double slowdown = window <= std::ssize(first_slowdowns) ? first_slowdowns[window - 1] : 1;
    if (pace.report({.amount = {kWindowBytes / slowdown, 0, window_fast_ns / slowdown},
                     .decoding_ns = kWindowNs,
                     .other_ns = (1 - decoding_share) * kWindowNs},
                    kSecond + window * kWindowNs)) {
      return window;
    }
  }
  return 0;
}

TEST(CpuPace, AsksForTheGpuWhenTheRestOutlastsItsStartAndStop) {
  EXPECT_EQ(window_of_start(0.3, 1), 0);
  EXPECT_EQ(window_of_start(0.5, 1), 4);
  EXPECT_EQ(window_of_start(5, 1), 1);
}

TEST(CpuPace, ExpectsASlowHostToStartCudaSlowly) {
  EXPECT_EQ(window_of_start(0.5, 1, {}, 2.5), 0);
  EXPECT_NE(window_of_start(0.8, 1, {}, 2.5), 0);
}

TEST(CpuPace, IsNotMisledByASlowStart) {
  EXPECT_EQ(window_of_start(0.2, 1, {5}), 0);
  EXPECT_EQ(window_of_start(0.3, 1, {4, 1.7, 1.4}), 0);
}

TEST(CpuPace, IsNotMisledByTinyMembersAtTheStart) {
  CpuPace pace({});
  pace.begin_job({4e8, 30'000, 4e9}, {}, 0);
  for (uint64_t window = 1; window < 5; ++window) {
    EXPECT_FALSE(
        pace.report({.amount = {1e6, 2000}, .decoding_ns = 11e6}, window * 11 * kMillisecond));
  }
}

TEST(CpuPace, CountsOnlyWhatTheGpuWouldSpare) {
  EXPECT_EQ(window_of_start(1, 0.1), 0);
  EXPECT_EQ(window_of_start(2, 0.1), 4);
}

TEST(CpuPace, TellsDecodingFromWriting) {
  for (const double writing_ns : {1e6, 8e6}) {
    CpuPace pace({});
    pace.begin_job({1e11, 1, 1e12}, {}, 0);
    EXPECT_TRUE(pace.report({{1e6, 0}, 11e6, writing_ns}, 11 * kMillisecond));
    EXPECT_EQ(pace.is_mostly_decoding(), writing_ns == 1e6);
  }
}

TEST(CpuPace, DoesNotCountTheTimeBetweenJobs) {
  CpuPace pace({});
  for (uint64_t job = 0; job < 100; ++job) {
    pace.begin_job({1e6, 1, 1e6}, {1e8, 100, 1e8}, job * kSecond);
    EXPECT_FALSE(
        pace.report({.amount = {1e6, 1}, .decoding_ns = 1e6}, job * kSecond + kMillisecond));
    pace.end_job({}, job * kSecond + kMillisecond);
  }
}

}  // namespace
}  // namespace gunrar::test
