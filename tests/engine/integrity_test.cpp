// No way of reading passes damage off as success, and no failure of the machine is called damage.
#include <numeric>

#include "harness/specimens.hpp"

namespace gunrar::test {
namespace {

using Contents = std::vector<ByteVector>;
// What a way of reading gave, unless it reported an error.
using Reading = std::optional<Contents>;

Reading read_by_job(gunrar_context& context, gunrar_archive& archive, Sink sink,
                    const gunrar_job_options& options = GUNRAR_INIT(gunrar_job_options)) {
  Outcome outcome = Extraction(context, archive, sink, options).wait();
  Contents contents;
  for (Extracted& member : outcome.members) {
    contents.push_back(std::move(member.bytes));
  }
  return outcome.status == GUNRAR_OK ? Reading(contents) : std::nullopt;
}

Reading read_by_events(gunrar_context& context, gunrar_archive& archive) {
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_EVENTS;
  const Extraction extraction(context, archive, Sink::kNothing, options);
  const Outcome outcome = take_events(*extraction.job());
  Contents contents;
  for (const Extracted& member : outcome.members) {
    contents.push_back(member.bytes);
  }
  return outcome.status == GUNRAR_OK ? Reading(contents) : std::nullopt;
}

// With `seeks`, it takes each member's tail and then its head, and never reads on to the end.
Reading read_by_readers(gunrar_context& context, gunrar_archive& archive, bool seeks) {
  Contents contents;
  for (uint64_t index = 0;; ++index) {
    gunrar_entry entry = GUNRAR_INIT(gunrar_entry);
    size_t count = 0;
    if (gunrar_archive_get_entries(&archive, index, &entry, 1, &count) != GUNRAR_OK) {
      return std::nullopt;
    }
    if (count == 0) {
      return contents;
    }
    TestReader reader(context, archive, index);
    const size_t head_size = seeks ? entry.size / 2 : 0;
    if (reader.status == GUNRAR_OK) {
      reader.seek(head_size);
    }
    ByteVector bytes = reader.read_rest();
    if (reader.status == GUNRAR_OK && head_size != 0) {
      reader.seek(0);
      const ByteVector head = reader.read(head_size);
      bytes.insert(bytes.begin(), head.begin(), head.end());
    }
    if (reader.status != GUNRAR_OK) {
      return std::nullopt;
    }
    contents.push_back(std::move(bytes));
  }
}

std::vector<std::vector<std::string>> sound_sets() {
  std::vector<std::vector<std::string>> sets;
  for (size_t index = 0; index < 4; ++index) {
    sets.push_back({specimens()[index].bytes});
  }
  std::vector<TestMember> members = members_of(random_sample(8, 2).streams);
  members.push_back({.name = "stored", .data = std::string(3000, 's')});
  sets.push_back({archive_with(members)});
  sets.push_back(volumes_with(members, 2500));
  return sets;
}

void damage(std::vector<std::string>& volumes, size_t kind, std::mt19937& random) {
  const size_t number = random() % volumes.size();
  std::string& bytes = volumes[number];
  const size_t place = random() % bytes.size();
  const auto flip = [&](size_t at) { bytes[at] ^= static_cast<char>(1 << random() % 8); };
  switch (kind % 6) {
    case 0:
      return flip(place);
    case 1:
      return flip(place % 60);  // the first headers
    case 2:
      return bytes.resize(std::max<size_t>(place, 1));
    case 3:
      return static_cast<void>(bytes.replace(place, bytes.size(), bytes.size() - place, '\0'));
    case 4:
      return static_cast<void>(bytes.erase(place, 1 + random() % 500));
    default:
      if (volumes.size() > 1) {
        volumes.erase(volumes.begin() + static_cast<ptrdiff_t>(number));
      }
  }
}

class Integrity : public BackendTest {};
GUNRAR_TEST_ON(Integrity, full_size_rigs());

TEST_P(Integrity, EveryWayOfReadingGivesAllTheRightBytesOrAnError) {
  const std::vector<std::vector<std::string>> sets = sound_sets();
  size_t failure_count = 0;
  const size_t rounds = on_gpu() ? scaled(72, 12) : scaled(108, 36);
  for (uint32_t seed = 0; seed < rounds; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> volumes = sets[seed % sets.size()];
    const Contents expected = contents_of(*Server(volumes).open());
    damage(volumes, seed / sets.size(), random);
    const auto check = [&](const char* way, const ArchiveHandle& archive, const auto& read) {
      const Reading reading = archive ? read(*archive) : std::nullopt;
      EXPECT_TRUE(!reading || *reading == expected) << way << ", seed " << seed;
      failure_count += reading ? 0 : 1;
    };
    const auto by_job = [](Sink sink) {
      return [sink](gunrar_archive& archive) { return read_by_job(context(), archive, sink); };
    };
    const auto by_readers = [](bool seeks) {
      return
          [seeks](gunrar_archive& archive) { return read_by_readers(context(), archive, seeks); };
    };
    Server server(volumes);
    for (const Sink sink : sinks()) {
      if (sink != Sink::kNothing) {
        check("a job", server.open(), by_job(sink));
      }
    }
    check("what is left", server.open(GUNRAR_OPEN_ALLOW_INCOMPLETE), by_job(Sink::kCallback));
    check("events", server.open(),
          [](gunrar_archive& archive) { return read_by_events(context(), archive); });
    check("random access", server.open(), [&](gunrar_archive& archive) {
      std::vector<uint64_t> members(archive.archive->entry_count());
      std::iota(members.begin(), members.end(), 0);
      gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
      options.flags = GUNRAR_JOB_RANDOM_ACCESS;
      options.member_count = 1;
      Contents contents;
      for (const uint64_t& index : members) {
        options.members = &index;
        const Reading one = read_by_job(context(), archive, Sink::kCallback, options);
        if (!one) {
          return one;
        }
        contents.push_back(one->at(0));
      }
      return Reading(contents);
    });
    server.before_read = [](uint32_t, uint64_t, size_t) { return true; };
    for (const uint32_t flags :
         {0U, uint32_t{GUNRAR_OPEN_VOLUMES_ON_DEMAND}, uint32_t{GUNRAR_OPEN_HEADERS_ON_DEMAND}}) {
      check("a job through read_at", server.open(flags), by_job(Sink::kCallback));
      check("readers", server.open(flags), by_readers(false));
      check("readers that seek", server.open(flags), by_readers(true));
    }
    check("a job from a pipe", Pipe{volumes[0]}.open(), by_job(Sink::kCallback));
    check("readers from a pipe", Pipe{volumes[0]}.open(), by_readers(false));
  }
  EXPECT_GT(failure_count, 10 * rounds);
}

TEST(IncompleteArchive, OpensOnlyOnRequestAndThenBlamesTheDamageForWhatIsMissing) {
  std::string bytes = archive_with({{"a", "1"}, {"lost", "2"}, {"c", "3"}});
  bytes[bytes.find("lost")] ^= 1;
  Server server({bytes});
  EXPECT_FALSE(server.open());
  EXPECT_EQ(gunrar_last_error()->status, GUNRAR_CORRUPT);
  EXPECT_TRUE(std::string(gunrar_last_error()->message).ends_with("GUNRAR_OPEN_ALLOW_INCOMPLETE"));

  const ArchiveHandle archive = server.open(GUNRAR_OPEN_ALLOW_INCOMPLETE);
  const auto context = make_context(cpu_config());
  uint64_t index = 0;
  EXPECT_EQ(gunrar_archive_find(archive.get(), "lost", &index), GUNRAR_CORRUPT);
  EXPECT_EQ(TestReader(*context, *archive, 2).status, GUNRAR_CORRUPT);
  gunrar_job_options first = GUNRAR_INIT(gunrar_job_options);
  first.members = &index;
  first.member_count = 1;
  const Outcome outcome = Extraction(*context, *archive, Sink::kCallback, first).wait();
  EXPECT_EQ(outcome.members.at(0).status, GUNRAR_OK);
  EXPECT_EQ(outcome.status, GUNRAR_CORRUPT);
}

TEST(IncompleteArchive, AListedMemberThatNeverArrivesFailsTheJob) {
  Pipe pipe{archive_with({{"a", "1"}, {"b", "2"}}), 3};
  const std::array<uint64_t, 2> members{1, 2};
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.members = members.data();
  options.member_count = members.size();
  const auto context = make_context(cpu_config());
  EXPECT_EQ(Extraction(*context, *pipe.open(), Sink::kCallback, options).wait().status,
            GUNRAR_INVALID_ARGUMENT);
}

TEST(Errors, NameTheArchive) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "a.rar";
  write_file(path, bytes_of(archive_with({{.name = "a", .data = "1", .crc = 1}})));
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.path = path.c_str();
  gunrar_archive* opened = nullptr;
  ASSERT_EQ(gunrar_archive_open(&source, 1, nullptr, &opened), GUNRAR_OK);
  const ArchiveHandle archive(opened, gunrar_archive_close);
  const auto context = make_context(cpu_config());

  const Extraction extraction(*context, *archive, Sink::kNothing);
  EXPECT_EQ(gunrar_job_wait(extraction.job(), kPatienceMs), GUNRAR_CHECKSUM);
  EXPECT_EQ(gunrar_last_error()->path, path);
  gunrar_result result = GUNRAR_INIT(gunrar_result);
  ASSERT_EQ(gunrar_job_get_result(extraction.job(), 0, &result), GUNRAR_OK);
  EXPECT_EQ(result.error->path, path);
  TestReader reader(*context, *archive, 0);
  reader.read(1);
  EXPECT_EQ(reader.status, GUNRAR_CHECKSUM);
  EXPECT_EQ(gunrar_last_error()->path, path);
}

// Reading a place in the middle of a solid run fails for as long as `is_out` is set.
class Outage : public BackendTest {
 protected:
  void open(const Specimen& specimen) {
    server.emplace(std::vector{specimen.bytes});
    server->before_read = [this](uint32_t, uint64_t offset, size_t size) {
      return !is_out || place < offset || place >= offset + size;
    };
    is_out = false;
    contents = contents_of(*server->open());
    archive = server->open();
    archive->archive->drop_read_ahead();
    place = specimen.bytes.size() / 3;
    is_out = true;
  }

  std::optional<Server> server;
  ArchiveHandle archive{nullptr, gunrar_archive_close};
  Contents contents;
  uint64_t place = 0;
  std::atomic<bool> is_out = false;
};
GUNRAR_TEST_ON(Outage, full_size_rigs());

TEST_P(Outage, IsNoDamageToTheSolidMembersAfterIt) {
  for (const Specimen& specimen : {specimens()[1], specimens()[2]}) {
    open(specimen);
    const Outcome outcome = Extraction(context(), *archive, Sink::kCallback).wait();
    EXPECT_EQ(outcome.status, GUNRAR_IO);
    for (const Extracted& member : outcome.members) {
      EXPECT_TRUE(member.status == GUNRAR_IO ||
                  (member.status == GUNRAR_OK && member.bytes == contents[member.index]))
          << specimen.name << ": " << member.message;
    }
  }
}

TEST_P(Outage, LeavesReadersAbleToGoOn) {
  for (const Specimen& specimen : {specimens()[1], specimens()[2]}) {
    open(specimen);
    for (size_t index = 0; index < contents.size(); ++index) {
      TestReader reader(context(), *archive, index);
      ByteVector bytes = reader.read_rest(500);
      if (reader.status == GUNRAR_IO && is_out.exchange(false)) {
        reader.status = GUNRAR_OK;
        std::ranges::copy(reader.read_rest(), std::back_inserter(bytes));
      }
      EXPECT_EQ(reader.status, GUNRAR_OK) << specimen.name << ", member " << index;
      EXPECT_TRUE(bytes == contents[index]);
    }
    EXPECT_FALSE(is_out);
  }
}

TEST(HeadersOnDemand, AreReadAgainAfterAFailedRead) {
  std::vector<TestMember> members;
  Contents contents;
  while (members.size() < 300) {
    members.push_back({"m" + std::to_string(members.size()), noise(3000, members.size())});
    contents.emplace_back(members.back().data.begin(), members.back().data.end());
  }
  const auto context = make_context(cpu_config());
  for (const uint32_t flag : {GUNRAR_OPEN_HEADERS_ON_DEMAND, GUNRAR_OPEN_VOLUMES_ON_DEMAND}) {
    Server server(volumes_with(members, 800'000));
    std::atomic<bool> is_out = false;
    server.before_read = [&](uint32_t, uint64_t, size_t) { return !is_out; };
    const ArchiveHandle archive = server.open(flag);
    size_t failure_count = 0;
    for (size_t index = 0; index < contents.size(); ++index) {
      archive->archive->drop_read_ahead();
      is_out = true;
      TestReader failing(*context, *archive, index);
      failing.read_rest();
      failure_count += failing.status == GUNRAR_IO ? 1 : 0;
      is_out = false;
      TestReader reader(*context, *archive, index);
      ASSERT_TRUE(reader.read_rest() == contents[index] && reader.status == GUNRAR_OK) << index;
    }
    EXPECT_EQ(failure_count, contents.size());
    EXPECT_EQ(read_by_job(*context, *archive, Sink::kCallback), contents);
  }
}

TEST(MemoryLimit, IsNoDamageToTheSolidMembersAfterIt) {
  const Specimen& specimen = *std::ranges::find(specimens(), "ppmd-solid", &Specimen::name);
  const ArchiveHandle archive = open_in_memory(specimen.bytes);
  const uint64_t last = archive->archive->entry_count() - 1;
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.members = &last;
  options.member_count = 1;
  // On the way up, the limit passes the window's size and then the model's.
  bool has_refused_model = false;
  ContextConfig config = cpu_config();
  for (uint64_t limit = kMiB / 2;; limit += kMiB / 2) {
    config.max_memory = limit;
    const auto context = make_context(config);
    const Outcome outcome = Extraction(*context, *archive, Sink::kCallback, options).wait();
    if (outcome.status == GUNRAR_OK) {
      break;
    }
    ASSERT_EQ(outcome.status, GUNRAR_LIMIT_EXCEEDED);
    has_refused_model |= outcome.members[0].message.starts_with("the PPMd model");
    TestReader reader(*context, *archive, last);
    EXPECT_TRUE(reader.read_rest().empty());
    EXPECT_EQ(reader.status, GUNRAR_LIMIT_EXCEEDED);
  }
  EXPECT_TRUE(has_refused_model);
}

TEST(Exceptions, AreReportedAsWhatTheyAre) {
  const auto code_of = [](const auto& exception) {
    Scheduler scheduler(2);
    const std::shared_ptr<WorkQueue> queue = scheduler.make_queue();
    return guarded([&] {
             queue->start([&] { throw exception; }).wait();
             return Status();
           })
        .code();
  };
  EXPECT_EQ(code_of(std::bad_alloc()), GUNRAR_OUT_OF_MEMORY);
  EXPECT_EQ(code_of(std::system_error(EAGAIN, std::generic_category())), GUNRAR_SYSTEM_LIMIT);
  EXPECT_EQ(code_of(std::out_of_range("index")), GUNRAR_INTERNAL_ERROR);
}

}  // namespace
}  // namespace gunrar::test
