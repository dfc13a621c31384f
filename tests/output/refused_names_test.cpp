// Extraction to a disk that refuses the names that Windows does.
#include "output/directory_fixture.hpp"
#include "output/watched_disk.hpp"

namespace gunrar::test {
namespace {

class RefusedNames : public DirectoryFixture {
 protected:
  RefusedNames() { disk.refused_characters = "?*<>|\":\\\t\xFF"; }

  WatchedDisk disk;
};

TEST_P(RefusedNames, AreKeptWhereTheDiskTakesThem) {
  disk.refused_characters = "";
  extract({file("a:/b?"), link_to("l", "a:/b?")});
  EXPECT_EQ(tree_of(root), (Tree{{"a:", "/"}, {"a:/b?", "x"}, {"l", "-> a:/b?"}}));
}

TEST_P(RefusedNames, EveryKindOfMemberGetsASubstitute) {
  flags = GUNRAR_JOB_KEEP_BROKEN;
  for (const int refusal : {EINVAL, ENOENT, EILSEQ}) {
    std::filesystem::remove_all(root);
    disk.refusal = refusal;
    Statuses expected(8, GUNRAR_OK);
    expected.back() = GUNRAR_CHECKSUM;
    EXPECT_EQ(extract({file("a?*<>|\":\tb", "1"), file("d: 1./e/f", "2"),
                       folder("d: 1.").mode(0700), reference(GUNRAR_ENTRY_HARD_LINK, "h?/link?", 1),
                       reference(GUNRAR_ENTRY_FILE_COPY, "copy?", 0), link_to("s?/l?", "../copy_"),
                       old_link_to("old?", "s_"), file("bad?").failing(GUNRAR_CHECKSUM)}),
              expected);
    EXPECT_EQ(tree_of(root), (Tree{{"a________b", "1"},
                                   {"d_ 1_", "/"},
                                   {"d_ 1_/e", "/"},
                                   {"d_ 1_/e/f", "2"},
                                   {"h_", "/"},
                                   {"h_/link_", "2"},
                                   {"copy_", "1"},
                                   {"s_", "/"},
                                   {"s_/l_", "-> ../copy_"},
                                   {"old_", "-> s_"},
                                   {"bad_", "x"}}));
    EXPECT_STREQ(destination->final_path(1), "d_ 1_/e/f");
    EXPECT_EQ(stat_of("h_/link_").st_ino, stat_of("d_ 1_/e/f").st_ino);
    EXPECT_EQ(mode_of("d_ 1_"), 0700U);
  }
}

TEST_P(RefusedNames, ASymlinkLeadsToItsTargetsSubstitute) {
  EXPECT_EQ(extract({link_to("early", "d?/a?"), file("d?/a*", "1"), file("d?/a?", "2"),
                     link_to("d?/beside", "a*"), link_to("e/folder", "../d?"),
                     link_to("dangling", "none?")}),
            Statuses(6, GUNRAR_OK));
  EXPECT_EQ(tree_of(root), (Tree{{"early", "-> d_/a_"},
                                 {"d_", "/"},
                                 {"d_/a_", "2"},
                                 {"d_/a_(1)", "1"},
                                 {"d_/beside", "-> a_(1)"},
                                 {"e", "/"},
                                 {"e/folder", "-> ../d_"},
                                 {"dangling", "-> none?"}}));
}

TEST_P(RefusedNames, MoreIsChangedOnlyIfTheFirstSubstituteIsRefusedToo) {
  extract({file("a?."), file("b?\\."), file("é\xFF"), file("aux.\\")});
  EXPECT_EQ(tree_of(root), (Tree{{"a_.", "x"}, {"b___", "x"}, {"é_", "x"}, {"_aux._", "x"}}));
}

TEST_P(RefusedNames, MembersThatComeToShareANameAreAllKept) {
  // The second time, each replaces its own file.
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(extract({file("a?.txt", "1"), file("a*.txt", "old"), file("a_.txt", "3"),
                       file("a*.txt", "2"), file("d?/x", "4"), file("d_/x", "5"), file("e_", "6"),
                       folder("e?"), file("e?/y", "7"), file("f?", "8"), file("f_/z", "9")}),
              Statuses(11, GUNRAR_OK));
    EXPECT_EQ(tree_of(root), (Tree{{"a_(1).txt", "1"},
                                   {"a_(2).txt", "2"},
                                   {"a_.txt", "3"},
                                   {"d_", "/"},
                                   {"d_/x(1)", "4"},
                                   {"d_/x", "5"},
                                   {"e_", "6"},
                                   {"e_(1)", "/"},
                                   {"e_(1)/y", "7"},
                                   {"f_(1)", "8"},
                                   {"f_", "/"},
                                   {"f_/z", "9"}}));
  }
}

TEST_P(RefusedNames, AMemberThatIsAdmittedLateDoesNotReplaceASubstitute) {
  admit({file("a?", "1")});
  ASSERT_EQ(commit(0, send(0)), GUNRAR_OK);
  const Item late = file("a_");
  ASSERT_TRUE(destination->admit(1, late.entry, "a_").ok());
  ASSERT_TRUE(destination->close(1, {}).ok());
  EXPECT_TRUE(destination->commit(1, {}).ok());
  EXPECT_TRUE(destination->finish().ok());
  EXPECT_EQ(tree_of(root), (Tree{{"a_", "1"}, {"a_(1)", ""}}));
}

TEST_P(RefusedNames, TheOverwritePolicyAppliesToTheSubstitute) {
  put(root / "a_", "old");
  overwrite = GUNRAR_OVERWRITE_SKIP;
  EXPECT_EQ(extract({file("a?")}), Statuses{GUNRAR_SKIPPED});
  on_exists = [](size_t, const std::string& path) {
    return path == "a_" ? GUNRAR_OVERWRITE_RENAME : GUNRAR_OVERWRITE_REPLACE;
  };
  EXPECT_EQ(extract({file("a?")}), Statuses{GUNRAR_OK});
  EXPECT_EQ(tree_of(root), (Tree{{"a_", "old"}, {"a_(1)", "x"}}));
}

TEST_P(RefusedNames, TheGuardsHoldForSubstitutes) {
  std::filesystem::create_directories(root);
  std::filesystem::create_directory_symlink(outside, root / "ext_");
  EXPECT_EQ(extract({file("ext?/secret"), link_to("a", "b_/ext_/secret"), link_to("b?", ".")}),
            (Statuses{GUNRAR_UNSAFE_PATH, GUNRAR_OK, GUNRAR_UNSAFE_PATH}));
  EXPECT_EQ(tree_of(root).size(), 2U);
}

INSTANTIATE_TEST_SUITE_P(Output, RefusedNames, both_stagings(), staging_name);

}  // namespace
}  // namespace gunrar::test
