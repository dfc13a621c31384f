// Where archives come from, and what surrounds or stands in for them.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <thread>

#include "archive/fixtures.hpp"
#include "archive/limits.hpp"
#include "archive/source/spool.hpp"

namespace gunrar::test {
namespace {

using namespace std::string_literals;

std::string many_members(size_t count, size_t size) {
  std::string bytes = rar5::start();
  for (size_t i = 0; i < count; ++i) {
    bytes += rar5::member({std::to_string(i), std::string(size, 'x')});
  }
  return bytes + rar5::end();
}

TEST(Sources, MemoryIsNotCopied) {
  const std::string bytes = read_fixture("rar5-kinds.rar");
  const auto archive = must(open_source(memory_source(bytes)));
  const Bytes view = (*archive->open_packed(index_of(*archive, "numbers.txt"), 0))->view();
  EXPECT_EQ(view.data(), &view_of(bytes)[bytes.find(numbers())]);
  EXPECT_EQ(view.size(), numbers().size());
  EXPECT_EQ(archive->stored_bytes(), bytes.size());
  EXPECT_STREQ(archive->volume_path(0), "");
  EXPECT_EQ(archive->volume_path(1), nullptr);
}

TEST(Sources, ADescriptorIsReadWholeAndMayThenBeClosed) {
  const std::string bytes = read_fixture("rar5-kinds.rar");
  std::FILE* file = std::tmpfile();
  ASSERT_EQ(std::fwrite(bytes.data(), 1, bytes.size(), file), bytes.size());
  ASSERT_EQ(std::fseek(file, 9, SEEK_SET), 0);
  const int descriptor = fileno(file);
  const off_t position = lseek(descriptor, 0, SEEK_CUR);
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.descriptor = &descriptor;
  const auto archive = must(open_source(source));
  EXPECT_EQ(lseek(descriptor, 0, SEEK_CUR), position);
  ASSERT_EQ(std::fclose(file), 0);
  EXPECT_FALSE(archive->reads_through_callbacks());
  EXPECT_EQ(content_of(*archive, "numbers.txt"), numbers());
}

TEST(Sources, ADescriptorByItselfMustBeOfARegularFile) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reading(ends[0]), writing(ends[1]);
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.descriptor = ends.data();
  EXPECT_EQ(open_source(source).status().code(), GUNRAR_INVALID_ARGUMENT);
  ends[0] = -1;
  EXPECT_EQ(open_source(source).status().code(), GUNRAR_IO);
}

// In memory, the parser looks ahead for headers. It must believe none that it only guessed.
TEST(Sources, HeadersInsideStoredMembersAreNotMembers) {
  const std::string decoys =
      rar5::member({.name = "decoy", .data = "x", .packed_size = 3}) +
      rar5::member({.name = "endless", .data = "x", .packed_size = UINT64_MAX}) + rar5::end();
  std::string bytes = rar5::start();
  Names names;
  for (size_t i = 0; i < 1000; ++i) {
    names.push_back(std::string(1 + i % 200, 'n') + std::to_string(i));
    bytes += rar5::member({.name = names.back(), .data = numbers(i % 50) + decoys});
  }
  EXPECT_EQ(names_of(*must(open_bytes(bytes + rar5::end()))), names);
  for (size_t cut = 0; cut < 400; cut += 3) {
    Server server{bytes.substr(0, bytes.size() - cut)};
    ASSERT_EQ(names_of(*must(open_bytes(server.bytes))),
              names_of(*must(open_source(server.seekable()))))
        << "cut by " << cut;
  }
}

TEST(Sources, CallbacksMayReturnFewBytes) {
  for (const auto kind : {&Server::seekable, &Server::stream}) {
    Server server{.bytes = read_fixture("rar4-kinds.rar"), .limit = 7};
    EXPECT_EQ(content_of(*must(open_source((server.*kind)())), "numbers.txt"), numbers());
  }
}

TEST(Sources, CallbackFailuresAreIoErrors) {
  for (const auto kind : {&Server::seekable, &Server::stream}) {
    Server server{.bytes = many_members(1, 1), .failing_offset = 0};
    EXPECT_EQ(open_source((server.*kind)()).status().code(), GUNRAR_IO);
  }
  Server server{.bytes = many_members(3, kMiB), .failing_offset = 2 * kMiB};
  EXPECT_EQ(open_source(server.seekable()).status().code(), GUNRAR_IO);
}

// Serves a few bytes a call, and fails from one call on until it is told otherwise.
struct Outage {
  std::string bytes;
  size_t calls_left = SIZE_MAX;

  gunrar_source source() {
    gunrar_source source = GUNRAR_INIT(gunrar_source);
    source.size = bytes.size();
    source.user = this;
    source.read_at = [](void* user, uint64_t offset, void* buffer, size_t size) -> int64_t {
      Outage& self = *static_cast<Outage*>(user);
      if (self.calls_left == 0) {
        errno = ECONNRESET;
        return -1;
      }
      --self.calls_left;
      return self.bytes.copy(static_cast<char*>(buffer), std::min<size_t>(size, 1500), offset);
    };
    return source;
  }
};

void expect_outage(const Status& status) {
  ASSERT_EQ(status.code(), GUNRAR_IO) << status.message();
  EXPECT_EQ(status.error()->system_error, ECONNRESET);
}

TEST(FailedReads, FailTheOpeningWithTheirReason) {
  const std::vector<Names> sets{{"rar5-headers.rar"},
                                {"rar4-kinds.rar"},
                                {"../recovery/record5.rar"},
                                {"../recovery/record3.rar"},
                                {"rar4-volumes.part1.rar", "rar4-volumes.part2.rar",
                                 "rar4-volumes.part3.rar", "rar4-volumes.part4.rar"}};
  for (const Names& set : sets) {
    SCOPED_TRACE(set[0]);
    std::vector<Outage> volumes(set.size());
    std::vector<gunrar_source> sources;
    for (size_t number = 0; number < set.size(); ++number) {
      volumes[number].bytes = read_fixture(set[number]);
      sources.push_back(volumes[number].source());
    }
    for (size_t calls = 0;; ++calls) {
      volumes.back().calls_left = calls;
      const Opened archive = Archive::open(sources, with_flags(GUNRAR_OPEN_RECOVERY_RECORDS));
      if (archive.ok()) {
        EXPECT_TRUE((*archive)->damage().ok());
        EXPECT_GT(calls, 0U);
        break;
      }
      expect_outage(archive.status());
    }
  }
}

TEST(FailedReads, AreNoWrongPasswordAndAreNotRemembered) {
  Outage outage{read_fixture("rar4-password.rar")};
  const char* other = "other";
  gunrar_open_options options = with_password(kPassword);
  options.passwords = &other;
  options.password_count = 1;
  const auto archive = must(open_source(outage.source(), options));
  archive->drop_read_ahead();
  outage.calls_left = 0;
  expect_outage(extract(*archive, index_of(*archive, "numbers.txt")).status());
  outage.calls_left = SIZE_MAX;
  EXPECT_EQ(content_of(*archive, "numbers.txt"), numbers());
}

TEST(FailedReads, WithoutAReasonAreEio) {
  Server server{.bytes = many_members(1, 1), .failing_offset = 0};
  errno = ENOENT;
  EXPECT_EQ(open_source(server.stream()).status().error()->system_error, EIO);
}

TEST(Sources, FailuresOfOpeningNameTheFile) {
  const std::string path = fixture_path("rar5-headers.rar");
  EXPECT_EQ(open_path(path).status().path(), path);
  EXPECT_EQ(open_path(path, with_password("wrong")).status().path(), path);
  gunrar_open_options options = with_password(kPassword);
  options.max_members = 1;
  EXPECT_EQ(open_path(path, options).status().path(), path);
}

TEST(Sources, OnePasswordNeedsNoTrialThatSequentialInputRulesOut) {
  const Keys keys = *derive_rar3_keys(Password(kPassword), {});
  TestMember member{.name = "a", .data = std::string(3 * kMiB, 'x'), .flags = 4};
  member.compression = 29 << 8;
  const char* twice[] = {"", kPassword, kPassword};
  for (const uint32_t flags : {0U, uint32_t{GUNRAR_OPEN_ASK_AGAIN}}) {
    Server server{rar4::start() + rar4::member(member) + rar4::end()};
    gunrar_open_options options{};
    options.flags = GUNRAR_OPEN_SEQUENTIAL | flags;
    options.passwords = twice;
    options.password_count = std::size(twice);
    options.on_password = [](void*, const char*, char*, size_t) { return 1; };
    const auto archive = must(open_source(server.stream(), options));
    const auto reader = archive->open_packed(0, 0);
    ASSERT_TRUE(reader.ok()) << reader.status().message();
    EXPECT_TRUE(std::ranges::equal((*reader)->aes_key(), keys.key()));
    EXPECT_EQ(archive->password_number(0), 2U);
  }
}

TEST(Sources, SmallMembersShareReadsAndLargeOnesAreSkipped) {
  Server small{many_members(5000, 300)};
  EXPECT_EQ(must(open_source(small.seekable()))->entry_count(), 5000U);
  EXPECT_LT(small.calls, 50U);
  Server large{many_members(20, 256 * kKiB)};
  EXPECT_EQ(must(open_source(large.seekable()))->entry_count(), 20U);
  EXPECT_LT(large.served, large.bytes.size() / 50);
}

TEST(Sources, APipeIsSpooled) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "pipe";
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  std::thread writer([&] { write_file(path, view_of(many_members(100, 5000))); });
  const Opened archive = open_path(path);
  writer.join();
  EXPECT_EQ(content_of(*must(archive), "99"), std::string(5000, 'x'));
}

TEST(Sources, AFileThatShrinksGivesAnError) {
  const TemporaryFolder folder;
  const std::string path = write_text(folder, "a.rar", many_members(2, 50000));
  const auto archive = must(open_path(path));
  std::filesystem::resize_file(path, 60000);
  EXPECT_TRUE(extract(*archive, 0).ok());
  const Status failure = extract(*archive, 1).status();
  EXPECT_EQ(failure.code(), GUNRAR_TRUNCATED);
  EXPECT_EQ(failure.path(), path);
}

TEST(Sources, BadDescriptionsAndPaths) {
  const TemporaryFolder folder;
  EXPECT_EQ(Archive::open({}, {}).status().code(), GUNRAR_INVALID_ARGUMENT);
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  EXPECT_EQ(open_source(source).status().code(), GUNRAR_INVALID_ARGUMENT);
  source.path = "a.rar";
  source.data = "";
  EXPECT_EQ(open_source(source).status().code(), GUNRAR_INVALID_ARGUMENT);
  EXPECT_EQ(open_path(folder.path() / "absent").status().error()->system_error, ENOENT);
  EXPECT_EQ(open_path(folder.path()).status().error()->system_error, EISDIR);
}

TEST(Spool, ReadsAcrossTheEdgeOfItsMemory) {
  std::string piece = numbers();
  while (piece.size() < kMiB) {
    piece += piece;
  }
  Spool spool;
  while (spool.size() < Spool::kMaxMemoryBytes + 2 * piece.size()) {
    EXPECT_EQ(spool.view().size(), spool.size() <= Spool::kMaxMemoryBytes ? spool.size() : 0);
    ASSERT_TRUE(spool.append(view_of(piece)).ok());
  }
  ByteVector bytes(100);
  for (const uint64_t offset : {uint64_t{0}, Spool::kMaxMemoryBytes - 50, spool.size() - 100}) {
    ASSERT_TRUE(spool.read(offset, bytes).ok());
    EXPECT_EQ(bytes, bytes_of((piece + piece).substr(offset % piece.size(), 100))) << offset;
  }
  EXPECT_FALSE(spool.read(spool.size() - 99, bytes).ok());
}

TEST(Surroundings, SelfExtractorsMayContainFalseSignatures) {
  const std::string decoys = "RE~^" + rar5::start().substr(0, 9) + rar4::start().substr(0, 9);
  for (const char* name : {"rar4-kinds.rar", "rar5-kinds.rar"}) {
    // Signatures on both sides of the edge between two reads, and at the limit.
    for (const size_t size : {size_t{2045}, size_t{2048}, archive::kMaxStubBytes}) {
      std::string program = "MZ" + decoys;
      program.resize(size, 'R');
      const auto archive = must(open_bytes(program + read_fixture(name)));
      EXPECT_EQ(archive->info().flags, uint32_t{GUNRAR_ARCHIVE_SELF_EXTRACTING});
      EXPECT_EQ(content_of(*archive, "numbers.txt"), numbers());
    }
  }
  const std::string old = rar14::start() + rar14::member({"A", "data"});
  EXPECT_EQ(content_of(*must(open_bytes(std::string(28, 'M') + "RSFX" + old)), "A"), "data");
  EXPECT_EQ(open_bytes(std::string(32, 'M') + old).status().code(), GUNRAR_NOT_RAR);
}

TEST(Surroundings, TrailingBytesAreIgnored) {
  for (const std::string& bytes :
       {read_fixture("rar5-kinds.rar") + numbers(), read_fixture("rar4-kinds.rar") + numbers(),
        rar4::start() + rar4::member({"a"}) + std::string(100, '\x1A'),
        rar14::start() + rar14::member({"A"}) + std::string(3, '\0')}) {
    EXPECT_TRUE(must(open_bytes(bytes))->damage().ok());
  }
}

TEST(Surroundings, OtherFormatsAreNamed) {
  const std::pair<std::string, const char*> cases[] = {
      {"7z\xBC\xAF\x27\x1Crest", "a 7z archive"},
      {"\xEF\xBB\xBF\n <!DOCTYPE HTML>", "an HTML page"},
      {"<html>", "an HTML page"},
      {"Rar!\x1ARev", "a RAR recovery volume"},
      {"", "an empty file"}};
  for (const auto& [bytes, description] : cases) {
    const Status failure = open_bytes(bytes).status();
    EXPECT_EQ(failure.code(), GUNRAR_NOT_RAR);
    EXPECT_EQ(failure.message(), "not a RAR, ZIP, gzip or tar archive but "s + description);
  }
  EXPECT_EQ(open_bytes(numbers()).status().message(), "not a RAR, ZIP, gzip or tar archive");
  EXPECT_EQ(open_bytes("Rar!\x1A\x07\x02\x00"s).status().code(), GUNRAR_UNSUPPORTED);
}

}  // namespace
}  // namespace gunrar::test
