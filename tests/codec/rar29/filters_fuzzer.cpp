// Runs a RAR 2.9 filter with any parameters. What its output buffer held may not show in the
// result.
#include <algorithm>
#include <cstdlib>

#include "codec/lz/filters.hpp"
#include "codec/rar29/filter_records.hpp"
#include "support/files.hpp"

namespace gunrar::test {
namespace {

// The kind of filter, its two parameters, and the block's offset in its member.
constexpr size_t kHeadBytes = 13;

ByteVector undo(Bytes input, uint8_t stale_byte) {
  using lz::FilterType;
  constexpr FilterType kTypes[] = {FilterType::kUnwrappedE8, FilterType::kUnwrappedE8E9,
                                   FilterType::kItanium,     FilterType::kDelta,
                                   FilterType::kRgb,         FilterType::kAudio};
  const ByteVector block(input.begin() + kHeadBytes, input.end());
  const auto length = static_cast<uint32_t>(block.size());
  const lz::Filter filter{
      load_le<uint32_t>(&input[9]), length,
      rar29::settings_for(kTypes[input[0] % 6], length, load_le<uint32_t>(&input[1]),
                          load_le<uint32_t>(&input[5]))};
  ByteVector result(block.size(), stale_byte);
  lz::apply_filters({&filter, 1}, block.data(), result.data());
  return result;
}

void check(Bytes input) {
  if (input.size() <= kHeadBytes) {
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
