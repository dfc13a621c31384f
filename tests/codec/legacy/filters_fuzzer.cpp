// Runs a RAR 2.9 filter with any parameters. What the spare buffer held may not show in the result.
#include <algorithm>
#include <cstdlib>

#include "codec/legacy/filters.hpp"
#include "support/files.hpp"

namespace gunrar::test {
namespace {

// The kind of filter, its two parameters, and the block's offset in its member.
constexpr size_t kHeadBytes = 13;

ByteVector undo(Bytes input, uint8_t stale_byte) {
  const legacy::Filter filter = {static_cast<legacy::FilterKind>(input[0] % 6),
                                 load_le<uint32_t>(&input[1]), load_le<uint32_t>(&input[5])};
  ByteVector block(input.begin() + kHeadBytes, input.end());
  ByteVector spare(block.size(), stale_byte);
  const Bytes result = legacy::undo_filter(filter, load_le<uint32_t>(&input[9]), block, spare);
  return {result.begin(), result.end()};
}

void check(Bytes input) {
  if (input.size() < kHeadBytes) {
    return;
  }
  const ByteVector result = undo(input, 0x00);
  if (result.size() != input.size() - kHeadBytes || result != undo(input, 0xA5)) {
    std::abort();
  }
}

}  // namespace
}  // namespace gunrar::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gunrar::test::check({data, size});
  return 0;
}
