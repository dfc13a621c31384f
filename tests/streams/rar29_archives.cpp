#include "archive/container_builder.hpp"
#include "codec/legacy/members.hpp"
#include "streams/rar29.hpp"

namespace gunrar::test::rar29 {
namespace {

constexpr uint16_t kVolume = 0x01, kSolidArchive = 0x08, kFirstVolume = 0x100;

TestMember member_of(const PackedStream& stream, const PackedMember& member, size_t number) {
  constexpr uint64_t kSolidMember = 0x10, kLargestDictionary = 0xc0;
  return {.name = "m" + std::to_string(number),
          .data = {member.packed.begin(), member.packed.end()},
          .size = member.size_unknown ? UINT64_MAX : member.size,
          .crc = member.crc32,
          .flags = kLargestDictionary | (&member != stream.members.data() ? kSolidMember : 0),
          .compression = 29 << 8 | 3};
}

}  // namespace

std::string archive_of(const std::vector<PackedStream>& streams) {
  std::string members;
  size_t count = 0;
  for (const PackedStream& stream : streams) {
    for (const PackedMember& member : stream.members) {
      members += rar4::member(member_of(stream, member, count++));
    }
  }
  return rar4::start(count > streams.size() ? kSolidArchive : 0) + members + rar4::end();
}

std::vector<std::string> volumes_of(const PackedStream& stream, size_t data_bytes) {
  std::vector<std::string> volumes{rar4::start(kVolume | kSolidArchive | kFirstVolume)};
  size_t room = data_bytes;
  for (const PackedMember& member : stream.members) {
    const TestMember whole = member_of(stream, member, &member - stream.members.data());
    TestMember part = whole;
    size_t done = 0;
    do {
      if (room == 0) {
        volumes.back() += rar4::end(true);
        volumes.push_back(rar4::start(kVolume | kSolidArchive));
        room = data_bytes;
      }
      part.data = whole.data.substr(done, room);
      part.split_before = done != 0;
      done += part.data.size();
      room -= part.data.size();
      part.split_after = done != whole.data.size();
      part.crc = part.split_after ? crc_of(part.data) : whole.crc;
      volumes.back() += rar4::member(part);
    } while (part.split_after);
  }
  volumes.back() += rar4::end();
  return volumes;
}

std::vector<PackedStream> parse_streams(Bytes file) {
  std::vector<PackedStream> streams;
  for (FixtureMember& member : parse_members(file)) {
    if (streams.empty() || !member.shape.solid) {
      streams.emplace_back();
    }
    streams.back().members.push_back({std::move(member.packed), member.shape.size.value_or(0),
                                      member.crc32, !member.shape.size});
  }
  return streams;
}

}  // namespace gunrar::test::rar29
