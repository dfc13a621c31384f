// Stored members, which are copied in ranges on many threads.
#include <deque>

#include "harness/harness.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

constexpr size_t kDecryptBytes = DeviceMemory::kDecryptBytes;

TestMember encrypted_member(const std::string& data) {
  return encrypted({.name = "a", .data = data, .size = data.size(), .crc = crc_of(data)});
}

// With AES-128, where RAR5 has AES-256.
std::string encrypted_rar4_archive(const std::string& data) {
  constexpr uint64_t kEncryptedWithSalt = 0x404;
  const std::string salt = "8 grains";
  return rar4::start() +
         rar4::member({.name = "a",
                       .data = rar4::encrypted(data, "secret", salt).substr(salt.size()),
                       .size = data.size(),
                       .crc = crc_of(data),
                       .flags = kEncryptedWithSalt,
                       .compression = 29 << 8,
                       .extra = salt}) +
         rar4::end();
}

class Stored : public BackendTest {
 protected:
  // From files if there are several volumes or `from_files` says so, and otherwise from memory.
  Outcome extract_volumes(const std::vector<std::string>& volumes, Sink sink, bool from_files) {
    std::vector<std::string> paths;
    std::vector<gunrar_source> sources;
    paths.reserve(volumes.size());
    for (const std::string& bytes : volumes) {
      gunrar_source& source = sources.emplace_back(GUNRAR_INIT(gunrar_source));
      if (from_files) {
        paths.push_back(folder_.path() / ("a.part" + std::to_string(sources.size()) + ".rar"));
        write_file(paths.back(), view_of(bytes));
        source.path = paths.back().c_str();
      } else {
        source.data = bytes.data();
        source.size = bytes.size();
      }
    }
    gunrar_open_options options = GUNRAR_INIT(gunrar_open_options);
    options.flags = GUNRAR_OPEN_ALLOW_INCOMPLETE;
    options.password = "secret";
    gunrar_archive* opened = nullptr;
    EXPECT_EQ(gunrar_archive_open(sources.data(), sources.size(), &options, &opened), GUNRAR_OK);
    const ArchiveHandle archive(opened, gunrar_archive_close);
    return Extraction(context(), *archive, sink).wait();
  }

 private:
  TemporaryFolder folder_;
};
GUNRAR_TEST_ON(Stored, full_size_rigs());

TEST_P(Stored, MembersOfSizesAroundTheRangesReachEverySink) {
  std::vector<TestMember> members;
  std::vector<ByteVector> contents;
  for (const size_t size : {size_t{0}, size_t{1}, 120 * kKiB + 1, 512 * kKiB, kMiB - 1, kMiB + 1,
                            scaled(14, 3) * kMiB + 5}) {
    const std::string data = noise(size, size);
    contents.push_back(bytes_of(data));
    TestMember& member = members.emplace_back(TestMember{std::to_string(size), data});
    if (size == kMiB + 1) {
      member.extra = rar5::blake2_record(view_of(data));
    }
  }
  bool from_files = false;
  for (const Sink sink : sinks()) {
    for (int round = 0; round < 2; ++round) {
      from_files = !from_files;
      const Outcome outcome = extract_volumes({archive_with(members)}, sink, from_files);
      EXPECT_TRUE(holds(outcome, contents)) << static_cast<int>(sink) << from_files;
      EXPECT_EQ(outcome.stats.stored_bytes, outcome.stats.bytes_total);
    }
  }
}

TEST_P(Stored, ALongMemberIsWrittenInLargeRanges) {
  if (on_gpu()) {
    GTEST_SKIP() << "the way to a file is the same under every backend";
  }
  const std::string piece = noise(kMiB + 1);
  std::string data;
  while (data.size() <= 64 * kMiB) {
    data += piece;
  }
  EXPECT_TRUE(holds(extract_volumes({archive_with({{"long", data}})}, Sink::kDirectory, true),
                    {bytes_of(data)}));
}

TEST_P(Stored, AnEncryptedMemberInVolumesReachesEverySink) {
  const std::string data = noise(3 * kMiB + 7);
  const TestMember member = encrypted_member(data);
  for (const Sink sink : sinks()) {
    EXPECT_TRUE(
        holds(extract_volumes(volumes_with({member}, 700'001), sink, true), {bytes_of(data)}))
        << static_cast<int>(sink);
  }
}

class StoredOnDevice : public testing::Test {
 protected:
  void SetUp() override{GUNRAR_NEED_GPU()}

  Outcome extract_with(gunrar_backend backend, const std::string& archive) {
    if (!context) {
      ContextConfig config;
      config.backend = backend;
      config.gpu.pinned_bytes = gpu::kMinPinnedMemory;  // so that the buffers are used again
      context = make_context(config);
    }
    return Extraction(*context, *open_in_memory(archive, "secret"), Sink::kDevicePacked).wait();
  }

  std::unique_ptr<gunrar_context> context;
};

TEST_F(StoredOnDevice, gpu_DecryptsAndChecksWholeRangesUnderBothCiphers) {
  const std::string data = noise(scaled(50, 2) * kDecryptBytes);
  for (const std::string& archive :
       {archive_with({encrypted_member(data)}), encrypted_rar4_archive(data)}) {
    const Outcome outcome = extract_with(GUNRAR_BACKEND_GPU, archive);
    EXPECT_TRUE(holds(outcome, {bytes_of(data)}));
    EXPECT_EQ(outcome.stats.checksum_ns, 0U) << "the CPU has summed a range";
  }
}

TEST_F(StoredOnDevice, gpu_FindsAFaultInAnEncryptedRange) {
  const TestMember member = encrypted_member(noise(2 * kDecryptBytes));
  const std::string sound = archive_with({member});
  const size_t start = sound.find(member.data.substr(0, 16));
  for (const size_t place : {size_t{0}, 2 * kDecryptBytes - 1}) {
    std::string flipped = sound;
    flipped[start + place] ^= 1;
    // The member has no check value that would tell damage from a wrong password.
    EXPECT_EQ(extract_with(GUNRAR_BACKEND_GPU, flipped).status, GUNRAR_WRONG_PASSWORD);
  }
  const Outcome cut = extract_with(GUNRAR_BACKEND_GPU, sound.substr(0, start + kDecryptBytes + 40));
  EXPECT_EQ(cut.members.at(0).status, GUNRAR_TRUNCATED);
  EXPECT_EQ(cut.members.at(0).size, kDecryptBytes + 32);
}

TEST_F(StoredOnDevice, gpu_SmallMembersOfSeveralJobsShareBuffers) {
  constexpr size_t kJobs = 3;
  for (const uint64_t pinned_bytes : {gpu::kMinPinnedMemory, gpu::Config().pinned_bytes}) {
    ContextConfig config = config_of({"", GUNRAR_BACKEND_GPU, false});
    config.gpu.pinned_bytes = pinned_bytes;
    context = make_context(config);
    std::array<std::string, kJobs> archives;
    std::array<std::vector<ByteVector>, kJobs> contents;
    std::mt19937 random(1);
    for (size_t job = 0; job < kJobs; ++job) {
      std::vector<TestMember> members;
      for (size_t index = 0; index < scaled(3000, 150); ++index) {
        // A few are too large to share, and take a buffer that is partly filled.
        const size_t most = index % 50 == 0 ? kMiB : index % 7 == 0 ? 70 * kKiB : 300;
        const size_t size = random() % most;
        members.push_back({std::to_string(index), noise(size, random())});
        contents[job].push_back(bytes_of(members.back().data));
      }
      archives[job] = archive_with(members);
    }
    std::deque<Extraction> running;
    for (const std::string& archive : archives) {
      running.emplace_back(*context, *open_in_memory(archive), Sink::kDeviceBuffers);
    }
    for (size_t job = 0; job < kJobs; ++job) {
      EXPECT_TRUE(holds(running[job].wait(), contents[job])) << job;
    }
  }
}

TEST_F(StoredOnDevice, gpu_StartsUnderAutoOnlyForALongEncryptedJob) {
  const TestMember locked = encrypted_member("few bytes");
  const TestMember plain{"b", std::string(64 * kMiB, 'b')};
  for (const std::vector<TestMember>& members : {std::vector{locked}, std::vector{plain}}) {
    EXPECT_EQ(extract_with(GUNRAR_BACKEND_AUTO, archive_with(members)).status, GUNRAR_OK);
  }
  EXPECT_FALSE(context->context->gpu().started());
  EXPECT_EQ(extract_with(GUNRAR_BACKEND_AUTO, archive_with({locked, plain})).status, GUNRAR_OK);
  EXPECT_TRUE(eventually([&] { return context->context->gpu().started(); }));
}

TEST_P(Stored, AFaultInAnyRangeIsFound) {
  const std::string data = noise(4 * kMiB);
  const std::string sound = archive_with({{"a", data}});
  for (const Sink sink : {Sink::kNothing, sinks().back(), Sink::kCallback}) {
    for (const size_t place : {kKiB, 2 * kMiB, 4 * kMiB}) {
      std::string flipped = sound;
      flipped[place] ^= 1;
      EXPECT_EQ(extract_volumes({flipped}, sink, true).status, GUNRAR_CHECKSUM);
    }
    const size_t header_bytes = sound.find(data.substr(0, 16));
    const Outcome cut = extract_volumes({sound.substr(0, header_bytes + 2 * kMiB + 9)}, sink, true);
    EXPECT_EQ(cut.members.at(0).status, GUNRAR_TRUNCATED);
    EXPECT_EQ(cut.members.at(0).size, 2 * kMiB + 9);
  }
}

}  // namespace
}  // namespace gunrar::test
