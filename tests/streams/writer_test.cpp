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

TEST(PlainDecoder, ReadsTheWorkedExample) {
  const StreamScript script{
      {{{{Symbol::literal('a'), Symbol::literal('b'), Symbol::match(6, 2)}, CodeShape::kFlat}}}};
  Sample sample;
  sample.add(script);
  EXPECT_EQ(decode_plainly(sample.streams[0])[0].bytes, bytes_of("abababab"));
}

}  // namespace
}  // namespace gunrar::test
