// What a context takes of the host: memory and descriptors, and what it leaves to a forked child.
#include <sys/resource.h>
#include <unistd.h>

#include <deque>

#include "base/bisect.hpp"
#include "harness/harness.hpp"
#include "support/child_process.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

std::unique_ptr<gunrar_context> cpu_context(uint64_t max_memory, unsigned threads = 4) {
  ContextConfig config = config_of({"", GUNRAR_BACKEND_CPU, false});
  config.max_memory = max_memory;
  config.threads = threads;
  config.idle_ns = 20 * kMillisecond;
  return make_context(config);
}

size_t open_descriptor_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST(MemoryLimit, FewerStreamsRunAtOnceAndOnlyOneThatCannotFitAloneIsRefused) {
  const Sample large = solid_run(1, 7000);
  const std::string archive = archive_of(std::vector(6, large.streams[0]));
  const auto tight = cpu_context(kMinMemory);
  // Windows and queue stay within the budget while the first member's reader stalls.
  Gate gate;
  Extraction stalled(*tight, *open_in_memory(archive), Sink::kCallback,
                     GUNRAR_INIT(gunrar_job_options), &gate);
  EXPECT_TRUE(gate.await_arrivals(1));
  gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
  gunrar_job_get_stats(stalled.job(), &stats);
  EXPECT_LT(stats.bytes_done, large.contents[0].size());
  EXPECT_LT(tight->context->budget().free_bytes(), large.contents[0].size());
  gate.open();
  EXPECT_TRUE(holds(stalled.wait(), std::vector(6, large.contents[0])));

  Sample mixed = solid_run(1, 20'000);
  mixed.streams[0].dictionary_log2 = 25;
  mixed.streams.push_back(large.streams[0]);
  const std::string bytes = mixed.archive();
  Extraction refused(*tight, *open_in_memory(bytes), Sink::kNothing);
  const Outcome outcome = refused.wait();
  EXPECT_EQ(outcome.members[1].status, GUNRAR_OK);
  gunrar_result result = GUNRAR_INIT(gunrar_result);
  ASSERT_EQ(gunrar_job_get_result(refused.job(), 0, &result), GUNRAR_OK);
  EXPECT_STREQ(result.error->message,
               "the dictionary needs 20 MiB, which is over the memory limit of 16 MiB");
}

// Each asks for a model of 1 MiB, after it has started with a reservation for its window.
TEST(MemoryLimit, PpmdStreamsStartAgainRatherThanWaitForEachOther) {
  const ByteVector fixture = read_file("testdata/legacy/ppmd-order-2.members");
  constexpr size_t kHeadBytes = 13;
  const TestMember member{.name = "m",
                          .data = {fixture.begin() + kHeadBytes, fixture.end()},
                          .size = load_le<uint32_t>(&fixture[1]),
                          .crc = load_le<uint32_t>(&fixture[5]),
                          .compression = 29 * 256 + 3};
  std::string archive = rar4::start();
  for (int count = 0; count < 12; ++count) {
    archive += rar4::member(member);
  }
  archive += rar4::end();
  const Outcome alone = extract(*cpu_context(kGiB), archive, Sink::kCallback);
  ASSERT_EQ(alone.status, GUNRAR_OK);
  const std::string one = rar4::start() + rar4::member(member) + rar4::end();
  const auto least_mebibytes = first_where_not<uint64_t>(1, 64, [&](uint64_t mebibytes) {
    return extract(*cpu_context(mebibytes * kMiB), one).status != GUNRAR_OK;
  });
  const uint64_t window_bytes = (least_mebibytes - 1) * kMiB;
  // Two windows fit, but not with a model.
  const auto tight = cpu_context(2 * window_bytes + kMiB / 2);
  for (const Sink sink : {Sink::kCallback, Sink::kHostBuffers}) {
    EXPECT_TRUE(holds(extract(*tight, archive, sink), std::vector(12, alone.members[0].bytes)));
  }
  EXPECT_EQ(extract(*cpu_context(window_bytes), archive).status, GUNRAR_LIMIT_EXCEEDED);
}

TEST(MemoryLimit, AnIdleContextGivesEverythingBack) {
  const auto context = cpu_context(kGiB);
  ASSERT_EQ(extract(*context, solid_run(2, 3000).archive(), Sink::kCallback).status, GUNRAR_OK);
  EXPECT_TRUE(eventually([&] { return context->context->budget().free_bytes() == kGiB; }));
}

TEST(Descriptors, QueuedJobsHoldNoneAndArchivesNeverTakeThemAll) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "a.rar";
  const Sample sample = solid_run(1, 3000);
  write_file(path, bytes_of(sample.archive()));
  // The one window that the budget has room for goes to a reader that stalls.
  const auto context = cpu_context(7 * kMiB, 2);
  Gate gate;
  const std::string bytes = sample.archive();
  Extraction stalled(*context, *open_in_memory(bytes), Sink::kCallback,
                     GUNRAR_INIT(gunrar_job_options), &gate);
  ASSERT_TRUE(gate.await_arrivals(1));

  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit low{open_descriptor_count() + 40, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.path = path.c_str();
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_DIRECTORY;
  options.directory = folder.path().c_str();
  // This makes planning look at the folder.
  options.overwrite = GUNRAR_OVERWRITE_SKIP;
  std::deque<Extraction> queued;
  for (gunrar_archive* archive = nullptr;
       queued.size() < 100 && gunrar_archive_open(&source, 1, nullptr, &archive) == GUNRAR_OK;) {
    queued.emplace_back(*context, *archive, Sink::kNothing, options);
    gunrar_archive_close(archive);
  }
  gate.open();
  EXPECT_EQ(queued.size(), 100U);
  for (Extraction& job : queued) {
    EXPECT_EQ(job.wait().status, GUNRAR_OK);
  }
  setrlimit(RLIMIT_NOFILE, &usual);
}

class Fork : public BackendTest {
 protected:
  void SetUp() override {
    if (is_thread_sanitized()) {
      GTEST_SKIP() << "ThreadSanitizer does not let the child of a threaded process start threads";
    }
    BackendTest::SetUp();
  }
};
GUNRAR_TEST_ON(Fork, full_size_rigs());

TEST_P(Fork, TheChildUsesTheContextAndTheArchiveWhileTheParentsJobIsInsideACallback) {
  ContextConfig config = config_of(GetParam());
  config.backend = on_gpu() ? GUNRAR_BACKEND_AUTO : GUNRAR_BACKEND_CPU;
  config.prefer_gpu = on_gpu();
  auto inherited = make_context(config);
  const Sample sample = random_sample(30, 2, {.empty_members = false});
  Gate gate;
  Server server({sample.archive()});
  std::atomic<pid_t> stalling = 0;
  server.before_read = [&](uint32_t, uint64_t, size_t) {
    if (getpid() == stalling) {
      gate.pass();
    }
    return true;
  };
  const ArchiveHandle archive = server.open();
  ASSERT_TRUE(holds(Extraction(*inherited, *archive, Sink::kCallback).wait(), sample.contents));
  stalling = getpid();
  Extraction unfinished(*inherited, *archive, Sink::kHostBuffers);
  ASSERT_TRUE(gate.await_arrivals(1));

  EXPECT_TRUE(succeeds_in_child([&] {
    const Outcome outcome = Extraction(*inherited, *archive, Sink::kCallback).wait();
    gunrar_job_cancel(unfinished.job());
    const bool is_cancelled =
        gunrar_job_wait(unfinished.job(), GUNRAR_UNLIMITED) == GUNRAR_CANCELLED;
    inherited.reset();
    return holds(outcome, sample.contents) && outcome.stats.gpu_bytes == 0 && is_cancelled;
  }));
  gate.open();
  EXPECT_TRUE(holds(unfinished.wait(), sample.contents));
}

TEST_P(Fork, AForcedGpuSaysThatItCannotFollow) {
  const std::string bytes = solid_run(1, 1).archive();
  gunrar_context& inherited = context();
  EXPECT_TRUE(succeeds_in_child([&] {
    const auto blames_fork = [] {
      return std::string(gunrar_last_error()->message).find("fork") != std::string::npos;
    };
    const gunrar_status status =
        gunrar_submit(&inherited, open_in_memory(bytes).get(), nullptr, nullptr);
    if (!on_gpu()) {
      return status == GUNRAR_OK;
    }
    gunrar_device_info info = GUNRAR_INIT(gunrar_device_info);
    return status == GUNRAR_DEVICE_FAILURE && blames_fork() &&
           gunrar_get_device_info(0, &info) == GUNRAR_DEVICE_FAILURE && blames_fork();
  }));
}

}  // namespace
}  // namespace gunrar::test
