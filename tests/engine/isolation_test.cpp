// One job holds up no other, and each ends when it is told to.
#include <deque>
#include <future>

#include "harness/harness.hpp"
#include "harness/random_job.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

constexpr size_t kStalledJobs = 5;

// Its context has fewer threads than there are stalled jobs.
class Isolation : public BackendTest {
 protected:
  static ContextConfig narrow_config(unsigned threads = 2) {
    ContextConfig config = config_of(GetParam());
    config.threads = threads;
    return config;
  }

  static void expect_that_another_job_runs(gunrar_context& context) {
    const Sample sample = random_sample(20, 2);
    const std::string bytes = sample.archive();
    Extraction other(context, *open_in_memory(bytes), Sink::kCallback);
    ASSERT_NE(gunrar_job_wait(other.job(), kPatienceMs), GUNRAR_PENDING);
    EXPECT_TRUE(holds(other.wait(), sample.contents));
  }

  static uint64_t bytes_done(gunrar_job* job) {
    gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
    gunrar_job_get_stats(job, &stats);
    return stats.bytes_done;
  }

  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  Gate gate;
};
GUNRAR_TEST_ON(Isolation, full_size_rigs());

// Their members are far larger than their queues, and of one block, so that the GPU has to stop and
// resume in the middle of it.
TEST_P(Isolation, StalledReadersHoldLittleAndDelayNoOtherJob) {
  ContextConfig config = narrow_config();
  config.output_queue_bytes = 512 * kKiB;
  const auto narrow = make_context(config);
  const Sample sample = solid_run(1, on_gpu() ? 2000 : 7000);
  const std::string bytes = sample.archive();
  std::deque<Extraction> stalled;
  const size_t count = scaled(kStalledJobs, 3);
  for (size_t index = 0; index < count; ++index) {
    stalled.emplace_back(*narrow, *open_in_memory(bytes), Sink::kCallback, options, &gate);
  }
  EXPECT_TRUE(gate.await_arrivals(count));
  expect_that_another_job_runs(*narrow);
  for (Extraction& job : stalled) {
    EXPECT_LT(bytes_done(job.job()), sample.contents[0].size());
  }
  gate.open();
  for (Extraction& job : stalled) {
    EXPECT_TRUE(holds(job.wait(), sample.contents));
  }
}

TEST_P(Isolation, BlockedCallbacksOfEveryKindDelayNoOtherJob) {
  const auto narrow = make_context(narrow_config());
  const Sample sample = random_sample(21, 2, {.symbols = 400, .empty_members = false});
  const ByteVector locked = read_file("testdata/rar5/encrypted.rar");
  std::deque<Server> servers;
  std::deque<Extraction> stalled;
  for (size_t index = 0; index < kStalledJobs; ++index) {
    Server& reading = servers.emplace_back(std::vector{sample.archive()});
    reading.before_read = [&, submitter = std::this_thread::get_id()](uint32_t, uint64_t, size_t) {
      if (std::this_thread::get_id() != submitter) {
        gate.pass();
      }
      return true;
    };
    stalled.emplace_back(*narrow, *reading.open(), Sink::kHostBuffers);

    Server& arriving = servers.emplace_back(volumes_with(members_of(sample.streams), 500));
    arriving.before_volume = [&](uint32_t) {
      gate.pass();
      return true;
    };
    stalled.emplace_back(*narrow, *arriving.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND), Sink::kCallback);

    stalled.emplace_back(*narrow, *servers.emplace_back(std::vector{sample.archive()}).open(),
                         Sink::kCallback, options, &gate);
  }
  Server asking(std::vector{std::string(locked.begin(), locked.end())});
  asking.ask_password = [&] {
    gate.pass();
    return "secret";
  };
  Extraction waiting_for_password(*narrow, *asking.open(), Sink::kNothing);
  EXPECT_TRUE(gate.await_arrivals(stalled.size() + 1));
  expect_that_another_job_runs(*narrow);
  gate.open();
  for (Extraction& job : stalled) {
    EXPECT_TRUE(holds(job.wait(), sample.contents));
  }
  EXPECT_EQ(waiting_for_password.wait().status, GUNRAR_OK);
}

// Deriving this key would take days.
TEST_P(Isolation, AKeyDerivationDelaysNoOtherJobAndCanBeCancelled) {
  const auto narrow = make_context(narrow_config(1));
  const std::string bytes = archive_with({{.name = "m",
                                           .data = std::string(16, 'x'),
                                           .compression = 0x180,
                                           .extra = rar5::encryption_record(40)}});
  options.max_key_rounds = GUNRAR_UNLIMITED;
  Extraction endless(*narrow, *open_in_memory(bytes, "any"), Sink::kNothing, options);
  expect_that_another_job_runs(*narrow);
  EXPECT_EQ(gunrar_job_wait(endless.job(), 0), GUNRAR_PENDING);
  gunrar_job_cancel(endless.job());
  EXPECT_EQ(endless.wait().status, GUNRAR_CANCELLED);
}

TEST_P(Isolation, EndlessJobsTakeTurnsAndAHigherPriorityGoesFirst) {
  if (on_gpu() && gpu_is_emulated()) {
    GTEST_SKIP() << "one turn takes the emulator many seconds";
  }
  const auto narrow = make_context(narrow_config(1));
  const std::string bytes = endless_archive();
  std::deque<Extraction> endless;
  for (size_t index = 0; index < 3; ++index) {
    endless.emplace_back(*narrow, *open_in_memory(bytes), Sink::kNothing);
  }
  for (Extraction& job : endless) {
    EXPECT_TRUE(eventually([&] { return bytes_done(job.job()) != 0; }));
  }
  expect_that_another_job_runs(*narrow);

  options.priority = 1;
  Extraction urgent(*narrow, *open_in_memory(bytes), Sink::kNothing, options);
  options.priority = -1;
  Extraction humble(*narrow, *open_in_memory(bytes), Sink::kNothing, options);
  const uint64_t goal = on_gpu() ? 4 * kGiB : 64 * kMiB;
  EXPECT_TRUE(eventually([&] { return bytes_done(urgent.job()) > goal; }));
  EXPECT_LT(bytes_done(humble.job()), bytes_done(urgent.job()) / 2);
  // It ends although others go before it for ever.
  gunrar_job_cancel(humble.job());
  EXPECT_EQ(humble.wait().members.back().status, GUNRAR_CANCELLED);
  gunrar_job_cancel(urgent.job());
  for (Extraction& job : endless) {
    gunrar_job_cancel(job.job());
  }
}

TEST_P(Isolation, AJobThatRunsOutOfTimeSaysSo) {
  const std::string bytes = archive_with({{.name = "quick", .data = "stored"},
                                          {.name = "slow",
                                           .data = std::string(16, 'x'),
                                           .compression = 0x180,
                                           .extra = rar5::encryption_record(40)}});
  options.max_key_rounds = GUNRAR_UNLIMITED;
  options.timeout_ms = 30;
  const Outcome outcome =
      Extraction(context(), *open_in_memory(bytes, "any"), Sink::kNothing, options).wait();
  EXPECT_EQ(outcome.status, GUNRAR_TIMED_OUT);
  EXPECT_EQ(outcome.members.at(1).status, GUNRAR_TIMED_OUT);

  options.timeout_ms = kPatienceMs;
  const Sample sample = random_sample(22, 1);
  EXPECT_TRUE(
      holds(extract(context(), sample.archive(), Sink::kCallback, options), sample.contents));
}

TEST_P(Isolation, RandomJobsFromManyThreadsWithTinyQueuesAndBudgets) {
  ContextConfig config = config_of({"", GetParam().backend, true});
  // Room for one stream of unknown size, or for a few others.
  config.max_memory = 13 * kMiB;
  config.output_queue_bytes = 3000;
  config.max_jobs = 3;
  config.idle_ns = kMillisecond;
  // Room for the dictionaries of two of the long streams.
  config.gpu.dictionary_bytes = 9 * kMiB;
  const auto tight = make_context(config);
  constexpr uint32_t kThreads = 4;
  const char* asked = std::getenv("GUNRAR_RANDOM_JOBS");
  const size_t count = asked != nullptr ? std::stoul(asked)
                       : on_gpu()       ? scaled(3000, 60)
                                        : scaled(1500, 400);
  std::vector<std::jthread> threads;
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (uint32_t seed = thread; seed < count && !HasFailure(); seed += kThreads) {
        Choices choices(seed);
        EXPECT_EQ(run_random_job(*tight, choices), "") << "from seed " << seed;
      }
    });
  }
}

}  // namespace
}  // namespace gunrar::test
