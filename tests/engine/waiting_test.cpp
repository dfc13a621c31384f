// Every wait behind other jobs ends, and none counts against a job's timeout.
#include <deque>

#include "harness/specimens.hpp"

namespace gunrar::test {
namespace {

// It has room for the window of one stream of `large_sample()`, and not for two.
ContextConfig tight_config() {
  ContextConfig config = cpu_config(2);
  config.max_memory = 10 * kMiB;
  config.idle_ns = 20 * kMillisecond;
  return config;
}

Sample large_sample() {
  return solid_run(2, 3500);
}

gunrar_job_options to_events() {
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_EVENTS;
  return options;
}

bool has_begun(const Extraction& extraction) {
  gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
  gunrar_job_get_stats(extraction.job(), &stats);
  return stats.bytes_done != 0;
}

TEST(PausedJobs, GiveTheirWindowsToThoseThatWait) {
  const Sample sample = large_sample();
  const std::string bytes = sample.archive();
  const auto context = make_context(tight_config());
  std::deque<Extraction> jobs;
  while (jobs.size() < 3) {
    jobs.emplace_back(*context, *open_in_memory(bytes), Sink::kNothing, to_events());
    ASSERT_TRUE(eventually([&] { return has_begun(jobs.back()); }));
  }
  for (const Extraction& job : jobs) {
    EXPECT_TRUE(holds(take_events(*job.job()), sample.contents));
  }
}

TEST(PausedJobs, DoSoAlsoWhileTheirCallbackBlocks) {
  const Sample sample = large_sample();
  const std::string bytes = sample.archive();
  const auto context = make_context(tight_config());
  Gate gate;
  Extraction blocked(*context, *open_in_memory(bytes), Sink::kCallback,
                     GUNRAR_INIT(gunrar_job_options), &gate);
  EXPECT_TRUE(gate.await_arrivals(1));
  EXPECT_TRUE(holds(extract(*context, bytes), sample.contents));
  gate.open();
  EXPECT_TRUE(holds(blocked.wait(), sample.contents));
}

TEST(PausedJobs, ThatCannotStartAgainMakeThoseThatWaitFail) {
  const Sample sample = large_sample();
  Pipe pipe{solid_archive_of(sample)};
  ContextConfig config = tight_config();
  config.max_memory = 13 * kMiB;
  config.stall_ns = 50 * kMillisecond;
  const auto context = make_context(config);
  const Extraction paused(*context, *pipe.open(), Sink::kNothing, to_events());
  ASSERT_TRUE(eventually([&] { return has_begun(paused); }));

  const Outcome refused = extract(*context, pipe.bytes);
  EXPECT_EQ(refused.status, GUNRAR_LIMIT_EXCEEDED);
  EXPECT_TRUE(refused.members.at(0).message.ends_with("has stalled"));
  TestReader reader(*context, *open_in_memory(pipe.bytes), 0);
  reader.read(1);
  EXPECT_EQ(reader.status, GUNRAR_LIMIT_EXCEEDED);

  EXPECT_TRUE(holds(take_events(*paused.job()), sample.contents));
  reader.status = GUNRAR_OK;
  EXPECT_TRUE(reader.read_rest() == sample.contents[0]);
}

TEST(PausedJobs, gpu_ThatHoldTheDictionariesSendOthersToTheCpuOrMakeThemFail) {
  GUNRAR_NEED_GPU()
  Sample sample = solid_run(1, 3000);
  sample.streams[0].dictionary_log2 = 18;
  const std::string bytes = sample.archive();
  for (const gunrar_backend backend : {GUNRAR_BACKEND_AUTO, GUNRAR_BACKEND_GPU}) {
    ContextConfig config = config_of({"", backend, false});
    config.prefer_gpu = true;
    config.output_queue_bytes = 64 * kKiB;
    config.gpu.dictionary_bytes = 400 * kKiB;
    config.stall_ns = 50 * kMillisecond;
    const auto context = make_context(config);
    const Extraction paused(*context, *open_in_memory(bytes), Sink::kNothing, to_events());
    ASSERT_TRUE(eventually([&] { return has_begun(paused); }));
    const Outcome outcome = extract(*context, bytes);
    const std::string cause = "the device's budget for dictionaries is held by paused jobs";
    if (backend == GUNRAR_BACKEND_AUTO) {
      EXPECT_TRUE(holds(outcome, sample.contents));
      EXPECT_EQ(outcome.fallback, cause);
    } else {
      EXPECT_EQ(outcome.members.at(0).message, cause);
    }
    EXPECT_TRUE(holds(take_events(*paused.job()), sample.contents));
  }
}

TEST(Timeouts, DoNotRunWhileAJobWaitsForMemory) {
  const std::string bytes = large_sample().archive();
  ContextConfig config = tight_config();
  config.idle_ns = 1000 * kSecond;
  const auto context = make_context(config);
  const Extraction holder(*context, *open_in_memory(bytes), Sink::kNothing, to_events());
  ASSERT_TRUE(eventually([&] { return has_begun(holder); }));
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.timeout_ms = 150;
  const Extraction waiting(*context, *open_in_memory(bytes), Sink::kNothing, options);
  EXPECT_EQ(gunrar_job_wait(waiting.job(), 2 * options.timeout_ms), GUNRAR_PENDING);
  gunrar_job_cancel(holder.job());
}

TEST(Timeouts, RunOnlyOnceAJobHasAThread) {
  const std::string bytes = endless_archive();
  const auto context = make_context(cpu_config(1));
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.priority = 1;
  const Extraction urgent(*context, *open_in_memory(bytes), Sink::kNothing, options);
  ASSERT_TRUE(eventually([&] { return has_begun(urgent); }));
  options.priority = 0;
  options.timeout_ms = 150;
  const Extraction waiting(*context, *open_in_memory(bytes), Sink::kNothing, options);
  EXPECT_EQ(gunrar_job_wait(waiting.job(), 2 * options.timeout_ms), GUNRAR_PENDING);
  gunrar_job_cancel(urgent.job());
  EXPECT_EQ(gunrar_job_wait(waiting.job(), kPatienceMs), GUNRAR_TIMED_OUT);
}

TEST(Timeouts, RunWhileAJobWaitsForItsCaller) {
  const std::string bytes = large_sample().archive();
  const auto context = make_context(tight_config());
  gunrar_job_options options = to_events();
  options.timeout_ms = 30;
  const Extraction paused(*context, *open_in_memory(bytes), Sink::kNothing, options);
  EXPECT_EQ(gunrar_job_wait(paused.job(), kPatienceMs), GUNRAR_TIMED_OUT);
}

}  // namespace
}  // namespace gunrar::test
