// What sound members leave on disk.
#include <atomic>
#include <thread>

#include "output/directory_fixture.hpp"

namespace gunrar::test {
namespace {

using Directory = DirectoryFixture;

size_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_P(Directory, MakesEveryKindOfMember) {
  EXPECT_EQ(extract({file("a/b/c", "hello"), file("empty", ""), folder("d/e"), link_to("l", "a/b"),
                     old_link_to("d/old", "../empty")}),
            Statuses(5, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "/"},
                                 {"a/b", "/"},
                                 {"a/b/c", "hello"},
                                 {"empty", ""},
                                 {"d", "/"},
                                 {"d/e", "/"},
                                 {"d/old", "-> ../empty"},
                                 {"l", "-> a/b"}}));
}

TEST_P(Directory, CreatesTheRootOnlyWhenNeeded) {
  extract({file("a", "").failing(GUNRAR_WRONG_PASSWORD)});
  EXPECT_FALSE(std::filesystem::exists(root));
}

TEST_P(Directory, LastOfOneNameWins) {
  EXPECT_EQ(
      extract({file("a", "1"), file("./a", "2"), file("a", "3"), link_to("b", "a"), file("b", "4"),
               file("c"), link_to("c", "a"), file("d"), folder("d"), file("d/e", "5")}),
      Statuses(10, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "3"}, {"b", "4"}, {"c", "-> a"}, {"d", "/"}, {"d/e", "5"}}));
}

TEST_P(Directory, FilesAndFoldersClashInArchiveOrder) {
  EXPECT_EQ(extract({file("a"), file("a/b"), file("c/d"), file("c"), file("c/e")}),
            (Statuses{GUNRAR_OK, GUNRAR_IO, GUNRAR_OK, GUNRAR_IO, GUNRAR_OK}));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "x"}, {"c", "/"}, {"c/d", "x"}, {"c/e", "x"}}));
}

TEST_P(Directory, DirectoryReplacesAFileOnDiskBeforeItIsFilled) {
  put(root / "d", "old");
  EXPECT_EQ(extract({folder("d"), file("d/a")}), Statuses(2, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"d", "/"}, {"d/a", "x"}}));
}

TEST_P(Directory, SkipKeepsTheFirstOfOneName) {
  overwrite = GUNRAR_OVERWRITE_SKIP;
  put(root / "a", "old");
  EXPECT_EQ(extract({file("a"), file("b", "1"), file("b", "2"), link_to("b", "a"), folder("a")}),
            (Statuses{GUNRAR_SKIPPED, GUNRAR_OK, GUNRAR_SKIPPED, GUNRAR_SKIPPED, GUNRAR_SKIPPED}));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "old"}, {"b", "1"}}));
}

TEST_P(Directory, RenameNumbersInArchiveOrder) {
  overwrite = GUNRAR_OVERWRITE_RENAME;
  put(root / "a.tar.gz", "old");
  EXPECT_EQ(extract({file("a.tar.gz", "1"), file("a.tar.gz", "2"), file("a.tar(1).gz", "3"),
                     file("d.x/e", "4"), file("d.x/e", "5")}),
            Statuses(5, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"a.tar.gz", "old"},
                                 {"a.tar(1).gz", "1"},
                                 {"a.tar(2).gz", "2"},
                                 {"a.tar(1)(1).gz", "3"},
                                 {"d.x", "/"},
                                 {"d.x/e", "4"},
                                 {"d.x/e(1)", "5"}}));
  EXPECT_STREQ(destination->final_path(1), "a.tar(2).gz");
}

TEST_P(Directory, HardLinksShareAndCopiesDoNot) {
  EXPECT_EQ(extract({file("a", "data"), reference(GUNRAR_ENTRY_HARD_LINK, "d/b", 0),
                     reference(GUNRAR_ENTRY_FILE_COPY, "c", 0).mode(0600),
                     reference(GUNRAR_ENTRY_HARD_LINK, "d/b", 0)}),
            Statuses(4, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "data"}, {"c", "data"}, {"d", "/"}, {"d/b", "data"}}));
  EXPECT_EQ(stat_of("d/b").st_ino, stat_of("a").st_ino);
  EXPECT_NE(stat_of("c").st_ino, stat_of("a").st_ino);
  EXPECT_EQ(mode_of("c"), 0600U);
}

TEST_P(Directory, ReplacedSourceIsNotDuplicated) {
  extract({file("a", "1"), file("a", "2"), reference(GUNRAR_ENTRY_FILE_COPY, "b", 0),
           reference(GUNRAR_ENTRY_FILE_COPY, "c", 1)});
  EXPECT_EQ(tree_of(root), (Tree{{"a", "2"}, {"b", "resent"}, {"c", "2"}}));
}

TEST_P(Directory, RestoresModes) {
  extract({file("all").mode(0100777), file("plain").from_windows(0x20),
           file("read-only").from_windows(0x21), folder("windows").from_windows(0x11),
           folder("d").mode(0700), folder("d").mode(0500), file("d/a").mode(0400)});
  EXPECT_EQ(mode_of("all"), 0777U);
  EXPECT_EQ(mode_of("plain"), 0644U);
  EXPECT_EQ(mode_of("read-only"), 0444U);
  EXPECT_EQ(mode_of("windows"), 0755U);
  EXPECT_EQ(mode_of("d"), 0500U);
  EXPECT_EQ(mode_of("d/a"), 0400U);
  chmod((root / "d").c_str(), 0700);
}

TEST_P(Directory, RestoresTimesToTheNanosecond) {
  constexpr gunrar_time kTime{1'234'567'890, 123'456'789};
  flags = GUNRAR_JOB_RESTORE_ACCESSED;
  extract({folder("d").times(kTime), file("d/a").times(kTime, {77, 5}),
           link_to("d/l", "a").times({99, 1})});
  for (const char* name : {"d", "d/a"}) {
    EXPECT_EQ(stat_of(name).st_mtim.tv_sec, kTime.seconds) << name;
    EXPECT_EQ(stat_of(name).st_mtim.tv_nsec, kTime.nanoseconds) << name;
  }
  EXPECT_EQ(stat_of("d/a").st_atim.tv_sec, 77);
  EXPECT_EQ(stat_of("d/l").st_mtim.tv_sec, 99);
}

TEST_P(Directory, FlagsLeaveThingsOut) {
  flags = GUNRAR_JOB_IGNORE_ATTRIBUTES | GUNRAR_JOB_IGNORE_MODIFIED | GUNRAR_JOB_SKIP_SYMLINKS;
  EXPECT_EQ(extract({file("a").mode(0700).times({5, 0}, {6, 0}), link_to("l", "a")}),
            (Statuses{GUNRAR_OK, GUNRAR_SKIPPED}));
  EXPECT_EQ(mode_of("a"), 0644U);
  EXPECT_GT(stat_of("a").st_mtim.tv_sec, 6);
  EXPECT_GT(stat_of("a").st_atim.tv_sec, 6);
  EXPECT_EQ(tree_of(root), (Tree{{"a", "x"}}));
}

TEST_P(Directory, ManyThreadsShareFewDescriptors) {
  constexpr size_t kFolders = 150;
  constexpr size_t kNames = 600;
  std::vector<Item> members;
  Tree expected;
  for (size_t index = 0; index < 2 * kNames; ++index) {
    const std::string parent = std::to_string(index % kFolders);
    const std::string name = parent + "/" + std::to_string(index % kNames);
    members.push_back(file(name, std::to_string(index)));
    expected[parent] = "/";
    expected[name] = std::to_string(index);
  }
  const size_t descriptors_before = open_descriptors();
  admit(std::move(members));
  std::atomic<size_t> next = 0;
  std::vector<std::thread> writers(8);
  for (std::thread& writer : writers) {
    writer = std::thread([&] {
      for (size_t slot = next++; slot < items.size(); slot = next++) {
        EXPECT_EQ(send(slot), GUNRAR_OK);
      }
    });
  }
  for (std::thread& writer : writers) {
    writer.join();
  }
  EXPECT_LT(open_descriptors(), descriptors_before + 40);
  for (size_t slot = 0; slot < items.size(); ++slot) {
    EXPECT_EQ(commit(slot, GUNRAR_OK), GUNRAR_OK);
  }
  EXPECT_TRUE(destination->finish().ok());
  EXPECT_EQ(open_descriptors(), descriptors_before);
  EXPECT_EQ(tree_of(root), expected);
}

INSTANTIATE_TEST_SUITE_P(Output, Directory, both_stagings(), staging_name);

}  // namespace
}  // namespace gunrar::test
