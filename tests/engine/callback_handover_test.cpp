// Input from callbacks that goes over to a started GPU: sequential input, and readers on `read_at`.
#include <thread>

#include "harness/specimens.hpp"

namespace gunrar::test {
namespace {

// A member of 16,000 bytes or more is large.
ContextConfig warm_config() {
  ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, true});
  config.max_memory = 2 * kGiB;
  config.cpu.step_ns = 0;  // a lane looks for the GPU between its steps
  return config;
}

std::unique_ptr<gunrar_context> warm_context(const ContextConfig& config = warm_config()) {
  auto context = make_context(config);
  EXPECT_TRUE(context->context->gpu().start().ok());
  return context;
}

ContextConfig failing_at_slab(int number) {
  ContextConfig config = warm_config();
  config.gpu.on_checkpoint = [number](gpu::Checkpoint place) mutable {
    return place == gpu::Checkpoint::kFinish && --number == 0
               ? Status(GUNRAR_DEVICE_FAILURE, "injected")
               : Status();
  };
  return config;
}

// Each block is a KiB, of which a tenth is literals.
MemberScript member_of(size_t kibibytes) {
  MemberScript member(kibibytes);
  for (BlockScript& block : member) {
    for (const char byte : noise(100, &block - member.data())) {
      block.symbols.push_back(Symbol::literal(static_cast<uint8_t>(byte)));
    }
    block.symbols.push_back(Symbol::match(924, 100));
  }
  return member;
}

Sample lone_members(std::initializer_list<size_t> sizes) {
  Sample sample;
  for (const size_t kibibytes : sizes) {
    sample.add({{member_of(kibibytes)}});
  }
  return sample;
}

// Its second member starts with a copy from the first.
Sample solid_pair() {
  MemberScript second = member_of(40);
  second[0].symbols.insert(second[0].symbols.begin(), Symbol::match(1000, 30'000));
  Sample sample;
  sample.add({{member_of(40), second}});
  return sample;
}

// Its packed bytes are more than sequential input keeps by itself. Literals take the GPU few waves.
Sample long_packed_member() {
  BlockScript block;
  for (const char byte : noise(60'000)) {
    block.symbols.push_back(Symbol::literal(static_cast<uint8_t>(byte)));
  }
  Sample sample;
  sample.add({{MemberScript(100, block)}});
  return sample;
}

Outcome extract_from_pipe(gunrar_context& context, const std::string& archive,
                          Sink sink = Sink::kCallback, size_t longest_piece = 100) {
  Pipe pipe{archive, longest_piece};
  return Extraction(context, *pipe.open(), sink).wait();
}

TEST(SequentialHandover, gpu_TakesLargeMembersUntilASmallOneFollows) {
  GUNRAR_NEED_GPU()
  const Sample sample = lone_members({2, 50, 40, 3, 40});
  const auto context = warm_context();
  for (const Sink sink : {Sink::kCallback, Sink::kDirectory}) {
    const Outcome outcome = extract_from_pipe(*context, sample.archive(), sink);
    EXPECT_TRUE(holds(outcome, sample.contents));
    EXPECT_GT(outcome.stats.gpu_bytes, sample.contents[2].size());
    EXPECT_LT(outcome.stats.gpu_bytes, sample.contents[1].size() + sample.contents[2].size());
    EXPECT_EQ(outcome.fallback, "the rest of the sequential input is decoded on the CPU");
  }
}

TEST(SequentialHandover, gpu_IsNeitherStartedForItNorGivenASolidRun) {
  GUNRAR_NEED_GPU()
  const auto context = make_context(warm_config());
  const Sample lone = lone_members({40}), solid = solid_pair();
  EXPECT_TRUE(holds(extract_from_pipe(*context, lone.archive()), lone.contents));
  ASSERT_FALSE(context->context->gpu().started());
  ASSERT_TRUE(context->context->gpu().start().ok());
  EXPECT_TRUE(holds(extract_from_pipe(*context, solid.archive()), solid.contents));
  EXPECT_EQ(stats_of(*context).gpu_bytes, 0U);
}

TEST(SequentialHandover, gpu_GivesBackAMemberThatTurnsOutToStartASolidRun) {
  GUNRAR_NEED_GPU()
  const Sample sample = solid_pair();
  const std::string unflagged = rar5::start() + sample.archive().substr(rar5::start().size());
  const Outcome outcome = extract_from_pipe(*warm_context(), unflagged);
  EXPECT_TRUE(holds(outcome, sample.contents));
  EXPECT_NE(outcome.stats.gpu_bytes, 0U);
}

TEST(SequentialHandover, gpu_DeliversWhatHasArrivedWhileTheInputStalls) {
  GUNRAR_NEED_GPU()
  const Sample sample = lone_members({60});
  const auto context = warm_context();
  Pipe pipe{sample.archive(), 100};
  pipe.before_read = [&](size_t offset) {
    return offset < pipe.bytes.size() * 3 / 4 ||
           eventually([&] { return stats_of(*context).gpu_bytes != 0; });
  };
  EXPECT_TRUE(holds(Extraction(*context, *pipe.open(), Sink::kCallback).wait(), sample.contents));
}

// The GPU fails only once the member's first bytes would have been dropped.
TEST(SequentialHandover, gpu_ThatFailsLosesNothing) {
  GUNRAR_NEED_GPU()
  const Sample sample = long_packed_member();
  for (const bool has_reader : {false, true}) {
    Pipe pipe{sample.archive(), 100 * kKiB};
    ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, false});
    config.cpu = {.chunk_bytes = 3000, .batch_bytes = 16 * kKiB};
    config.cpu.step_ns = 0;
    config.max_memory = 2 * kGiB;
    config.gpu.on_checkpoint = [&](gpu::Checkpoint place) {
      if (place != gpu::Checkpoint::kUpload) {
        return Status();
      }
      EXPECT_TRUE(eventually([&] { return pipe.offset > 5 * kMiB + 512 * kKiB; }));
      return Status(GUNRAR_DEVICE_FAILURE, "injected");
    };
    const auto context = warm_context(config);
    const ArchiveHandle archive = pipe.open();
    if (has_reader) {
      TestReader reader(*context, *archive, 0);
      EXPECT_TRUE(reader.read(sample.contents[0].size()) == sample.contents[0]);
      EXPECT_EQ(reader.status, GUNRAR_OK);
    } else {
      EXPECT_TRUE(holds(Extraction(*context, *archive, Sink::kCallback).wait(), sample.contents));
    }
    EXPECT_EQ(context->context->chooser().recent_gpu_failure().message(), "injected");
  }
}

TEST(SequentialHandover, gpu_ServesOnlyAReaderThatAsksForAllTheRest) {
  GUNRAR_NEED_GPU()
  const Sample sample = lone_members({40, 50, 2});
  const auto context = warm_context();
  Pipe pipe{sample.archive(), 100};
  const ArchiveHandle archive = pipe.open();
  EXPECT_TRUE(TestReader(*context, *archive, 0).read_rest(9000) == sample.contents[0]);
  EXPECT_EQ(stats_of(*context).gpu_bytes, 0U);
  for (const size_t index : {1, 2}) {
    TestReader reader(*context, *archive, index);
    ByteVector bytes = reader.read(500);
    std::ranges::copy(reader.read(kMiB), std::back_inserter(bytes));
    EXPECT_TRUE(bytes == sample.contents[index]);
    EXPECT_EQ(reader.status, GUNRAR_OK);
  }
  EXPECT_EQ(stats_of(*context).gpu_bytes, sample.contents[1].size());
}

// A server that notes whether it is asked while no call of the reader is under way.
struct WatchedServer {
  ArchiveHandle open() {
    gunrar_source source = GUNRAR_INIT(gunrar_source);
    source.size = bytes.size();
    source.user = this;
    source.read_at = [](void* user, uint64_t offset, void* buffer, size_t size) -> int64_t {
      auto& self = *static_cast<WatchedServer*>(user);
      const size_t count = self.bytes.copy(static_cast<char*>(buffer), size, offset);
      self.stray_calls += self.is_expected ? 0 : 1;
      return offset + count > self.failing_offset ? -1 : static_cast<int64_t>(count);
    };
    gunrar_archive* archive = nullptr;
    EXPECT_EQ(gunrar_archive_open(&source, 1, nullptr, &archive), GUNRAR_OK);
    return {archive, gunrar_archive_close};
  }

  std::string bytes;
  uint64_t failing_offset = UINT64_MAX;
  std::atomic<bool> is_expected = true;
  std::atomic<size_t> stray_calls = 0;
};

TEST(RemoteReader, gpu_TakesOverAndAsksTheSourceOnlyDuringCalls) {
  GUNRAR_NEED_GPU()
  const Sample sample = lone_members({60});
  const ByteVector& whole = sample.contents[0];
  for (const int failing_slab : {0, 3}) {
    const auto context = warm_context(failing_at_slab(failing_slab));
    WatchedServer server{sample.archive()};
    const ArchiveHandle archive = server.open();
    TestReader reader(*context, *archive, 0);
    ByteVector bytes;
    while (bytes.size() < whole.size() && reader.status == GUNRAR_OK) {
      server.is_expected = true;
      std::ranges::copy(reader.read(3000), std::back_inserter(bytes));
      server.is_expected = false;
      std::this_thread::yield();
    }
    EXPECT_TRUE(bytes == whole);
    EXPECT_EQ(reader.status, GUNRAR_OK);
    EXPECT_EQ(server.stray_calls, 0U);
    EXPECT_NE(stats_of(*context).gpu_bytes, 0U);
    EXPECT_EQ(stats_of(*context).gpu_bytes == whole.size(), failing_slab == 0);
  }
}

TEST(RemoteReader, gpu_ReadsNothingForAReaderThatIsLeftAloneOrClosed) {
  GUNRAR_NEED_GPU()
  const Sample sample = long_packed_member();
  ContextConfig config = config_of({"", GUNRAR_BACKEND_AUTO, false});
  config.cpu = {.chunk_bytes = 3000, .batch_bytes = 1000};
  config.max_memory = 2 * kGiB;
  config.gpu.wave_bytes = 100'000;
  config.output_queue_bytes = 64 * kKiB;
  const auto context = warm_context(config);
  WatchedServer server{sample.archive()};
  const ArchiveHandle archive = server.open();
  {
    TestReader reader(*context, *archive, 0);
    EXPECT_EQ(reader.read(5000).size(), 5000U);
    server.is_expected = false;
    EXPECT_EQ(stats_of(*context).jobs_running, 1U);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_EQ(stats_of(*context).jobs_finished, 1U);
  EXPECT_EQ(server.stray_calls, 0U);
}

TEST(RemoteReader, gpu_GetsNoJobThatWouldGoBackToAnEarlierVolumeOnDemand) {
  GUNRAR_NEED_GPU()
  const Sample sample = lone_members({60});
  std::vector<TestMember> members = members_of(sample.streams);
  members.insert(members.begin(), {"first", std::string(members[0].data.size() - 100, 'x')});
  Server server(volumes_with(members, members[1].data.size()));
  const ArchiveHandle archive = server.open(GUNRAR_OPEN_VOLUMES_ON_DEMAND);
  const auto context = warm_context();
  EXPECT_TRUE(TestReader(*context, *archive, 1).read_rest(3000) == sample.contents[0]);
  EXPECT_EQ(stats_of(*context).jobs_finished, 0U);
}

TEST(RemoteReader, gpu_LeavesAFailedReadToBeTriedAgain) {
  GUNRAR_NEED_GPU()
  const Sample sample = lone_members({60});
  const auto context = warm_context();
  WatchedServer server{sample.archive()};
  const ArchiveHandle archive = server.open();
  TestReader reader(*context, *archive, 0);
  server.failing_offset = server.bytes.size() / 2;
  ByteVector bytes = reader.read(kMiB);
  EXPECT_EQ(reader.status, GUNRAR_IO);
  EXPECT_EQ(stats_of(*context).jobs_finished, 1U);
  server.failing_offset = UINT64_MAX;
  std::ranges::copy(reader.read(kMiB), std::back_inserter(bytes));
  EXPECT_EQ(reader.status, GUNRAR_OK);
  EXPECT_TRUE(bytes == sample.contents[0]);
}

}  // namespace
}  // namespace gunrar::test
