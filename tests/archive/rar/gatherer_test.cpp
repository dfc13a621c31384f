// Headers that helper threads parse ahead. Helpers that found nothing would cost only time, so the
// tests also look at how much the walk has to read itself.
#include <random>

#include "archive/fixtures.hpp"
#include "archive/rar/catalog.hpp"
#include "archive/rar/headers/header_scanner.hpp"

namespace gunrar::test {
namespace {

using archive::HeaderBlock;

// Stands for a file. Reads that touch `failing_offset` fail.
class WatchedSource final : public archive::Source {
 public:
  explicit WatchedSource(const std::string& bytes) : Source(bytes.size(), {}, {}), bytes_(bytes) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    if (failing_offset - offset < into.size()) {
      return Status::io(GUNRAR_IO_READ, EIO, {});
    }
    bytes_.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
    (std::this_thread::get_id() == walker_ ? walked_bytes : gathered_bytes) += into.size();
    return {};
  }

  uint64_t failing_offset = UINT64_MAX;
  mutable std::atomic<uint64_t> walked_bytes = 0, gathered_bytes = 0;

 private:
  const std::string& bytes_;
  const std::thread::id walker_ = std::this_thread::get_id();
};

struct Walk {
  std::vector<std::pair<std::string, uint64_t>> members;  // their names, and where their data lies
  std::string damage;
  // The bytes that the helpers read, and those that the walk did.
  uint64_t gathered_bytes = 0, other_bytes = 0;
  uint64_t helper_memory = 0;
};

Walk walk(const WatchedSource& source, unsigned cores, bool awaits_helpers = true) {
  const Interruption never;
  archive::Keyring keyring({}, never);
  archive::HeaderMemory memory;
  auto scanner = archive::HeaderScanner::start(source, keyring);
  (*scanner)->allow_helpers(memory, {cores, awaits_helpers});
  Walk done;
  source.walked_bytes = source.gathered_bytes = 0;
  archive::FileHeader header;
  for (archive::KeptHeader parsed; (parsed = (*scanner)->take_parsed()) ||
                                   (*scanner)->next(header) != HeaderBlock::Kind::kEnd;) {
    const archive::FileHeader& member = parsed ? *parsed : header;
    done.members.emplace_back(member.entry.name, member.data_offset);
  }
  done.damage = (*scanner)->damage().message();
  scanner->reset();
  done.helper_memory = memory.helper_bytes();
  done.gathered_bytes = source.gathered_bytes;
  done.other_bytes = source.walked_bytes;
  return done;
}

struct Listing {
  // Of each member: its name, flags and volume, where its data lies, and whether it has a fault.
  std::vector<std::tuple<std::string, uint32_t, uint32_t, uint64_t, bool>> members;
  std::tuple<uint32_t, uint64_t, uint64_t> summary;
  uint32_t block_count = 0;
  size_t members_in_runs = 0;
};

// As SetLoader would list it, as the second volume of a set.
Listing list(const std::string& bytes, unsigned cores) {
  const Interruption never;
  archive::Keyring keyring({}, never);
  archive::Catalog catalog(false);
  catalog.begin_volume(std::make_unique<WatchedSource>(bytes), false);
  catalog.begin_volume(std::make_unique<WatchedSource>(bytes), false);
  const auto started = archive::HeaderScanner::start(catalog.volume(1), keyring);
  archive::HeaderScanner& scanner = **started;
  scanner.allow_helpers(catalog.memory(),
                        {.threads = cores, .awaits_helpers = true, .prepare = catalog.preparer()});
  Listing listing;
  while (true) {
    if (const auto* run = scanner.coming_run(); run != nullptr && catalog.try_add(*run)) {
      listing.members_in_runs += run->headers.size();
      scanner.pass_run(*run);
      continue;
    }
    archive::KeptHeader header = scanner.take_parsed();
    if (!header && scanner.next(*(header = archive::make_header(catalog.memory().own_arena()))) ==
                       HeaderBlock::Kind::kEnd) {
      break;
    }
    catalog.add(std::move(header), scanner.damage());
  }
  for (size_t index = 0; index < catalog.member_count(); ++index) {
    const Entry& entry = catalog.member(index).entry();
    listing.members.emplace_back(entry.name, entry.flags, entry.first_volume,
                                 catalog.member(index).header.data_offset, entry.fault.ok());
  }
  const EntrySummary& all = catalog.summary();
  listing.summary = {all.flags, all.least_dictionary, all.largest_dictionary};
  listing.block_count = scanner.sound_block_count();
  return listing;
}

class Gatherer : public testing::TestWithParam<gunrar_format> {
 protected:
  static constexpr size_t kMembers = 4000;

  [[nodiscard]] static bool is_rar5() { return GetParam() == GUNRAR_FORMAT_RAR5; }
  static std::string member(const TestMember& one) {
    return is_rar5() ? rar5::member(one) : rar4::member(one);
  }

  // Every `nesting`th member is an archive itself, whose headers mislead the helpers.
  static std::string archive_of(size_t count, size_t nesting) {
    std::mt19937 random(count);
    std::string bytes = is_rar5() ? rar5::start() : rar4::start();
    for (size_t index = 1; index <= count; ++index) {
      bytes +=
          member({std::to_string(index), index % nesting == 0 ? archive_of(5, SIZE_MAX)
                                                              : std::string(random() % 6000, 'x')});
    }
    return bytes + (is_rar5() ? rar5::end() : rar4::end());
  }

  static void expect_same_as_alone(const WatchedSource& source) {
    const Walk alone = walk(source, 1);
    for (const bool awaits_helpers : {true, false}) {
      const Walk helped = walk(source, 8, awaits_helpers);
      EXPECT_EQ(helped.members, alone.members);
      EXPECT_EQ(helped.damage, alone.damage);
    }
  }
};

TEST_P(Gatherer, LeavesTheWalkLittleToRead) {
  const std::string bytes = archive_of(kMembers, SIZE_MAX);
  const WatchedSource source(bytes);
  const Walk helped = walk(source, 8);
  EXPECT_EQ(helped.members.size(), kMembers);
  EXPECT_LT(helped.other_bytes, bytes.size() / 10);
  EXPECT_GT(walk(source, 1).other_bytes, bytes.size() / 2);
  expect_same_as_alone(source);
}

// The first compressed member claims to be solid, and comes in the middle of a range.
TEST_P(Gatherer, ListsWholeRangesAsItWouldEachHeader) {
  constexpr uint64_t kRar4SolidFlag = 0x10, kRar5SolidBit = 0x40;
  std::string bytes = is_rar5() ? rar5::start() : rar4::start();
  for (size_t index = 0; index < 2 * kMembers; ++index) {
    TestMember one{std::to_string(index), index == 3000 ? archive_of(5, SIZE_MAX) : "some bytes"};
    if (index > 1000 && index % 3 != 0) {
      one.flags = is_rar5() ? 0 : kRar4SolidFlag;
      one.compression = is_rar5() ? kRar5SolidBit | 3 << 7 | index / 2000 << 10 : 3 | 29 << 8;
    }
    one.split_after = index == 4000;
    one.split_before = index == 5000;
    bytes += member(one);
  }
  bytes += is_rar5() ? rar5::end() : rar4::end();
  const Listing alone = list(bytes, 1), helped = list(bytes, 8);
  EXPECT_EQ(alone.members.size(), 2 * kMembers);
  EXPECT_EQ(helped.members, alone.members);
  EXPECT_EQ(helped.summary, alone.summary);
  EXPECT_EQ(helped.block_count, alone.block_count);
  EXPECT_GT(helped.members_in_runs, kMembers);
}

TEST_P(Gatherer, GoesOnAfterAsManyHeadersAsItMayKeep) {
  std::string bytes = is_rar5() ? rar5::start() : rar4::start();
  const std::string one = member({"a", "some bytes"});
  constexpr size_t kMany = 120'000;
  for (size_t index = 0; index < kMany; ++index) {
    bytes += one;
  }
  bytes += is_rar5() ? rar5::end() : rar4::end();
  const Walk helped = walk(WatchedSource(bytes), 8);
  EXPECT_EQ(helped.members.size(), kMany);
  EXPECT_EQ(helped.damage, "");
  EXPECT_LT(helped.other_bytes, bytes.size() / 10);
}

TEST_P(Gatherer, ListsNoMemberOfANestedArchive) {
  const std::string bytes = archive_of(kMembers / 2, 2);
  const WatchedSource source(bytes);
  const Walk helped = walk(source, 8);
  EXPECT_EQ(helped.members.size(), kMembers / 2);
  EXPECT_GT(helped.gathered_bytes, 4 * helped.other_bytes);
  expect_same_as_alone(source);
}

TEST_P(Gatherer, KeepsLittleOfWhatItParsedInVain) {
  const std::string one = member({"a", "some bytes"});
  const auto repeated = [&](size_t count) {
    std::string many;
    while (count-- != 0) {
      many += one;
    }
    return many;
  };
  // Each run of members starts the helpers, which then meet only the headers inside the next.
  constexpr size_t kRuns = 6;
  const std::string run = repeated(300) + member({"nested", repeated(60'000)});
  std::string bytes = is_rar5() ? rar5::start() : rar4::start();
  for (size_t index = 0; index < kRuns; ++index) {
    bytes += run;
  }
  bytes += is_rar5() ? rar5::end() : rar4::end();
  const Walk helped = walk(WatchedSource(bytes), 8);
  EXPECT_EQ(helped.members.size(), kRuns * 301);
  EXPECT_GT(helped.helper_memory, 16 * kMiB);
  EXPECT_LT(helped.helper_memory, 64 * kMiB);
}

TEST_P(Gatherer, ChangesNothingAboutDamage) {
  std::string bytes = archive_of(kMembers, SIZE_MAX);
  const Walk sound = walk(WatchedSource(bytes), 1);
  for (size_t index = 200; index < kMembers; index += 97) {
    bytes[sound.members[index].second - 1 - index % 20] ^= 1;
  }
  bytes.resize(bytes.size() - 100'000);
  const WatchedSource source(bytes);
  EXPECT_LT(walk(source, 8).members.size(), kMembers - 50);
  expect_same_as_alone(source);
}

TEST_P(Gatherer, LeavesAFailedReadToTheWalk) {
  const std::string bytes = archive_of(kMembers, SIZE_MAX);
  WatchedSource source(bytes);
  source.failing_offset = walk(source, 1).members[kMembers / 2].second - 1;
  const Walk helped = walk(source, 8);
  EXPECT_LE(helped.members.size(), kMembers / 2);
  EXPECT_EQ(helped.damage, walk(source, 1).damage);
}

TEST_P(Gatherer, ReadsLittleOfALargeMember) {
  std::string bytes = archive_of(200, SIZE_MAX);
  bytes.resize(bytes.size() - (is_rar5() ? rar5::end() : rar4::end()).size());
  bytes += member({"large", std::string(20 * kMiB, 'x')});
  const Walk helped = walk(WatchedSource(bytes), 8);
  EXPECT_EQ(helped.members.size(), 201U);
  EXPECT_LT(helped.gathered_bytes + helped.other_bytes, bytes.size() / 4);
}

// The search goes by batches, and a mark may lie in the batch after the one that its header starts
// in. Marks that stand side by side must not hide each other either.
TEST(FindMarked, AsksAtEveryPlaceThatHasTheMark) {
  constexpr archive::HeaderMark kMark{'m', 5, 6};
  std::mt19937 random(1);
  for (const size_t rarity : {3, 40, 3000}) {
    std::string bytes(50 * kKiB + rarity, '.');
    std::ranges::generate(bytes, [&] { return random() % rarity == 0 ? 'm' : '.'; });
    std::vector<uint64_t> expected;
    for (size_t offset = 0; offset + kMark.last_place < bytes.size(); ++offset) {
      if (bytes[offset + kMark.first_place] == 'm' || bytes[offset + kMark.last_place] == 'm') {
        expected.push_back(offset);
      }
    }
    const WatchedSource source(bytes);
    const Interruption never;
    archive::SourceWindow window(source, never);
    const auto find_from = [&](uint64_t offset, uint64_t end) {
      return archive::find_marked(window, offset, end, kMark, [](Bytes) { return true; });
    };
    std::vector<uint64_t> found;
    for (uint64_t offset = 0; (offset = find_from(offset, bytes.size())) < bytes.size();) {
      found.push_back(offset++);
    }
    EXPECT_EQ(found, expected);
    EXPECT_EQ(find_from(0, expected[0] / 2), expected[0] / 2);
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, Gatherer,
                         testing::Values(GUNRAR_FORMAT_RAR4, GUNRAR_FORMAT_RAR5));

}  // namespace
}  // namespace gunrar::test
