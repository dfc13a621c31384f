// Decodes a .members file twice with one decoder. Neither what the first pass left behind, nor the
// size of the reads, may show in the second.
#include <algorithm>
#include <cstdlib>

#include "codec/legacy/members.hpp"

namespace gunrar::test {
namespace {

// Enough to go round the window.
constexpr size_t kOutputBudget = GUNRAR_FUZZED_VERSION == 20 ? 1100 * kKiB : 300 * kKiB;

void require(bool condition) {
  if (!condition) {
    std::abort();
  }
}

std::vector<Unpacked> unpack_all(legacy::Decoder& decoder,
                                 const std::vector<FixtureMember>& members, size_t bytes_per_read) {
  std::vector<Unpacked> results;
  Transport transport;
  transport.bytes_per_read = bytes_per_read;
  transport.output_capacity = kOutputBudget;
  for (const FixtureMember& member : members) {
    const Unpacked& result = results.emplace_back(unpack(decoder, member, transport));
    const uint64_t size = member.shape.size.value_or(result.bytes.size());
    require(result.status.ok() ? result.bytes.size() == size : result.bytes.size() <= size);
    if (result.status.code() == GUNRAR_BUFFER_TOO_SMALL) {
      break;
    }
    transport.output_capacity -= result.bytes.size();
  }
  return results;
}

void check(Bytes file) {
  std::vector<FixtureMember> members = parse_members(file);
  if (members.empty()) {
    return;
  }
  members[0].shape.solid = false;
  const auto decoder = make_decoder(GUNRAR_FUZZED_VERSION);
  const std::vector<Unpacked> first = unpack_all(*decoder, members, SIZE_MAX);
  const std::vector<Unpacked> second = unpack_all(*decoder, members, 1 + members[0].crc32 % 100);
  require(std::equal(first.begin(), first.end(), second.begin(), second.end(),
                     [](const Unpacked& one, const Unpacked& other) {
                       return one.status.code() == other.status.code() && one.bytes == other.bytes;
                     }));
}

}  // namespace
}  // namespace gunrar::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gunrar::test::check({data, size});
  return 0;
}
