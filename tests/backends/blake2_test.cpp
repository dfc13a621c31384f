// BLAKE2sp, which the GPU computes for small whole members and the host for the others.
#include "harness/harness.hpp"

namespace gunrar::test {
namespace {

class Blake2 : public BackendTest {
 protected:
  // Sizes on both sides of a word, a block, a block for each leaf, and the GPU's limit.
  void SetUp() override {
    BackendTest::SetUp();
    std::mt19937 random(1);
    for (const uint32_t around : {1, 4, 64, 128, 448, 512, 576, 1024, 4000, 65536}) {
      for (const uint32_t size : {around - 1, around, around + 1}) {
        std::vector<Symbol> symbols;
        uint32_t done = 0;
        while (done < size) {
          const bool copies = done >= 1000 && size - done >= 257;
          symbols.push_back(copies ? Symbol::match(257, 999) : Symbol::literal(random()));
          done += copies ? 257 : 1;
        }
        sample.add({{{{symbols}}}});
      }
    }
    members = members_of(sample.streams);
    for (size_t index = 0; index < members.size(); ++index) {
      members[index].extra = rar5::blake2_record(sample.contents[index]);
    }
  }

  Sample sample;
  std::vector<TestMember> members;
};
GUNRAR_TEST_ON(Blake2, all_rigs());

TEST_P(Blake2, MembersOfEverySizeVerify) {
  for (const Sink sink : {Sink::kCallback, sinks().back()}) {
    EXPECT_TRUE(holds(extract(context(), archive_with(members), sink), sample.contents));
  }
}

TEST_P(Blake2, AWrongByteOfADigestFailsItsMemberAlone) {
  for (size_t index = 0; index < members.size(); index += 2) {
    members[index].extra.end()[-1 - static_cast<int>(index)] ^= 1;
  }
  const Outcome outcome = extract(context(), archive_with(members), Sink::kNothing);
  ASSERT_EQ(outcome.members.size(), members.size());
  for (size_t index = 0; index < members.size(); ++index) {
    EXPECT_EQ(outcome.members[index].status, index % 2 == 0 ? GUNRAR_CHECKSUM : GUNRAR_OK) << index;
  }
}

}  // namespace
}  // namespace gunrar::test
