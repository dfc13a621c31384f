#include "harness/specimens.hpp"

namespace gunrar::test {
namespace {

// `copies` are what the quick-open record says of `members`, and have the same sizes.
std::string with_quick_open(const std::vector<TestMember>& members,
                            const std::vector<TestMember>& copies) {
  const auto main_header = [](uint64_t distance) {
    std::string padded;
    for (int byte = 0; byte < 5; ++byte, distance >>= 7) {
      padded += static_cast<char>((distance & 0x7F) | (byte < 4 ? 0x80 : 0));
    }
    const std::string locator = rar5::record(1, rar5::varint(1) + padded);
    return rar5::block(1, 1, rar5::varint(locator.size()) + rar5::varint(0) + locator);
  };
  std::string body;
  std::vector<size_t> offsets;
  for (const TestMember& member : members) {
    offsets.push_back(body.size());
    body += rar5::member(member);
  }
  std::string record;
  for (size_t index = 0; index < copies.size(); ++index) {
    std::string header = rar5::member(copies[index]);
    header.resize(header.size() - copies[index].data.size());
    std::string fields = rar5::varint(0) + rar5::varint(body.size() - offsets[index]) +
                         rar5::varint(header.size()) + header;
    fields.insert(0, rar5::varint(fields.size()));
    record += little_endian(crc_of(fields), 4) + fields;
  }
  return rar5::start().substr(0, 8) + main_header(main_header(0).size() + body.size()) + body +
         rar5::member({.name = "QO", .data = record}, 3) + rar5::end();
}

std::vector<TestMember> far_apart_members(size_t count) {
  std::vector<TestMember> members;
  for (size_t index = 0; index < count; ++index) {
    members.push_back({.name = "m" + std::to_string(index), .data = std::string(100'000, index)});
  }
  return members;
}

TEST(Remote, ListingReadsTheQuickOpenRecordAndLittleElse) {
  const std::vector<TestMember> members = far_apart_members(100);
  Server server({with_quick_open(members, members)});
  std::atomic<uint64_t> calls = 0;
  std::atomic<uint64_t> bytes = 0;
  server.before_read = [&](uint32_t, uint64_t, size_t size) {
    bytes += size;
    return ++calls != 0;
  };
  const ArchiveHandle archive = server.open();
  EXPECT_EQ(archive->archive->entry_count(), members.size());
  EXPECT_LE(calls, 4U);
  EXPECT_LT(bytes, 100 * kKiB);
  EXPECT_TRUE(contents_of(*archive).at(99) == bytes_of(members[99].data));
}

TEST(Remote, ACopyThatDiffersFromTheRealHeaderFailsItsMember) {
  std::vector<TestMember> members = far_apart_members(3);
  members.push_back({.name = "folder", .flags = 1});
  std::vector<TestMember> lies = members;
  lies[1].name = "xx";
  lies[3].name = "forged";
  Server server({with_quick_open(members, lies)});
  server.before_read = [](uint32_t, uint64_t, size_t) { return true; };
  const ArchiveHandle archive = server.open();
  const auto context = make_context(cpu_config());
  const Outcome outcome = Extraction(*context, *archive, Sink::kCallback).wait();
  for (size_t index = 0; index < members.size(); ++index) {
    const gunrar_status expected = index % 2 == 0 ? GUNRAR_OK : GUNRAR_CORRUPT;
    EXPECT_EQ(outcome.members.at(index).status, expected);
    EXPECT_EQ(TestReader(*context, *archive, index).status, expected);
  }
  EXPECT_TRUE(outcome.members[1].bytes.empty());
}

TEST(Remote, AFailedReadWhileListingFailsTheOpening) {
  const std::vector<TestMember> members = far_apart_members(6);
  for (const std::string& bytes : {archive_with(members), with_quick_open(members, members)}) {
    for (size_t allowed = 0;; ++allowed) {
      Server server({bytes});
      size_t calls = 0;
      server.before_read = [&](uint32_t, uint64_t, size_t) { return calls++ < allowed; };
      if (const ArchiveHandle archive = server.open()) {
        EXPECT_EQ(archive->archive->entry_count(), members.size());
        EXPECT_TRUE(archive->archive->damage().ok());
        EXPECT_GT(allowed, 1U);
        break;
      }
      ASSERT_EQ(gunrar_last_error()->status, GUNRAR_IO);
    }
  }
}

TEST(Remote, LongMembersTakeFewCallsWhichOverlapOnlyAsFarAsAllowed) {
  struct Store {
    std::string bytes;
    std::atomic<uint64_t> calls = 0, served = 0, under_way = 0, most_under_way = 0;
  };
  const std::string data(12 * kMiB, 'x');
  const auto context = make_context(cpu_config());
  for (const uint64_t allowed : {1, 4}) {
    Store store{archive_with({{"a", data}, {"b", data}, {"c", data}})};
    gunrar_source source = GUNRAR_INIT(gunrar_source);
    source.size = store.bytes.size();
    source.user = &store;
    source.parallel_reads = allowed;
    source.read_at = [](void* user, uint64_t offset, void* buffer, size_t size) -> int64_t {
      Store& self = *static_cast<Store*>(user);
      const uint64_t under_way = ++self.under_way;
      for (uint64_t most = 0;
           !self.most_under_way.compare_exchange_weak(most, std::max(most, under_way));) {
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      ++self.calls;
      self.served += size;
      --self.under_way;
      return self.bytes.copy(static_cast<char*>(buffer), size, offset);
    };
    gunrar_archive* opened = nullptr;
    ASSERT_EQ(gunrar_archive_open(&source, 1, nullptr, &opened), GUNRAR_OK);
    const ArchiveHandle archive(opened, gunrar_archive_close);
    EXPECT_EQ(Extraction(*context, *archive, Sink::kNothing).wait().status, GUNRAR_OK);
    EXPECT_LE(store.calls, 25 * allowed);
    EXPECT_LE(store.served, 2 * store.bytes.size());
    EXPECT_LE(store.most_under_way, allowed);
    EXPECT_EQ(store.most_under_way > 1, allowed > 1);
  }
}

TEST(Remote, AFaultAheadOfWhatIsWantedFailsNothing) {
  Server server({archive_with(far_apart_members(30))});
  std::atomic<uint64_t> readable_end = UINT64_MAX;
  server.before_read = [&](uint32_t, uint64_t offset, size_t size) {
    return offset + size <= readable_end;
  };
  const ArchiveHandle archive = server.open();
  readable_end = 1'050'000;
  const auto context = make_context(cpu_config());
  const Outcome outcome = Extraction(*context, *archive, Sink::kNothing).wait();
  for (size_t index = 0; index < 10; ++index) {
    EXPECT_EQ(outcome.members.at(index).status, GUNRAR_OK);
  }
  EXPECT_EQ(outcome.status, GUNRAR_IO);
}

}  // namespace
}  // namespace gunrar::test
