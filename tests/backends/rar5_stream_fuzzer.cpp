// The plain decoder, the CPU backend and the GPU's staged algorithm (on the emulator) must agree on
// the verdict and on every byte, filters included.
//
// Input: one byte of settings, then blocks. Their check bytes are repaired, and each last-block
// flag ends a member of one solid run.
#include <cstdlib>

#include "api/boundary.hpp"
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

gunrar_context* make_context(gunrar_backend backend) {
  ContextConfig config;
  config.backend = backend;
  config.threads = 1;
  config.cpu = {.chunk_bytes = 200, .batch_bytes = 3000};
  config.gpu.workspace_bytes = gpu::kMinWorkspace;
  config.gpu.wave_bytes = 700;
  config.gpu.slab_bytes = 20'000;
  config.gpu.many_short_blocks = 2;
  return new gunrar_context{std::move(*Context::create(config))};
}

void require(bool agreed) {
  if (!agreed) {
    std::abort();
  }
}

void compare(gunrar_context* context, gunrar_archive* archive,
             const std::vector<DecodedMember>& expected) {
  std::vector<ByteVector> contents;
  std::vector<gunrar_buffer> buffers;
  contents.reserve(expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    ByteVector& content = contents.emplace_back(archive->archive->entry(i).size);
    buffers.push_back({content.data(), content.size()});
  }
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_HOST_MEMORY;
  options.buffers = buffers.data();
  options.buffer_count = buffers.size();
  gunrar_job* job = nullptr;
  require(gunrar_submit(context, archive, &options, &job) == GUNRAR_OK);
  gunrar_job_wait(job, GUNRAR_UNLIMITED);
  for (size_t i = 0; i < expected.size(); ++i) {
    gunrar_result result = GUNRAR_INIT(gunrar_result);
    require(gunrar_job_get_result(job, i, &result) == GUNRAR_OK);
    contents[i].resize(result.size);
    const bool matches_sum = update_crc32(0, contents[i]) == archive->archive->entry(i).crc32;
    require(result.status == (expected[i].corrupt ? GUNRAR_CORRUPT
                              : matches_sum       ? GUNRAR_OK
                                                  : GUNRAR_CHECKSUM));
    require(contents[i] == expected[i].bytes);
  }
  gunrar_job_release(job);
}

}  // namespace
}  // namespace gunrar::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace test = gunrar::test;
  static gunrar_context* const cpu = test::make_context(GUNRAR_BACKEND_CPU);
  static gunrar_context* const gpu = test::make_context(GUNRAR_BACKEND_GPU);
  if (size == 0) {
    return 0;
  }
  const test::PackedStream stream = test::stream_from(data[0], {data + 1, size - 1});
  const std::vector<test::DecodedMember> expected = test::decode_plainly(stream);
  const std::string bytes = test::archive_of({stream});
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.data = bytes.data();
  source.size = bytes.size();
  gunrar_archive* archive = nullptr;
  test::require(gunrar_archive_open(&source, 1, nullptr, &archive) == GUNRAR_OK);
  test::compare(cpu, archive, expected);
  if (GUNRAR_FUZZ_STAGED) {
    test::compare(gpu, archive, expected);
  }
  gunrar_archive_close(archive);
  return 0;
}
