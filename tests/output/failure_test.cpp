// Damaged members, failing disks and killed processes lose nothing and leave nothing half made.
#include <sys/resource.h>

#include <csignal>

#include "output/directory_fixture.hpp"

namespace gunrar::test {
namespace {

using Failure = DirectoryFixture;

TEST_P(Failure, DamagedMemberLeavesTheOldFile) {
  put(root / "a", "old");
  EXPECT_EQ(
      extract({file("a").failing(GUNRAR_CHECKSUM), file("b").failing(GUNRAR_CORRUPT),
               old_link_to("l", "a").failing(GUNRAR_CHECKSUM), file("c", "good"),
               file("c").failing(GUNRAR_TRUNCATED)}),
      (Statuses{GUNRAR_CHECKSUM, GUNRAR_CORRUPT, GUNRAR_CHECKSUM, GUNRAR_OK, GUNRAR_TRUNCATED}));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "old"}, {"c", "good"}}));
}

TEST_P(Failure, KeptDamageNeverReplacesAFile) {
  flags = GUNRAR_JOB_KEEP_BROKEN;
  put(root / "a", "old");
  extract({file("a", "bad").failing(GUNRAR_CHECKSUM), file("b", "cut").failing(GUNRAR_TRUNCATED),
           file("c", "").failing(GUNRAR_WRONG_PASSWORD)});
  EXPECT_EQ(tree_of(root), (Tree{{"a", "old"}, {"a(1)", "bad"}, {"b", "cut"}}));
}

TEST_P(Failure, CancellationRemovesWhatWasUnfinished) {
  admit({file("d/a", "1"), file("d/a", "2"), file("b")});
  ASSERT_EQ(send(0), GUNRAR_OK);
  ASSERT_EQ(send(1), GUNRAR_OK);
  ASSERT_TRUE(destination->write(2, 0, bytes_of("part")).ok());
  EXPECT_TRUE(destination->finish().ok());
  EXPECT_EQ(tree_of(root), (Tree{{"d", "/"}, {"d/a", "1"}}));
}

TEST_P(Failure, FailedWriteLeavesTheOldFile) {
  put(root / "a", "old");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{1000, usual.rlim_max};
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const Statuses statuses = extract({file("a", std::string(1500, 'n')), file("b")});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, usual_handler);
  EXPECT_EQ(statuses, (Statuses{GUNRAR_IO, GUNRAR_OK}));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "old"}, {"b", "x"}}));
}

TEST_P(Failure, KilledProcessLeavesNothingUnderAFinalName) {
  put(root / "a", "old");
  const auto die_in_mid_write = [&] {
    admit({file("a"), file("b")});
    if (destination->write(0, 0, bytes_of("part")).ok() &&
        destination->write(1, 0, bytes_of("part")).ok()) {
      std::raise(SIGKILL);
    }
  };
  EXPECT_EXIT(die_in_mid_write(), testing::KilledBySignal(SIGKILL), "");
  Tree left = tree_of(root);
  std::erase_if(left, [](const auto& found) { return found.first.starts_with(".gunrar-"); });
  EXPECT_EQ(left, (Tree{{"a", "old"}}));
}

TEST_P(Failure, ErrorNamesThePathAndTheCause) {
  put(root, "a file");
  admit({file("a")});
  const Status status = destination->write(0, 0, bytes_of("x"));
  ASSERT_EQ(status.code(), GUNRAR_IO);
  EXPECT_EQ(status.error()->operation, GUNRAR_IO_CREATE);
  EXPECT_EQ(status.error()->system_error, ENOTDIR);
  EXPECT_EQ(status.path(), root.string());
}

INSTANTIATE_TEST_SUITE_P(Output, Failure, both_stagings(), staging_name);

}  // namespace
}  // namespace gunrar::test
