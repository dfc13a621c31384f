// include/gunrar/gunrar.hpp, which the command is built on.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "gunrar/gunrar.hpp"
#include "support/files.hpp"

namespace gunrar::test {
namespace {

static_assert(std::ranges::forward_range<Archive> && std::ranges::forward_range<Job>);

// a.txt, d/b.log and d/sub/c.txt, the last of which holds "deep\n".
const std::string kStored = "testdata/cli/stored.rar";
constexpr std::array<uint64_t, 1> kLastMember{2};

TEST(Wrapper, ListsAnArchiveInMemory) {
  const ByteVector bytes = read_file(kStored);
  std::vector<std::string> names;
  for (const Entry& entry : Archive(std::as_bytes(std::span(bytes)))) {
    names.emplace_back(entry.name);
  }
  EXPECT_EQ(names, (std::vector<std::string>{"a.txt", "d/b.log", "d/sub/c.txt"}));
}

TEST(Wrapper, AFailedCallThrowsItsCause) {
  try {
    const Archive absent("testdata/cli/absent.rar");
    FAIL() << "it opened";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), GUNRAR_IO);
    EXPECT_EQ(error.system_error(), ENOENT);
    EXPECT_EQ(error.path(), "testdata/cli/absent.rar");
  }
}

TEST(Wrapper, PacksMembersEndToEnd) {
  const Context context;
  std::string memory(8192, '\0');
  std::array<uint64_t, 4> offsets{};
  const auto bytes = std::as_writable_bytes(std::span(memory));
  context.submit(Archive(kStored), Request::to_packed(bytes, offsets)).check();
  EXPECT_EQ(memory.substr(offsets[2], offsets[3] - offsets[2]), "deep\n");
  EXPECT_THROW(static_cast<void>(context.submit(
                   Archive(kStored), Request::to_packed(bytes, std::span(offsets).first(3)))),
               Error);
}

TEST(Wrapper, CallbacksSurviveAMoveOfTheJob) {
  const Context context;
  std::string received;
  Request request = Request::to_callback([&](uint64_t, std::span<const std::byte> bytes) {
    received.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return true;
  });
  request.members = kLastMember;
  std::vector<Job> jobs;
  jobs.push_back(context.submit(Archive(kStored), std::move(request)));
  EXPECT_EQ(jobs.front().wait(), GUNRAR_OK);
  EXPECT_EQ(received, "deep\n");
}

TEST(Wrapper, AnEmptySelectionSelectsNothing) {
  const Context context;
  Request request;
  request.members = std::span<const uint64_t>();
  Job job = context.submit(Archive(kStored), std::move(request));
  job.check();
  EXPECT_EQ(job.size(), 0U);
}

TEST(Wrapper, SelectsAndRenames) {
  const Context context;
  const TemporaryFolder folder;
  Request request = Request::to_directory(folder.path());
  request.on_select = [](const gunrar_entry& entry, std::string& path) {
    path = "renamed";
    return entry.index == kLastMember[0];
  };
  context.submit(Archive(kStored), std::move(request)).check();
  EXPECT_EQ(read_file(folder.path() / "renamed"), bytes_of("deep\n"));
}

TEST(Wrapper, AFailedJobIsAValueUntilChecked) {
  const Context context;
  Job job = context.submit(Archive("testdata/cli/secret.rar"));
  EXPECT_EQ(job.wait(), GUNRAR_PASSWORD_NEEDED);
  EXPECT_EQ(std::ranges::count(job, GUNRAR_PASSWORD_NEEDED, &gunrar_result::status), 3);
  EXPECT_THROW(job.check(), Error);
}

TEST(Wrapper, FindsAMemberAndReadsItAsAFile) {
  const Context context;
  const Archive archive(kStored);
  EXPECT_EQ(archive.find("absent"), std::nullopt);
  EXPECT_EQ(archive.entries(1, 100).size(), archive.size() - 1);
  Reader reader = context.open(archive, archive.find("d/sub/c.txt").value());
  std::string text(8, '.');
  reader.seek(2);
  EXPECT_EQ(reader.read(std::as_writable_bytes(std::span(text))), 3U);
  EXPECT_FALSE(reader.has_skipped());
  reader.seek(0);
  EXPECT_EQ(reader.read(std::as_writable_bytes(std::span(text))), 5U);
  EXPECT_EQ(text, "deep\n...");
  EXPECT_EQ(context.stats().stored_bytes, 5U);

  Sized<gunrar_job_options> options;
  options.flags = GUNRAR_JOB_UNVERIFIED_SEEKS;
  Reader unverified = context.open(archive, archive.find("d/sub/c.txt").value(), options);
  unverified.seek(2);
  EXPECT_EQ(unverified.read(std::as_writable_bytes(std::span(text))), 3U);
  EXPECT_TRUE(unverified.has_skipped());
  EXPECT_THROW(static_cast<void>(context.open(Archive("testdata/cli/secret.rar"), 0)), Error);
}

TEST(Wrapper, TakesEvents) {
  const Context context;
  Request request = Request::to_events();
  request.members = kLastMember;
  Job job = context.submit(Archive(kStored), std::move(request));
  EXPECT_GE(job.descriptor(), 0);
  EXPECT_EQ(job.next_event().type, GUNRAR_EVENT_MEMBER_START);
  EXPECT_EQ(job.next_event().size, 5U);
  EXPECT_EQ(job.next_event().type, GUNRAR_EVENT_MEMBER_END);
  EXPECT_EQ(job.next_event().type, GUNRAR_EVENT_DONE);
  EXPECT_EQ(job.results(0, 9).size(), 1U);
}

}  // namespace
}  // namespace gunrar::test
