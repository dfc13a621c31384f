// The other tests trust the stream writer and the plain decoder, so these are checked first.
#include <gtest/gtest.h>

#include "archive/container_builder.hpp"
#include "streams/libarchive.hpp"
#include "streams/reference.hpp"

namespace gunrar::test {
namespace {

TEST(StreamWriter, AgreesWithLibarchive) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    // libarchive has no RAR 7, fails on empty solid members, and needs filters well inside its
    // window.
    StreamScript script = random_script(random, {.empty_members = false});
    script.dictionary_log2 = 26;
    Sample sample;
    sample.add(script, seed);
    EXPECT_TRUE(contents_by_libarchive(view_of(sample.archive())) == sample.contents)
        << "seed " << seed;
  }
}

TEST(StreamWriter, AgreesWithThePlainDecoder) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Sample sample;
    sample.add(random_script(random, {.rar70 = seed % 2 == 0}), seed);
    const std::vector<DecodedMember> decoded = decode_plainly(sample.streams[0]);
    ASSERT_EQ(decoded.size(), sample.contents.size());
    for (size_t i = 0; i < decoded.size(); ++i) {
      EXPECT_TRUE(!decoded[i].corrupt && decoded[i].bytes == sample.contents[i]) << "seed " << seed;
    }
  }
}

// The block that lib/codec/rar5/README.md takes apart.
TEST(PlainDecoder, ReadsTheWorkedExample) {
  const ByteVector block{0xc5, 0x95, 0x0a, 0x02, 0x2f, 0xe1, 0x56,
                         0xf7, 0xf1, 0x28, 0x76, 0x6f, 0xb0};
  const ByteVector text = bytes_of("abababab");
  const PackedStream stream{{{block, text.size(), 0x52830fe8}}};
  const DecodedMember decoded = decode_plainly(stream)[0];
  EXPECT_FALSE(decoded.corrupt);
  EXPECT_EQ(decoded.bytes, text);
  EXPECT_EQ(contents_by_libarchive(view_of(archive_of({stream}))), std::vector<ByteVector>{text});
}

}  // namespace
}  // namespace gunrar::test
