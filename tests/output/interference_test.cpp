// What another program does to the destination during a job, and what a sandbox refuses.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "os/descriptor.hpp"
#include "output/directory_fixture.hpp"

namespace gunrar::test {
namespace {

namespace fs = std::filesystem;

using Interference = DirectoryFixture;

TEST_P(Interference, AFileThatAppearsDuringTheJobIsReplacedOnlyOnTheCallersWord) {
  std::vector<std::string> asked;
  on_exists = [&](size_t /*slot*/, const std::string& path) {
    asked.push_back(path);
    return path == "b" ? GUNRAR_OVERWRITE_REPLACE : GUNRAR_OVERWRITE_SKIP;
  };
  admit({file("a"), file("b"), file("c")});
  put(root / "a", "theirs");
  put(root / "b", "theirs");
  Statuses statuses;
  for (size_t slot = 0; slot < items.size(); ++slot) {
    statuses.push_back(commit(slot, send(slot)));
  }
  EXPECT_TRUE(destination->finish().ok());
  EXPECT_EQ(statuses, (Statuses{GUNRAR_SKIPPED, GUNRAR_OK, GUNRAR_OK}));
  EXPECT_EQ(asked, (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(tree_of(root), (Tree{{"a", "theirs"}, {"b", "x"}, {"c", "x"}}));
}

TEST_P(Interference, CopiesAndLinksDoNotTrustASourceThatWasSwappedOrRewritten) {
  for (const bool is_swapped : {true, false}) {
    admit({file("a", "ours"), reference(GUNRAR_ENTRY_FILE_COPY, "copy", 0),
           reference(GUNRAR_ENTRY_HARD_LINK, "link", 0)});
    ASSERT_EQ(commit(0, send(0)), GUNRAR_OK);
    put(root / (is_swapped ? "other" : "a"), "evil");
    if (is_swapped) {
      fs::rename(root / "other", root / "a");
    }
    EXPECT_EQ(commit(1, GUNRAR_OK), GUNRAR_OK);
    EXPECT_EQ(commit(2, GUNRAR_OK), GUNRAR_OK);
    EXPECT_TRUE(destination->finish().ok());
    EXPECT_EQ(tree_of(root), (Tree{{"a", "evil"}, {"copy", "resent"}, {"link", "resent"}}));
  }
}

TEST_P(Interference, NoOrderOfLinksLeadsOutsideThroughOneOnDisk) {
  for (const bool step_comes_first : {true, false}) {
    fs::remove_all(root);
    fs::create_directories(root);
    fs::create_directory_symlink(outside, root / "ext");
    std::vector<Item> links{link_to("a", "b/ext/secret"), link_to("b", ".")};
    if (step_comes_first) {
      std::swap(links[0], links[1]);
    }
    EXPECT_EQ(extract(links), (Statuses{GUNRAR_OK, GUNRAR_UNSAFE_PATH}));
    EXPECT_FALSE(fs::exists(root / "a"));
  }
}

TEST_P(Interference, AMemberThatTheDiskRefusedIsNotKeptAsIfItWereDamaged) {
  flags = GUNRAR_JOB_KEEP_BROKEN;
  admit({file("a"), file("b")});
  for (const auto& [slot, cause] : {std::pair(0, Status::io(GUNRAR_IO_WRITE, ENOSPC, "a")),
                                    std::pair(1, Status(GUNRAR_TIMED_OUT))}) {
    ASSERT_TRUE(destination->write(slot, 0, bytes_of("part")).ok());
    EXPECT_TRUE(destination->close(slot, cause).ok());
    EXPECT_TRUE(destination->commit(slot, cause).ok());
  }
  EXPECT_TRUE(destination->finish().ok());
  EXPECT_EQ(tree_of(root), Tree());
}

TEST_P(Interference, AWatcherSeesEachFinishedFileUnderItsName) {
  put(root / "old", "old");
  const Descriptor watcher(inotify_init1(IN_NONBLOCK));
  ASSERT_GE(inotify_add_watch(watcher.number(), root.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO), 0);
  extract({file("new"), file("old")});
  alignas(inotify_event) std::array<char, 4096> events{};
  const ssize_t size = read(watcher.number(), events.data(), events.size());
  std::set<std::string> names;
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
    names.insert(event->name);
    at += static_cast<ssize_t>(sizeof *event + event->len);
  }
  EXPECT_TRUE(names.contains("new") && names.contains("old"));
}

// For the rest of this process.
bool refuse(int call, int error) {
  std::array<sock_filter, 4> filter{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(call), 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST_P(Interference, ExtractionAndItsGuardsHoldWhereASandboxRefusesTheNewerCalls) {
  for (const std::vector<int>& calls : std::vector<std::vector<int>>{
           {SYS_linkat}, {SYS_renameat2}, {SYS_linkat, SYS_renameat2, SYS_openat2}}) {
    fs::remove_all(root);
    put(root / "kept", "old");
    fs::create_directory_symlink(outside, root / "ext");
    const auto extract_in_sandbox = [&] {
      const bool is_refused =
          std::ranges::all_of(calls, [](int call) { return refuse(call, EPERM); });
      on_exists = [](size_t, const std::string&) { return GUNRAR_OVERWRITE_SKIP; };
      const Statuses statuses = extract({file("a"), file("kept"), link_to("out", "ext/secret")});
      _exit(is_refused && statuses == Statuses{GUNRAR_OK, GUNRAR_SKIPPED, GUNRAR_UNSAFE_PATH} ? 0
                                                                                              : 1);
    };
    EXPECT_EXIT(extract_in_sandbox(), testing::ExitedWithCode(0), "");
    EXPECT_EQ(tree_of(root),
              (Tree{{"a", "x"}, {"ext", "-> " + outside.string()}, {"kept", "old"}}));
  }
}

TEST_P(Interference, AFolderWhoseModeOrTimeCannotBeSetFailsTheJob) {
  const auto extract_in_sandbox = [&] {
    admit({folder("d").times({1000, 0})});
    const bool is_made = commit(0, GUNRAR_OK) == GUNRAR_OK;
    _exit(is_made && refuse(SYS_utimensat, EIO) && destination->finish().code() == GUNRAR_IO ? 0
                                                                                             : 1);
  };
  EXPECT_EXIT(extract_in_sandbox(), testing::ExitedWithCode(0), "");
}

TEST_P(Interference, AnErrorFromCloseFailsTheMember) {
  const auto extract_in_sandbox = [&] {
    admit({file("a")});
    _exit(refuse(SYS_close, EDQUOT) && commit(0, send(0)) == GUNRAR_IO ? 0 : 1);
  };
  EXPECT_EXIT(extract_in_sandbox(), testing::ExitedWithCode(0), "");
  EXPECT_FALSE(fs::exists(root / "a"));
}

INSTANTIATE_TEST_SUITE_P(Output, Interference, both_stagings(), staging_name);

}  // namespace
}  // namespace gunrar::test
