// The life of jobs: queueing, cancelling, many threads, and a GPU that fails.
#include <malloc.h>

#include <atomic>
#include <fstream>
#include <future>
#include <thread>

#include "harness/harness.hpp"

namespace gunrar::test {
namespace {

class Jobs : public BackendTest {};
GUNRAR_TEST_ON(Jobs, full_size_rigs());

// A job that stays unfinished until it is let go.
class HeldJob {
 public:
  HeldJob(gunrar_context& context, gunrar_archive& archive) {
    gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
    options.user = this;
    options.on_member = [](void* user, const gunrar_result* /*result*/) {
      static_cast<HeldJob*>(user)->released_.wait();
    };
    EXPECT_EQ(gunrar_submit(&context, &archive, &options, &job), GUNRAR_OK);
  }
  gunrar_status let_go() {
    release_.set_value();
    const gunrar_status status = gunrar_job_wait(job, GUNRAR_UNLIMITED);
    gunrar_job_release(job);
    return status;
  }

  gunrar_job* job = nullptr;

 private:
  std::promise<void> release_;
  std::future<void> released_ = release_.get_future();
};

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * 4096;
}

TEST_P(Jobs, FullQueuePushesBack) {
  ContextConfig config = config_of(GetParam());
  config.max_jobs = 1;
  const auto small = make_context(config);
  const std::string bytes = random_sample(1, 1).archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  HeldJob held(*small, *archive);
  EXPECT_EQ(gunrar_job_wait(held.job, 0), GUNRAR_PENDING);

  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.flags = GUNRAR_JOB_NO_BLOCK;
  gunrar_job* refused = held.job;
  EXPECT_EQ(gunrar_submit(small.get(), archive.get(), &options, &refused), GUNRAR_QUEUE_FULL);
  EXPECT_EQ(refused, nullptr);

  std::atomic<bool> was_submitted = false;
  auto blocked = std::async(std::launch::async, [&] {
    Extraction extraction(*small, *archive, Sink::kNothing);
    was_submitted = true;
    return extraction.wait().status;
  });
  EXPECT_TRUE(eventually([&] { return small->context->submitter_count() == 1; }));
  EXPECT_EQ(blocked.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  EXPECT_FALSE(was_submitted);
  EXPECT_EQ(held.let_go(), GUNRAR_OK);
  EXPECT_EQ(blocked.get(), GUNRAR_OK);
}

TEST_P(Jobs, DestroyingTheContextWaitsForBlockedSubmitters) {
  ContextConfig config = config_of(GetParam());
  config.max_jobs = 1;
  gunrar_context* doomed = make_context(config).release();
  const std::string bytes = random_sample(1, 1).archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  HeldJob held(*doomed, *archive);
  std::vector<std::future<gunrar_status>> blocked(4);
  for (std::future<gunrar_status>& submit : blocked) {
    submit = std::async(std::launch::async, gunrar_submit, doomed, archive.get(), nullptr, nullptr);
  }
  ASSERT_TRUE(eventually([&] { return doomed->context->submitter_count() == blocked.size(); }));
  const std::jthread destroying(gunrar_context_destroy, doomed);
  for (std::future<gunrar_status>& submit : blocked) {
    EXPECT_EQ(submit.get(), GUNRAR_CANCELLED);
  }
  held.let_go();
}

// The feeding task is held inside read_at while the job is told to stop.
TEST_P(Jobs, AnEarlyStopWaitsForTheReadThatIsUnderWay) {
  const Sample sample = random_sample(10, 1, {.symbols = 30'000});
  const std::string bytes = sample.archive();
  const auto tiny = make_context(config_of({"", GetParam().backend, true}));
  Gate gate;
  Server server({bytes});
  server.before_read = [&, submitter = std::this_thread::get_id()](uint32_t, uint64_t offset,
                                                                   size_t size) {
    if (std::this_thread::get_id() != submitter && offset + size > bytes.size() / 2) {
      gate.pass();
    }
    return true;
  };
  Extraction extraction(*tiny, *server.open(), Sink::kCallback);
  ASSERT_TRUE(gate.await_arrivals(1));
  gunrar_job_cancel(extraction.job());
  EXPECT_EQ(gunrar_job_wait(extraction.job(), 20), GUNRAR_PENDING);
  gate.open();
  EXPECT_EQ(extraction.wait().status, GUNRAR_CANCELLED);
}

TEST_P(Jobs, OnDoneNeedsNoHandle) {
  const std::string bytes = random_sample(2, 1).archive();
  std::promise<uint64_t> done;
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.user = &done;
  options.on_done = [](void* user, gunrar_job* job, gunrar_status status) {
    gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
    gunrar_job_get_stats(job, &stats);
    std::promise<uint64_t>(std::move(*static_cast<std::promise<uint64_t>*>(user)))
        .set_value(status == GUNRAR_OK ? stats.members_done : 0);
  };
  std::future<uint64_t> members = done.get_future();
  ASSERT_EQ(gunrar_submit(&context(), open_in_memory(bytes).get(), &options, nullptr), GUNRAR_OK);
  EXPECT_EQ(members.get(), random_sample(2, 1).contents.size());
}

TEST_P(Jobs, CallbackCancelsAnEndlessJobAndTheNextSucceeds) {
  const std::string bytes = endless_archive();
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_CALLBACK;
  options.on_data = [](void*, uint64_t, const void*, size_t) { return 1; };
  const Outcome outcome = extract(context(), bytes, Sink::kNothing, options);
  EXPECT_EQ(outcome.status, GUNRAR_CANCELLED);
  EXPECT_EQ(outcome.members.back().status, GUNRAR_CANCELLED);
  const Sample sample = random_sample(3, 2);
  EXPECT_TRUE(holds(extract(context(), sample.archive()), sample.contents));
}

TEST_P(Jobs, DestroyingTheContextCancelsThem) {
  const std::string bytes = endless_archive();
  auto doomed = make_context(config_of(GetParam()));
  Extraction extraction(*doomed, *open_in_memory(bytes), Sink::kNothing);
  doomed.reset();
  EXPECT_EQ(extraction.wait().status, GUNRAR_CANCELLED);
}

TEST_P(Jobs, EightThreadsSubmitAndCancelOnOneArchive) {
  const Sample sample = random_sample(4, 3, {.symbols = 500});
  const std::string bytes = sample.archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  gunrar_context& shared = context();
  const std::vector<Sink> all = sinks();
  std::vector<std::jthread> threads;
  for (uint32_t seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (size_t round = 0; round < scaled(150, 12); ++round) {
        Extraction extraction(shared, *archive, all[random() % all.size()]);
        const bool cancels = random() % 2 == 0;
        if (cancels) {
          std::this_thread::sleep_for(std::chrono::microseconds(random() % 500));
          gunrar_job_cancel(extraction.job());
        }
        const Outcome outcome = extraction.wait();
        for (const Extracted& member : outcome.members) {
          EXPECT_TRUE(member.status == GUNRAR_OK ? member.bytes == sample.contents[member.index]
                                                 : cancels && member.status == GUNRAR_CANCELLED);
        }
      }
    });
  }
}

TEST_P(Jobs, MemoryStaysFlatOverTenThousand) {
  if (mallinfo2().uordblks == 0) {
    GTEST_SKIP() << "a sanitizer has replaced the allocator that this measures";
  }
  // What is decoded does not matter here, and on the emulator each block costs much.
  Sample sample;
  sample.add({{{{{Symbol::literal(1), Symbol::match(9, 1)}}}}});
  const std::string bytes = sample.archive();
  const auto run = [&](size_t count) {
    for (size_t done = 0; done < count; done += 100) {
      std::deque<Extraction> batch;
      for (size_t i = 0; i < 100; ++i) {
        batch.emplace_back(context(), *open_in_memory(bytes),
                           i % 2 == 0 ? Sink::kHostPacked : Sink::kCallback);
      }
      for (Extraction& extraction : batch) {
        ASSERT_TRUE(holds(extraction.wait(), sample.contents));
      }
    }
  };
  run(scaled(2000, 200));
  const size_t heap_before = mallinfo2().uordblks;
  const size_t device_before = on_gpu() ? gpu_bytes_in_use() : 0;
  run(scaled(10'000, 1000));
  // Room for another worker's buffers, but not for 10,000 of even the smallest allocation.
  EXPECT_LE(mallinfo2().uordblks, heap_before + 300'000);
  EXPECT_LE(on_gpu() ? gpu_bytes_in_use() : 0, device_before + 2 * kMiB);
}

TEST_P(Jobs, LongStreamHoldsLittleMemoryBesideItsDictionary) {
  if (on_gpu() && scaled(0, 1) == 1) {
    GTEST_SKIP() << "too slow here; the CPU rig and the full-size run cover it";
  }
  struct Watch {
    uint64_t bytes_left = scaled(4 * kGiB, 768 * kMiB);
    size_t peak_bytes = 0;
  } watch;
  const std::string bytes = endless_archive();
  const ArchiveHandle archive = open_in_memory(bytes);
  gunrar_context& warm = context();
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_CALLBACK;
  options.user = &watch;
  options.on_data = [](void* user, uint64_t, const void*, size_t size) {
    auto& [bytes_left, peak_bytes] = *static_cast<Watch*>(user);
    peak_bytes = std::max(peak_bytes, resident_bytes());
    bytes_left -= std::min<uint64_t>(bytes_left, size);
    return bytes_left == 0 ? 1 : 0;
  };
  const size_t before = resident_bytes();
  gunrar_job* job = nullptr;
  ASSERT_EQ(gunrar_submit(&warm, archive.get(), &options, &job), GUNRAR_OK);
  gunrar_job_wait(job, GUNRAR_UNLIMITED);
  gunrar_job_release(job);
  EXPECT_EQ(watch.bytes_left, 0U);
  EXPECT_LE(watch.peak_bytes, before + 256 * kMiB);
}

TEST_P(Jobs, ClaimedDictionaryAndSizeCostNoMemory) {
  Sample sample;
  sample.add({{{{{Symbol::literal(1)}}}}, 32});
  ASSERT_EQ(extract(context(), sample.archive(), Sink::kNothing).status, GUNRAR_OK);
  sample.streams[0].members[0].size = uint64_t{1} << 50;
  const size_t before = resident_bytes() + (on_gpu() ? gpu_bytes_in_use() : 0);
  EXPECT_EQ(extract(context(), sample.archive(), Sink::kNothing).status, GUNRAR_CORRUPT);
  EXPECT_LE(resident_bytes() + (on_gpu() ? gpu_bytes_in_use() : 0), before + 8 * kMiB);
}

class GpuFailure : public ::testing::TestWithParam<gpu::Checkpoint> {
 protected:
  void SetUp() override{GUNRAR_NEED_GPU()}

  // The device fails when it reaches the checkpoint for the `countdown`-th time from now.
  std::unique_ptr<gunrar_context> make_failing_context(gunrar_backend backend) {
    ContextConfig config = config_of({"", backend, true});
    config.prefer_gpu = true;
    config.gpu.on_checkpoint = [this, place = GetParam()](gpu::Checkpoint reached) {
      upload_count += reached == gpu::Checkpoint::kUpload ? 1 : 0;
      return reached == place && --countdown == 0 ? Status(GUNRAR_DEVICE_FAILURE, "injected")
                                                  : Status();
    };
    return make_context(config);
  }

  std::atomic<int> countdown = 0, upload_count = 0;
};
INSTANTIATE_TEST_SUITE_P(gpu, GpuFailure,
                         ::testing::Values(gpu::Checkpoint::kStart, gpu::Checkpoint::kUpload,
                                           gpu::Checkpoint::kDecode, gpu::Checkpoint::kResolve,
                                           gpu::Checkpoint::kFinish, gpu::Checkpoint::kDownload));

TEST_P(GpuFailure, UnderAutoGivesTheSameResultAndSaysSo) {
  const Sample sample = random_sample(6, 3, {.symbols = scaled(6000, 3000)});
  const std::string archive = sample.archive();
  const std::vector sinks{Sink::kCallback, Sink::kHostBuffers, Sink::kDevicePacked,
                          Sink::kDirectory};
  const auto context = make_failing_context(GUNRAR_BACKEND_AUTO);
  const auto moments = static_cast<int>(GetParam() == gpu::Checkpoint::kStart ? 1 : scaled(8, 4));
  for (int moment = 1; moment <= moments; ++moment) {
    countdown = moment;
    const Outcome outcome = extract(*context, archive, sinks[moment % sinks.size()]);
    ASSERT_TRUE(holds(outcome, sample.contents)) << "at moment " << moment;
    EXPECT_EQ(outcome.fallback, "injected");
    EXPECT_EQ(outcome.stats.bytes_done, outcome.stats.bytes_total);
  }
  const Outcome recovered = extract(*context, archive);
  EXPECT_TRUE(holds(recovered, sample.contents));
  EXPECT_EQ(recovered.stats.cpu_bytes, 0U);
}

TEST_P(GpuFailure, HandsAStreamOverWithoutReadingItToItsEnd) {
  const Sample sample = random_sample(6, 1, {.symbols = 60'000});
  const auto context = make_failing_context(GUNRAR_BACKEND_AUTO);
  countdown = 1;
  ASSERT_TRUE(holds(extract(*context, sample.archive()), sample.contents));
  // The stream is some 90 waves long. The rest of it is not read, beyond the few waves and slabs
  // that can be in flight when the last stage fails.
  EXPECT_LE(upload_count, 24);
}

TEST_P(GpuFailure, UnderForcedGpuIsAnError) {
  const Sample sample = random_sample(6, 3);
  countdown = 1;
  if (GetParam() == gpu::Checkpoint::kStart) {
    EXPECT_THROW(make_failing_context(GUNRAR_BACKEND_GPU), std::runtime_error);
    return;
  }
  const auto context = make_failing_context(GUNRAR_BACKEND_GPU);
  const Outcome outcome = extract(*context, sample.archive());
  EXPECT_EQ(outcome.status, GUNRAR_DEVICE_FAILURE);
  EXPECT_EQ(outcome.stats.cpu_bytes, 0U);
  EXPECT_TRUE(holds(extract(*context, sample.archive()), sample.contents));
}

TEST(DictionaryBudget, gpu) {
  GUNRAR_NEED_GPU()
  Sample sample;
  sample.add({{{{{Symbol::literal(1), Symbol::match(4000, 1)}}}}});
  ContextConfig config = config_of({"", GUNRAR_BACKEND_GPU, true});
  config.gpu.dictionary_bytes = 4000;
  EXPECT_EQ(extract(*make_context(config), sample.archive()).status, GUNRAR_LIMIT_EXCEEDED);
  config.backend = GUNRAR_BACKEND_AUTO;
  config.prefer_gpu = true;
  const Outcome outcome = extract(*make_context(config), sample.archive());
  EXPECT_TRUE(holds(outcome, sample.contents));
  EXPECT_EQ(outcome.fallback, "the dictionary is over the device's budget");
}

TEST(AbsentGpu, LeavesAutoOnTheCpuAndFailsAForcedContext) {
  ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, true});
  config.gpu.device = 1000;
  config.prefer_gpu = true;
  const Sample sample = random_sample(7, 2);
  const Outcome outcome = extract(*make_context(config), sample.archive());
  EXPECT_TRUE(holds(outcome, sample.contents));
  EXPECT_EQ(outcome.stats.gpu_bytes, 0U);
  EXPECT_EQ(!outcome.fallback.empty(), gpu::compiled_in());
  config.backend = GUNRAR_BACKEND_GPU;
  EXPECT_EQ(Context::create(config).status().code(), GUNRAR_DEVICE_FAILURE);
}

}  // namespace
}  // namespace gunrar::test
