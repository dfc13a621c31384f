// A file is on the disk before it replaces another, and few files wait under hidden names.
#include <algorithm>
#include <atomic>
#include <thread>

#include "output/directory_fixture.hpp"
#include "output/watched_disk.hpp"

namespace gunrar::test {
namespace {

constexpr size_t kManyFiles = 200;
constexpr size_t kFewHiddenFiles = 80;

class Waiting : public DirectoryFixture {
 protected:
  // They all have a file on disk in their way.
  std::vector<Item> many_files() {
    std::vector<Item> members;
    for (size_t index = 0; index < kManyFiles; ++index) {
      const std::string name = std::to_string(index % 3) + "/" + std::to_string(index);
      put(root / name, "old");
      members.push_back(file(name, index == 7 ? "" : name).mode(0640).times({1000, 0}));
    }
    return members;
  }

  void ask_and_replace() {
    on_exists = [](size_t, const std::string&) { return GUNRAR_OVERWRITE_REPLACE; };
  }

  [[nodiscard]] size_t hidden_files() const {
    return std::ranges::count_if(tree_of(root), [](const auto& found) {
      return found.first.find(".gunrar-") != std::string::npos;
    });
  }

  void expect_every_member_at_its_path() {
    EXPECT_EQ(hidden_files(), 0U);
    Tree tree = tree_of(root);
    for (size_t slot = 0; slot < items.size(); ++slot) {
      const std::string path = destination->final_path(slot);
      EXPECT_EQ(tree[path], items[slot].content) << path;
      EXPECT_EQ(mode_of(path), 0640U) << path;
      EXPECT_EQ(stat_of(path).st_mtim.tv_sec, 1000) << path;
    }
  }

  // The first member is slow, so all the others are written before any has its turn.
  void extract_behind_a_slow_member(std::vector<Item> members) {
    admit(std::move(members));
    Statuses sent(items.size());
    for (size_t slot = items.size(); slot-- > 0;) {
      sent[slot] = send(slot);
      EXPECT_EQ(sent[slot], items[slot].outcome);
    }
    for (size_t slot = 0; slot < items.size(); ++slot) {
      if (slot % 50 < 2) {
        EXPECT_LT(hidden_files(), kFewHiddenFiles);
      }
      EXPECT_EQ(commit(slot, sent[slot]), sent[slot]);
    }
    EXPECT_TRUE(destination->finish().ok());
    EXPECT_EQ(disk.unsynced_replacements, 0U);
  }

  WatchedDisk disk;
};

TEST_P(Waiting, EveryKindOfFileIsSyncedBeforeItReplacesAnother) {
  for (const bool asks : {false, true}) {
    std::filesystem::remove_all(root);
    disk.synced.clear();
    disk.replacements = 0;
    for (const char* name : {"file", "read-only", "link", "copy", "twice"}) {
      put(root / name, "old");
    }
    if (asks) {
      ask_and_replace();
    }
    EXPECT_EQ(extract({file("new"), file("file"), file("read-only").mode(0444),
                       reference(GUNRAR_ENTRY_HARD_LINK, "link", 0),
                       reference(GUNRAR_ENTRY_FILE_COPY, "copy", 0), file("twice"), file("twice")}),
              Statuses(7, GUNRAR_OK));
    EXPECT_EQ(disk.replacements, 6U);
    EXPECT_EQ(disk.unsynced_replacements, 0U);
  }
}

TEST_P(Waiting, NothingIsSyncedWhereNothingIsReplaced) {
  flags = GUNRAR_JOB_KEEP_BROKEN;
  put(root / "kept", "old");
  extract({file("a"), file("A"), file("d/b"), reference(GUNRAR_ENTRY_HARD_LINK, "link", 0),
           reference(GUNRAR_ENTRY_FILE_COPY, "copy", 0), file("kept").failing(GUNRAR_CHECKSUM)});
  overwrite = GUNRAR_OVERWRITE_RENAME;
  extract({file("a")});
  EXPECT_EQ(tree_of(root).size(), 9U);
  EXPECT_EQ(disk.syncs + disk.write_backs, 0U);
}

TEST_P(Waiting, AFailedSyncLeavesTheOldFile) {
  put(root / "a", "old");
  disk.sync_error = EIO;
  EXPECT_EQ(extract({file("a")}), Statuses{GUNRAR_IO});
  EXPECT_EQ(tree_of(root), (Tree{{"a", "old"}}));
  disk.sync_error = EINVAL;  // the filesystem cannot sync
  EXPECT_EQ(extract({file("a")}), Statuses{GUNRAR_OK});
}

TEST_P(Waiting, AFailedSyncInAGroupFailsOnlyItsOwnMember) {
  disk.sync_error = ENOSPC;
  const Statuses statuses = extract(many_files());
  ASSERT_EQ(std::ranges::count(statuses, GUNRAR_OK), kManyFiles - 1);
  const size_t failed = std::ranges::find(statuses, GUNRAR_IO) - statuses.begin();
  EXPECT_EQ(tree_of(root)[items.at(failed).content], "old");
  EXPECT_EQ(hidden_files(), 0U);
}

TEST_P(Waiting, ReplacingFilesAreFewAndSyncedSideBySide) {
  disk.awaited_syncs = 4;
  extract_behind_a_slow_member(many_files());
  EXPECT_GE(disk.overlapping_syncs, 4U);
  EXPECT_EQ(disk.write_backs, kManyFiles - 1);
  EXPECT_EQ(disk.syncs, kManyFiles - 1);
  expect_every_member_at_its_path();
}

TEST_P(Waiting, FewFilesAreHiddenWhileTheCallerDecides) {
  ask_and_replace();
  extract_behind_a_slow_member(many_files());
  EXPECT_EQ(disk.syncs, kManyFiles - 1);
  expect_every_member_at_its_path();
}

TEST_P(Waiting, FewFilesAreHiddenWhileTheyWaitForNumbers) {
  overwrite = GUNRAR_OVERWRITE_RENAME;
  extract_behind_a_slow_member(many_files());
  expect_every_member_at_its_path();
  EXPECT_EQ(tree_of(root)["0/99"], "old");
}

TEST_P(Waiting, FewDamagedFilesAreHidden) {
  flags = GUNRAR_JOB_KEEP_BROKEN;
  std::vector<Item> members = many_files();
  for (Item& member : members) {
    member.outcome = GUNRAR_CHECKSUM;
  }
  extract_behind_a_slow_member(std::move(members));
  expect_every_member_at_its_path();
}

TEST_P(Waiting, FewMembersOfOneNameAreHidden) {
  std::vector<Item> members;
  members.reserve(kManyFiles);
  for (size_t index = 0; index < kManyFiles; ++index) {
    members.push_back(file("a", std::to_string(index)));
  }
  extract_behind_a_slow_member(std::move(members));
  EXPECT_EQ(tree_of(root), (Tree{{"a", std::to_string(kManyFiles - 1)}}));
}

TEST_P(Waiting, CancellationRemovesAllThatWaits) {
  ask_and_replace();
  admit(many_files());
  const Tree before = tree_of(root);
  for (size_t slot = 1; slot < items.size(); ++slot) {
    ASSERT_EQ(send(slot), GUNRAR_OK);
  }
  EXPECT_TRUE(destination->finish().ok());
  EXPECT_EQ(tree_of(root), before);
}

TEST_P(Waiting, WritersRunBesideTheCommits) {
  for (const bool asks : {false, true}) {
    if (asks) {
      ask_and_replace();
    }
    admit(many_files());
    std::vector<std::atomic<bool>> is_sent(items.size());
    std::atomic<size_t> next = 0;
    std::vector<std::jthread> writers(4);
    for (std::jthread& writer : writers) {
      writer = std::jthread([&] {
        for (size_t slot = next++; slot < items.size(); slot = next++) {
          EXPECT_EQ(send(slot), GUNRAR_OK);
          is_sent[slot] = true;
        }
      });
    }
    for (size_t slot = 0; slot < items.size(); ++slot) {
      while (!is_sent[slot]) {
        std::this_thread::yield();
      }
      EXPECT_EQ(commit(slot, GUNRAR_OK), GUNRAR_OK);
    }
    writers.clear();
    EXPECT_TRUE(destination->finish().ok());
    EXPECT_EQ(disk.unsynced_replacements, 0U);
    expect_every_member_at_its_path();
  }
}

TEST_P(Waiting, NoNamelessFileIsLinkedOnZfs) {
  disk.filesystem_type = 0x2FC12FC1;
  put(root / "b", "old");
  extract({file("a"), file("b"), file("d/c")});
  EXPECT_EQ(tree_of(root), (Tree{{"a", "x"}, {"b", "x"}, {"d", "/"}, {"d/c", "x"}}));
  EXPECT_EQ(disk.nameless_links, 0U);
  disk.filesystem_type = EXT4_SUPER_MAGIC;
  extract({file("e")});
  EXPECT_EQ(disk.nameless_links != 0, GetParam() == UnverifiedFiles::kNameless);
}

INSTANTIATE_TEST_SUITE_P(Output, Waiting, both_stagings(), staging_name);

}  // namespace
}  // namespace gunrar::test
