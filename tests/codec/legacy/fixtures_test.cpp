// What holds for every decoder, on the members in testdata/legacy.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>

#include "codec/legacy/members.hpp"

namespace gunrar::test {
namespace {

struct Fixture {
  const char* name;
  int version;
};

uint32_t crc32_of(Bytes bytes) {
  static const auto table = [] {
    std::array<uint32_t, 256> entries{};
    for (uint32_t index = 0; index < 256; ++index) {
      entries[index] = index;
      for (int bit = 0; bit < 8; ++bit) {
        entries[index] = entries[index] >> 1 ^ (entries[index] & 1) * 0xEDB88320;
      }
    }
    return entries;
  }();
  uint32_t crc = 0xFFFFFFFF;
  for (const uint8_t byte : bytes) {
    crc = crc >> 8 ^ table[(crc ^ byte) & 0xFF];
  }
  return ~crc;
}

class LegacyFixture : public testing::TestWithParam<Fixture> {
 protected:
  void expect_exact(const Transport& transport = {}) {
    ASSERT_FALSE(members.empty());
    for (size_t index = 0; index < members.size(); ++index) {
      SCOPED_TRACE("member " + std::to_string(index));
      const Unpacked result = unpack(*decoder, members[index], transport);
      ASSERT_TRUE(result.status.ok()) << result.status.message();
      EXPECT_EQ(result.bytes.size(), members[index].shape.size.value_or(result.bytes.size()));
      EXPECT_EQ(crc32_of(result.bytes), members[index].crc32);
    }
  }

  // Noise has bytes to spare, so a quarter is what is sure to be too little.
  [[nodiscard]] FixtureMember cut_first_member() const {
    FixtureMember member = members[0];
    member.packed.resize(member.packed.size() / 4);
    return member;
  }

  std::vector<FixtureMember> members = load_members(GetParam().name);
  std::unique_ptr<legacy::Decoder> decoder = make_decoder(GetParam().version);
};

TEST_P(LegacyFixture, DecodesExactlyWhenFreshAndWhenReused) {
  expect_exact();
  expect_exact();
}

TEST_P(LegacyFixture, DecodesFromReadsOfOneByte) {
  Transport transport;
  transport.bytes_per_read = 1;
  expect_exact(transport);
}

TEST_P(LegacyFixture, UnknownSizeIsRefusedForWantOfAnEndMarker) {
  for (FixtureMember& member : members) {
    member.shape.size.reset();
  }
  EXPECT_EQ(unpack(*decoder, members[0]).status.code(), GUNRAR_UNSUPPORTED);
}

TEST_P(LegacyFixture, CutDataFailsAfterOnlyTrueBytes) {
  const Unpacked cut = unpack(*decoder, cut_first_member());
  EXPECT_EQ(cut.status.code(), GUNRAR_CORRUPT);
  const Unpacked whole = unpack(*decoder, members[0]);
  ASSERT_LT(cut.bytes.size(), whole.bytes.size());
  EXPECT_TRUE(std::equal(cut.bytes.begin(), cut.bytes.end(), whole.bytes.begin()));
}

TEST_P(LegacyFixture, FailedReadIsReturnedUnchanged) {
  Transport transport;
  transport.end_of_input = {GUNRAR_MISSING_VOLUME, "no volume", "a.r00"};
  EXPECT_EQ(unpack(*decoder, cut_first_member(), transport).status.error(),
            transport.end_of_input.error());
}

TEST_P(LegacyFixture, FailedReadBeyondTheDataDoesNoHarm) {
  Transport transport;
  transport.end_of_input = Status(GUNRAR_TRUNCATED);
  const Unpacked result = unpack(*decoder, members[0], transport);
  EXPECT_TRUE(result.status.ok());
  EXPECT_EQ(crc32_of(result.bytes), members[0].crc32);
}

TEST_P(LegacyFixture, FailedWriteEndsTheSolidStreamButNotTheDecoder) {
  Transport transport;
  transport.output_capacity = 10;
  EXPECT_EQ(unpack(*decoder, members[0], transport).status.code(), GUNRAR_BUFFER_TOO_SMALL);
  FixtureMember follower = members[0];
  follower.shape.solid = true;
  const Unpacked result = unpack(*decoder, follower);
  EXPECT_EQ(result.status.code(), GUNRAR_CORRUPT);
  EXPECT_TRUE(result.bytes.empty());
  expect_exact();
}

TEST_P(LegacyFixture, EmptyMembersWithoutDataLeaveTheStreamAlone) {
  for (size_t index = members.size(); index > 0; --index) {
    members.insert(members.begin() + index, make_member({}, 0, true));
  }
  expect_exact();
}

TEST_P(LegacyFixture, DamagedDataDecodesAlikeWhateverCameBefore) {
  constexpr size_t kTrials = 24;
  expect_exact();
  Transport transport;
  transport.output_capacity = 300 * kKiB;
  for (size_t trial = 0; trial < kTrials; ++trial) {
    SCOPED_TRACE("trial " + std::to_string(trial));
    FixtureMember member = members[0];
    member.packed[trial * trial % member.packed.size()] ^= 1 << trial % 8;
    const Unpacked fresh = unpack(*make_decoder(GetParam().version), member, transport);
    const Unpacked reused = unpack(*decoder, member, transport);
    EXPECT_EQ(reused.status.code(), fresh.status.code());
    EXPECT_TRUE(reused.bytes == fresh.bytes);
  }
}

constexpr Fixture kFixtures[] = {
    {"rar15", 15}, {"rar15-solid", 15}, {"rar20", 20}, {"rar20-far", 20}, {"rar20-audio", 20},
};

INSTANTIATE_TEST_SUITE_P(All, LegacyFixture, testing::ValuesIn(kFixtures),
                         [](const testing::TestParamInfo<Fixture>& fixture) {
                           std::string name = fixture.param.name;
                           std::replace(name.begin(), name.end(), '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace gunrar::test
