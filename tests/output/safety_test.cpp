// Hostile names and links. The fixture checks after each test that nothing outside has changed.
#include "output/directory_fixture.hpp"

namespace gunrar::test {
namespace {

using namespace std::string_literals;
using Safety = DirectoryFixture;

TEST_P(Safety, RefusesDotDotNulAndEmptyNames) {
  EXPECT_EQ(extract({file("../outside/secret"), file("a/../../b"), file("a/.."), folder("../c"),
                     link_to("../d", "e"), file("f\0/g"s), file(""), file("/./")}),
            Statuses(8, GUNRAR_UNSAFE_PATH));
  EXPECT_EQ(tree_of(root), Tree{});
}

TEST_P(Safety, AbsolutePathsLandUnderTheRoot) {
  const std::filesystem::path absolute = outside / "secret";
  EXPECT_EQ(extract({file(absolute, "new")}), Statuses{GUNRAR_OK});
  EXPECT_EQ(tree_of(root).at(absolute.relative_path()), "new");
}

TEST_P(Safety, DrivesAndBackslashesAreOrdinaryCharacters) {
  extract({file("C:/a"), file("..\\outside\\b"), file("...")});
  EXPECT_EQ(tree_of(root),
            (Tree{{"C:", "/"}, {"C:/a", "x"}, {"..\\outside\\b", "x"}, {"...", "x"}}));
}

TEST_P(Safety, RefusesLinksThatLeadOutside) {
  EXPECT_EQ(
      extract({link_to("a", outside), link_to("b", "../outside"), link_to("c/d", "../.."),
               link_to("./././e", ".."), old_link_to("f", "../outside"), link_to("g", ""),
               old_link_to("h", "..\0x"s), link_to("i", "..\\outside").from_windows(0),
               link_to("j", "\\??\\C:\\x").from_windows(0), link_to("k", "C:\\x").from_windows(0)}),
      Statuses(10, GUNRAR_UNSAFE_PATH));
  EXPECT_EQ(tree_of(root), Tree{});
}

TEST_P(Safety, RefusesChainsThatWouldLeadOutside) {
  EXPECT_EQ(extract({link_to("early", "here/.."), link_to("here", "."), link_to("late", "here/.."),
                     link_to("here/up", "..")}),
            (Statuses{GUNRAR_UNSAFE_PATH, GUNRAR_OK, GUNRAR_UNSAFE_PATH, GUNRAR_UNSAFE_PATH}));
  EXPECT_EQ(tree_of(root), (Tree{{"here", "-> ."}}));
}

TEST_P(Safety, KeepsChainsAndLoopsThatStayInside) {
  EXPECT_EQ(extract({link_to("d/up", ".."), link_to("a", "d/up/d"), link_to("loop", "loop"),
                     link_to("b", "loop"), link_to("w", "d\\up").from_windows(0)}),
            Statuses(5, GUNRAR_OK));
  EXPECT_EQ(tree_of(root).at("w"), "-> d/up");
}

TEST_P(Safety, LinkCannotTakeThePlaceOfAFolder) {
  EXPECT_EQ(extract({link_to("d/up", ".."), link_to("d", ".")}), (Statuses{GUNRAR_OK, GUNRAR_IO}));
  EXPECT_EQ(tree_of(root), (Tree{{"d", "/"}, {"d/up", "-> .."}}));
}

TEST_P(Safety, NothingIsWrittenThroughALinkFromTheArchive) {
  EXPECT_EQ(extract({folder("d"), link_to("l", "d"), file("l/a"), folder("l/b")}),
            (Statuses{GUNRAR_OK, GUNRAR_OK, GUNRAR_UNSAFE_PATH, GUNRAR_UNSAFE_PATH}));
  EXPECT_EQ(tree_of(root), (Tree{{"d", "/"}, {"l", "-> d"}}));
}

TEST_P(Safety, NothingGoesThroughALinkOnDisk) {
  std::filesystem::create_directory(root);
  std::filesystem::create_symlink(outside, root / "l");
  const auto permissions = std::filesystem::status(outside).permissions();
  EXPECT_EQ(extract({file("l/secret"), file("l/d/a"), folder("l").mode(0700), link_to("l/b", "c"),
                     link_to("via", "l/secret")}),
            Statuses(5, GUNRAR_UNSAFE_PATH));
  EXPECT_EQ(std::filesystem::status(outside).permissions(), permissions);
}

// Folders that exist are opened several levels at a time.
TEST_P(Safety, NothingGoesThroughALinkHalfWayDownAPath) {
  std::filesystem::create_directories(root / "a/real/b/c");
  std::filesystem::create_directories(outside / "b/c");
  std::filesystem::create_symlink("real", root / "a/in");
  std::filesystem::create_symlink(outside, root / "a/out");
  EXPECT_EQ(extract({file("a/in/b/c/x"), file("a/out/b/c/x"), file("a/real/b/c/y")}),
            (Statuses{GUNRAR_UNSAFE_PATH, GUNRAR_UNSAFE_PATH, GUNRAR_OK}));
  EXPECT_EQ(tree_of(root / "a/real/b/c"), (Tree{{"y", "x"}}));
  EXPECT_TRUE(std::filesystem::is_empty(outside / "b/c"));
  std::filesystem::remove_all(outside / "b");
}

TEST_P(Safety, LinksOnDiskAreReplacedNotWrittenThrough) {
  std::filesystem::create_directory(root);
  std::filesystem::create_symlink(outside / "secret", root / "soft");
  std::filesystem::create_symlink(outside / "new", root / "dangling");
  std::filesystem::create_hard_link(outside / "secret", root / "hard");
  EXPECT_EQ(extract({file("soft"), file("dangling"), file("hard")}), Statuses(3, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"soft", "x"}, {"dangling", "x"}, {"hard", "x"}}));
}

TEST_P(Safety, FolderSwappedForALinkInMidWriteIsNotFollowed) {
  admit({file("d/a")});
  ASSERT_TRUE(destination->write(0, 0, bytes_of("x")).ok());
  std::filesystem::rename(root / "d", root / "moved");
  std::filesystem::create_symlink(outside, root / "d");
  EXPECT_TRUE(destination->close(0, {}).ok());
  EXPECT_EQ(tree_of(root / "moved"), (Tree{{"a", "x"}}));
}

TEST_P(Safety, RefusesReferencesThatPointOutside) {
  std::vector<Item> members{reference(GUNRAR_ENTRY_HARD_LINK, "a", 0),
                            reference(GUNRAR_ENTRY_FILE_COPY, "b", 0)};
  for (Item& member : members) {
    member.entry.link_target = "../outside/secret";
  }
  EXPECT_EQ(extract(members), Statuses(2, GUNRAR_UNSAFE_PATH));
}

TEST_P(Safety, SymlinksAreNeverDuplicated) {
  extract({link_to("d/up", "../outside"), reference(GUNRAR_ENTRY_HARD_LINK, "up", 0)});
  EXPECT_EQ(tree_of(root).at("up"), "resent");
}

TEST_P(Safety, WhatWasOnDiskIsNeverDuplicated) {
  overwrite = GUNRAR_OVERWRITE_SKIP;
  put(root / "private", "mine");
  extract({file("private"), reference(GUNRAR_ENTRY_FILE_COPY, "copy", 0),
           reference(GUNRAR_ENTRY_HARD_LINK, "link", 0)});
  EXPECT_EQ(tree_of(root), (Tree{{"private", "mine"}, {"copy", "resent"}, {"link", "resent"}}));
}

TEST_P(Safety, SetuidNeedsItsFlag) {
  extract({file("a").mode(06755), folder("d").mode(03755)});
  EXPECT_EQ(mode_of("a"), 0755U);
  EXPECT_EQ(mode_of("d"), 01755U);
  flags = GUNRAR_JOB_KEEP_SETUID;
  extract({file("a").mode(04755)});
  EXPECT_EQ(mode_of("a"), 04755U);
}

TEST_P(Safety, TheRootKeepsItsMode) {
  EXPECT_EQ(extract({folder(".").mode(0777), folder("/").mode(0)}), Statuses(2, GUNRAR_OK));
  EXPECT_EQ(mode_of("."), 0755U);
}

TEST_P(Safety, RefusesOverlongNamesAndTargets) {
  std::string deep;
  while (deep.size() < 5000) {
    deep += "d/";
  }
  EXPECT_EQ(extract({file(deep + "a"), file(std::string(300, 'n')), old_link_to("l", deep)}),
            Statuses(3, GUNRAR_IO));
  EXPECT_EQ(tree_of(root), Tree{});
}

INSTANTIATE_TEST_SUITE_P(Output, Safety, both_stagings(), staging_name);

}  // namespace
}  // namespace gunrar::test
