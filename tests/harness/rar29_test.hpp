// What the tests of RAR 2.9 on the backends share.
#pragma once

#include "harness/harness.hpp"
#include "streams/rar29.hpp"

namespace gunrar::test::rar29 {

// Whether the members have the plain decoder's verdicts and bytes.
inline ::testing::AssertionResult agrees(const Outcome& outcome,
                                         const std::vector<PackedStream>& streams, bool has_ppmd) {
  size_t index = 0;
  for (const PackedStream& stream : streams) {
    for (const Decoded& expected : decode_plainly(stream, has_ppmd)) {
      const Extracted& member = outcome.members.at(index);
      if (member.status != expected.status || member.bytes != expected.bytes) {
        return ::testing::AssertionFailure()
               << "member " << index << " is " << gunrar_status_name(member.status) << " ("
               << member.message << ") with " << member.bytes.size() << " bytes, not "
               << gunrar_status_name(expected.status) << " with " << expected.bytes.size();
      }
      ++index;
    }
  }
  return ::testing::AssertionSuccess();
}

inline std::vector<PackedStream> load_streams(const std::string& fixture) {
  return parse_streams(read_file("testdata/legacy/" + fixture + ".members"));
}

}  // namespace gunrar::test::rar29
