// The plain decoder, the CPU backend and the GPU's staged algorithm (on the emulator) must agree on
// the verdict and on every byte, filters included.
//
// Input: one byte of settings, then blocks. Their check bytes are repaired, and each last-block
// flag ends a member of one solid run.
#include <cstdlib>

#include "harness/fuzzed_job.hpp"
#include "streams/reference.hpp"

#ifndef GUNRAR_FUZZ_STAGED
#define GUNRAR_FUZZ_STAGED true
#endif

namespace gunrar::test {
namespace {

constexpr uint64_t kMaxMemberBytes = 40'000;
constexpr size_t kMaxMembers = 4;

PackedStream stream_from(uint8_t settings, Bytes input) {
  PackedStream stream{{{}}, settings % 2 == 0 ? 18U : 32U, (settings & 2) != 0};
  while (input.size() >= 4) {
    const size_t size_bytes = (input[0] >> 3 & 1) + 1;
    const uint8_t flags = input[0] & ~0x10;
    const Bytes body = input.subspan(2 + size_bytes)
                           .first(std::min<size_t>(input[2] | (size_bytes == 2 ? input[3] << 8 : 0),
                                                   input.size() - 2 - size_bytes));
    ByteVector& packed = stream.members.back().packed;
    packed.insert(packed.end(),
                  {flags, static_cast<uint8_t>(0x5a ^ flags ^ body.size() ^ body.size() >> 8),
                   static_cast<uint8_t>(body.size())});
    packed.insert(packed.end(), size_bytes - 1, body.size() >> 8);
    packed.insert(packed.end(), body.begin(), body.end());
    input = input.subspan(2 + size_bytes + body.size());
    if ((flags & 0x40) != 0 && stream.members.size() < kMaxMembers) {
      stream.members.emplace_back();
    }
  }
  for (PackedMember& member : stream.members) {
    member.size = (settings & 4) != 0 ? settings : kMaxMemberBytes;
  }
  const std::vector<DecodedMember> decoded = decode_plainly(stream);
  for (size_t i = 0; i < decoded.size(); ++i) {
    stream.members[i].size = decoded[i].bytes.size() + (settings >> 7);
    stream.members[i].crc32 = update_crc32(0, decoded[i].bytes);
  }
  return stream;
}

void compare(gunrar_backend backend, const PackedStream& stream,
             const std::vector<DecodedMember>& expected) {
  const std::vector<FuzzedMember> members = extract_fuzzed(backend, archive_of({stream}));
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool matches_sum = update_crc32(0, expected[i].bytes) == stream.members[i].crc32;
    const gunrar_status if_sound = matches_sum ? GUNRAR_OK : GUNRAR_CHECKSUM;
    if (members.at(i).status != (expected[i].corrupt ? GUNRAR_CORRUPT : if_sound) ||
        members[i].bytes != expected[i].bytes) {
      std::abort();
    }
  }
}

}  // namespace
}  // namespace gunrar::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace test = gunrar::test;
  if (size == 0) {
    return 0;
  }
  const test::PackedStream stream = test::stream_from(data[0], {data + 1, size - 1});
  const std::vector<test::DecodedMember> expected = test::decode_plainly(stream);
  test::compare(GUNRAR_BACKEND_CPU, stream, expected);
  if (GUNRAR_FUZZ_STAGED) {
    test::compare(GUNRAR_BACKEND_GPU, stream, expected);
  }
  return 0;
}
