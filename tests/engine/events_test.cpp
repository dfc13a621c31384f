#include <filesystem>
#include <fstream>

#include "harness/specimens.hpp"

namespace gunrar::test {
namespace {

using JobHandle = std::unique_ptr<gunrar_job, decltype(&gunrar_job_release)>;

JobHandle submit(gunrar_context& context, gunrar_archive& archive, gunrar_destination destination,
                 gunrar_job_options options = GUNRAR_INIT(gunrar_job_options)) {
  options.destination = destination;
  gunrar_job* job = nullptr;
  EXPECT_EQ(gunrar_submit(&context, &archive, &options, &job), GUNRAR_OK);
  return {job, gunrar_job_release};
}

class Events : public BackendTest {};
GUNRAR_TEST_ON(Events, full_size_rigs());

TEST_P(Events, GiveEachMembersStartDataAndEndInOrder) {
  for (const Specimen& specimen : specimens()) {
    if (!on_gpu() || specimen.suits_gpu) {
      const ArchiveHandle archive = open_in_memory(specimen.bytes, specimen.password);
      const JobHandle job = submit(context(), *archive, GUNRAR_TO_EVENTS);
      EXPECT_TRUE(holds(take_events(*job), contents_of(*archive))) << specimen.name;
    }
  }
}

TEST(EventLoop, APausedJobHoldsLittleAndNoThreadAndGoesOnAfterwards) {
  const Sample sample = solid_run(8, 2000);
  const std::string bytes = sample.archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  const auto context = make_context(cpu_config(1));
  const JobHandle paused = submit(*context, *archive, GUNRAR_TO_EVENTS);
  ASSERT_TRUE(eventually([&] { return stats_of(*context).cpu_bytes > kMiB; }));
  const Sample other = random_sample(1, 1);
  EXPECT_TRUE(holds(extract(*context, other.archive()), other.contents));
  EXPECT_LT(stats_of(*context).cpu_bytes, 8 * kMiB);
  EXPECT_EQ(stats_of(*context).jobs_running, 1U);
  EXPECT_TRUE(holds(take_events(*paused), sample.contents));
}

TEST(EventLoop, APausedJobEndsWhenItIsCancelledOrReleased) {
  const std::string bytes = endless_archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  const auto context = make_context(cpu_config());
  const JobHandle cancelled = submit(*context, *archive, GUNRAR_TO_EVENTS);
  ASSERT_TRUE(eventually([&] { return stats_of(*context).cpu_bytes > kMiB; }));
  gunrar_job_cancel(cancelled.get());
  EXPECT_EQ(gunrar_job_wait(cancelled.get(), kPatienceMs), GUNRAR_CANCELLED);
  const Outcome outcome = take_events(*cancelled);
  EXPECT_EQ(outcome.members.at(0).status, GUNRAR_CANCELLED);

  submit(*context, *archive, GUNRAR_TO_EVENTS).reset();
  EXPECT_TRUE(eventually([&] { return stats_of(*context).jobs_finished == 2; }));
}

TEST(EventLoop, TheDescriptorOfAnyJobIsReadableExactlyWhenWaitingWouldNotBlock) {
  const std::string bytes = random_sample(1, 1, {.symbols = 40}).archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  const auto context = make_context(cpu_config());
  Gate gate;
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.user = &gate;
  options.on_done = [](void* user, gunrar_job*, gunrar_status) {
    static_cast<Gate*>(user)->pass();
  };
  const JobHandle held = submit(*context, *archive, GUNRAR_TO_NOTHING, options);
  EXPECT_TRUE(gate.await_arrivals(1));
  EXPECT_FALSE(is_readable(*held, 0));
  gate.open();
  EXPECT_TRUE(is_readable(*held, kPatienceMs));

  for (size_t count = 0; count < scaled(1000, 100); ++count) {
    const JobHandle job = submit(*context, *archive, GUNRAR_TO_NOTHING, options);
    ASSERT_TRUE(is_readable(*job, kPatienceMs));
    ASSERT_EQ(gunrar_job_wait(job.get(), 0), GUNRAR_OK);
  }
}

TEST(EventLoop, ASubmitThatMustNotBlockLeavesPlanningToAWorker) {
  const Sample sample = random_sample(2, 3);
  const std::string bytes = sample.archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  const auto context = make_context(cpu_config());
  for (const bool is_cancelled : {false, true}) {
    Gate gate;
    gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
    options.flags = GUNRAR_JOB_NO_BLOCK;
    options.user = &gate;
    options.on_select = [](void* user, const gunrar_entry*, const char**) {
      static_cast<Gate*>(user)->pass();
      return 0;
    };
    const JobHandle job = submit(*context, *archive, GUNRAR_TO_EVENTS, options);
    EXPECT_TRUE(gate.await_arrivals(1));
    EXPECT_EQ(stats_of(*context).jobs_queued, 1U);
    if (is_cancelled) {
      gunrar_job_cancel(job.get());
    }
    gate.open();
    const Outcome outcome = take_events(*job);
    EXPECT_EQ(outcome.members.size(), sample.contents.size());
    EXPECT_EQ(outcome.status, is_cancelled ? GUNRAR_CANCELLED : GUNRAR_OK);
  }
}

TEST(ContextStats, CountJobsAndBytesAndThreadsHaveNames) {
  const Sample sample = solid_run(2, 10);
  std::vector<TestMember> members = members_of(sample.streams);
  members.push_back({.name = "stored", .data = "12345"});
  ContextConfig config = cpu_config();
  config.max_memory = 100 * kMiB;
  const auto context = make_context(config);
  EXPECT_EQ(extract(*context, archive_with(members)).status, GUNRAR_OK);
  const gunrar_context_stats stats = stats_of(*context);
  EXPECT_EQ(stats.jobs_finished, 1U);
  EXPECT_EQ(stats.jobs_queued + stats.jobs_running + stats.gpu_bytes + stats.fallbacks, 0U);
  EXPECT_EQ(stats.cpu_bytes, sample.contents[0].size() + sample.contents[1].size());
  EXPECT_EQ(stats.stored_bytes, 5U);
  EXPECT_EQ(stats.max_memory, 100 * kMiB);

  std::set<std::string> names;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    names.insert(name);
  }
  EXPECT_TRUE(names.contains("gunrar-worker"));
}

}  // namespace
}  // namespace gunrar::test
