// Archives whose volumes or headers are read while they are decoded.
#include <atomic>

#include "harness/harness.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

class OnDemand : public BackendTest {
 protected:
  static uint64_t entry_count(const gunrar_archive& archive) {
    gunrar_archive_info info = GUNRAR_INIT(gunrar_archive_info);
    EXPECT_EQ(gunrar_archive_get_info(&archive, &info), GUNRAR_OK);
    return info.entry_count;
  }

  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
};
GUNRAR_TEST_ON(OnDemand, all_rigs());

TEST_P(OnDemand, VolumesDecodeOnThisBackendAndASolidStreamOnce) {
  const Sample sample = solid_run(9, 20);
  for (const size_t volume_bytes : {50, 333}) {
    for (const Sink sink : {Sink::kCallback, Sink::kDirectory}) {
      Server server(volumes_with(members_of(sample.streams), volume_bytes));
      const Outcome outcome =
          Extraction(context(), *server.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND), sink).wait();
      EXPECT_TRUE(holds(outcome, sample.contents));
      EXPECT_EQ(on_gpu() ? outcome.stats.gpu_bytes : outcome.stats.cpu_bytes, 9 * 20 * kKiB);
    }
  }
}

// A download manager deletes each volume when the next is asked for.
TEST_P(OnDemand, NoVolumeIsReadOnceALaterOneIsAskedForEvenOfUnwantedMembers) {
  const Sample sample = solid_run(9, 20);
  const std::vector<TestMember> members = members_of(sample.streams);
  Server server(volumes_with(members, members[0].data.size() * 3 / 2));
  std::atomic<uint32_t> latest = 0;
  server.before_volume = [&](uint32_t number) {
    latest = number;
    return true;
  };
  // The block that straddles two volumes is read again as a whole.
  server.before_read = [&](uint32_t number, uint64_t, size_t) { return number + 1 >= latest; };
  const uint64_t last = 8;
  options.members = &last;
  options.member_count = 1;
  const Outcome outcome =
      Extraction(context(), *server.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND), Sink::kCallback, options)
          .wait();
  EXPECT_TRUE(holds(outcome, {sample.contents[last]}));
  EXPECT_GT(latest, 3U);
}

TEST_P(OnDemand, AVolumeIsAskedForOnlyWhenAllBeforeItIsReported) {
  struct Watch {
    std::atomic<size_t> reported = 0;
  } watch;
  const Sample sample = solid_run(1, 3);
  const std::vector<TestMember> members = members_of(std::vector(12, sample.streams[0]));
  Server server(volumes_with(members, members[0].data.size() * 3));
  std::vector<size_t> reported_before;
  server.before_volume = [&](uint32_t number) {
    reported_before.push_back(watch.reported);
    return number < 3;
  };
  options.user = &watch;
  options.on_member = [](void* user, const gunrar_result*) {
    ++static_cast<Watch*>(user)->reported;
  };
  const Outcome outcome =
      Extraction(context(), *server.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND), Sink::kNothing, options)
          .wait();
  EXPECT_EQ(reported_before, (std::vector<size_t>{3, 6, 9}));
  EXPECT_EQ(outcome.status, GUNRAR_MISSING_VOLUME);
  EXPECT_EQ(outcome.stats.members_failed, 0U);
}

TEST_P(OnDemand, DecodingStartsBeforeTheLastHeaderIsRead) {
  const Sample sample = solid_run(700, 1);
  const std::string bytes = sample.archive();
  Server server({bytes});
  const ArchiveHandle archive = server.open(GUNRAR_OPEN_HEADERS_ON_DEMAND);
  EXPECT_LT(entry_count(*archive), 700U);
  EXPECT_TRUE(holds(Extraction(context(), *archive, Sink::kCallback).wait(), sample.contents));
  EXPECT_EQ(entry_count(*archive), 700U);

  // The planner does not get to the last headers until some bytes have been decoded.
  struct Watch {
    std::atomic<gunrar_job*> job = nullptr;
    bool has_decoded = false;
  } watch;
  options.user = &watch;
  options.on_select = [](void* user, const gunrar_entry* entry, const char**) {
    Watch& seen = *static_cast<Watch*>(user);
    if (entry->index == 300) {
      seen.has_decoded = eventually([&] {
        gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
        return gunrar_job_get_stats(seen.job, &stats) == GUNRAR_OK && stats.bytes_done != 0;
      });
    }
    return 0;
  };
  Extraction watched(context(), *server.open(GUNRAR_OPEN_HEADERS_ON_DEMAND), Sink::kNothing,
                     options);
  watch.job = watched.job();
  EXPECT_EQ(watched.wait().status, GUNRAR_OK);
  EXPECT_TRUE(watch.has_decoded);
}

TEST_P(OnDemand, OffsetsAreNotWrittenForMoreMembersThanWereCounted) {
  const Sample sample = solid_run(6, 1);
  const std::vector<TestMember> members = members_of(sample.streams);
  Server server(volumes_with(members, members[0].data.size()));
  const ArchiveHandle archive = server.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND);
  ByteVector memory(6 * kKiB);
  std::vector<uint64_t> offsets(entry_count(*archive) + 1);
  options.destination = GUNRAR_TO_HOST_MEMORY;
  options.packed = {memory.data(), memory.size()};
  options.offsets = offsets.data();
  EXPECT_EQ(gunrar_submit(&context(), archive.get(), &options, nullptr), GUNRAR_INVALID_ARGUMENT);

  offsets.resize(entry_count(*archive) + 1);
  options.offsets = offsets.data();
  EXPECT_EQ(Extraction(context(), *archive, Sink::kNothing, options).wait().status, GUNRAR_OK);
  EXPECT_EQ(offsets.back(), memory.size());
}

TEST(Opening, EndsAtItsDeadlineWhereverItIs) {
  const auto is_timed_out = [](Server& server) {
    return server.open(0, 20) == nullptr && gunrar_last_error()->status == GUNRAR_TIMED_OUT;
  };
  Server slow(volumes_with(members_of(solid_run(50, 1).streams), 10));
  slow.before_read = [](uint32_t, uint64_t, size_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return true;
  };
  EXPECT_TRUE(is_timed_out(slow));

  Server locked({rar5::start().substr(0, 8) + rar5::encryption_header(24) + std::string(64, 'x')});
  locked.ask_password = [] { return "any"; };
  EXPECT_TRUE(is_timed_out(locked));

  // The deadline is for opening alone.
  Server later(volumes_with(members_of(solid_run(5, 1).streams), 50));
  const ArchiveHandle archive = later.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND, 500);
  ASSERT_NE(archive, nullptr);
  std::this_thread::sleep_for(std::chrono::milliseconds(510));
  EXPECT_TRUE(*archive->archive->reach_entry(4));
}

}  // namespace
}  // namespace gunrar::test
