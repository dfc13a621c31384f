// The plain decoder, the CPU backend with its guesses and the GPU's staged algorithm (on the
// emulator) must agree on the verdict and on every byte of RAR 2.9 streams.
//
// Input: a .members file, as testdata/legacy/make-fixtures describes.
#include <cstdlib>

#include "harness/fuzzed_job.hpp"
#include "streams/rar29.hpp"

#ifndef GUNRAR_FUZZ_STAGED
#define GUNRAR_FUZZ_STAGED true
#endif

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace test = gunrar::test;
  constexpr uint64_t kMaxMemberBytes = 20'000;
  constexpr size_t kMaxMembers = 6;
  std::vector<test::PackedStream> streams = test::rar29::parse_streams({data, size});
  if (streams.empty()) {
    return 0;
  }
  test::PackedStream& stream = streams[0];
  stream.members.resize(std::min(stream.members.size(), kMaxMembers));
  for (test::PackedMember& member : stream.members) {
    member.size = std::min(member.size, kMaxMemberBytes);
    member.size_unknown = false;
  }
  test::rar29::seal(stream, true);
  const std::string archive = test::rar29::archive_of({stream});
  for (const gunrar_backend backend : {GUNRAR_BACKEND_CPU, GUNRAR_BACKEND_GPU}) {
    if (backend == GUNRAR_BACKEND_GPU && !GUNRAR_FUZZ_STAGED) {
      break;
    }
    const auto expected = test::rar29::decode_plainly(stream, backend == GUNRAR_BACKEND_CPU);
    const std::vector<test::FuzzedMember> members = test::extract_fuzzed(backend, archive);
    for (size_t index = 0; index < expected.size(); ++index) {
      if (members.at(index).status != expected[index].status ||
          members[index].bytes != expected[index].bytes) {
        std::abort();
      }
    }
  }
  return 0;
}
