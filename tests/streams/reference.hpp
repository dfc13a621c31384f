// A plain serial RAR5 decoder that shares no code with the library. It reads a bit at a time and
// keeps the whole stream in memory. It also defines what damaged input gives; docs/architecture.md
// has the same rules in words.
#pragma once

#include "streams/script.hpp"

namespace gunrar::test {

struct DecodedMember {
  ByteVector bytes;
  bool corrupt = false;
};

std::vector<DecodedMember> decode_plainly(const PackedStream& stream);

}  // namespace gunrar::test
