#include "streams/archives.hpp"

#include <algorithm>
#include <cstdio>

namespace gunrar::test {
namespace {

constexpr uint64_t kSolidMember = 0x40;

TestMember reference(uint64_t kind, const std::string& name, const std::string& target,
                     uint64_t size) {
  constexpr uint64_t kRedirection = 5;
  return {.name = name,
          .size = size,
          .extra = rar5::record(kRedirection, rar5::varint(kind) + rar5::varint(0) +
                                                  rar5::varint(target.size()) + target)};
}

std::string start_of(const std::vector<TestMember>& members, std::optional<uint32_t> volume) {
  constexpr size_t kSignatureBytes = 8;
  constexpr uint64_t kMainHeader = 1;
  constexpr uint64_t kNumberedVolume = 3;
  constexpr uint64_t kSolidArchive = 4;
  const bool is_solid = std::ranges::any_of(
      members, [](const TestMember& member) { return (member.compression & kSolidMember) != 0; });
  const uint64_t flags = (is_solid ? kSolidArchive : 0) | (volume ? kNumberedVolume : 0);
  return rar5::start().substr(0, kSignatureBytes) +
         rar5::block(kMainHeader, 0, rar5::varint(flags) + (volume ? rar5::varint(*volume) : ""));
}

}  // namespace

std::vector<TestMember> members_of(const std::vector<PackedStream>& streams, size_t first_number) {
  constexpr uint64_t kNormalLevel = 3 << 7;
  constexpr uint64_t kUnknownSize = 8;
  std::vector<TestMember> members;
  for (const PackedStream& stream : streams) {
    for (const PackedMember& member : stream.members) {
      members.push_back({.name = "m" + std::to_string(first_number + members.size()),
                         .data = {member.packed.begin(), member.packed.end()},
                         .size = member.size,
                         .crc = member.crc32,
                         .flags = member.size_unknown ? kUnknownSize : 0,
                         .compression = (stream.rar70 ? 1 : 0) |
                                        (&member != stream.members.data() ? kSolidMember : 0) |
                                        kNormalLevel | (stream.dictionary_log2 - 17) << 10});
    }
  }
  return members;
}

TestMember encrypted(TestMember member) {
  member.data = rar5::encrypted_data(member.data, "secret");
  member.extra = rar5::encryption_record(0);
  return member;
}

TestMember copy_of(const std::string& name, const std::string& target, uint64_t size) {
  return reference(5, name, target, size);
}

TestMember hard_link_to(const std::string& name, const std::string& target, uint64_t size) {
  return reference(4, name, target, size);
}

std::string archive_with(const std::vector<TestMember>& members) {
  std::string archive = start_of(members, std::nullopt);
  for (const TestMember& member : members) {
    archive += rar5::member(member);
  }
  return archive + rar5::end();
}

std::string archive_of(const std::vector<PackedStream>& streams) {
  return archive_with(members_of(streams));
}

std::vector<std::string> volumes_with(const std::vector<TestMember>& members, size_t data_bytes) {
  std::vector<std::string> volumes{start_of(members, 0)};
  size_t room = data_bytes;
  for (const TestMember& member : members) {
    TestMember part = member;
    part.size = member.size.value_or(member.data.size());
    size_t done = 0;
    do {
      if (room == 0) {
        volumes.back() += rar5::end(true);
        volumes.push_back(start_of(members, volumes.size()));
        room = data_bytes;
      }
      part.data = member.data.substr(done, room);
      part.split_before = done != 0;
      done += part.data.size();
      room -= part.data.size();
      part.split_after = done != member.data.size();
      part.crc = part.split_after ? crc_of(part.data) : member.crc.value_or(crc_of(member.data));
      volumes.back() += rar5::member(part);
    } while (part.split_after);
  }
  volumes.back() += rar5::end();
  return volumes;
}

Sample solid_run(size_t count, size_t kibibytes) {
  StreamScript script;
  for (size_t i = 0; i < count; ++i) {
    BlockScript block{{Symbol::literal(i + 1), Symbol::match(1023, i == 0 ? 1 : 1000)}};
    block.symbols.insert(block.symbols.end(), kibibytes - 1, Symbol::match(1024, 1001));
    script.members.push_back({block});
  }
  Sample sample;
  sample.add(script);
  return sample;
}

Server::Server(std::vector<std::string> volumes) {
  for (std::string& bytes : volumes) {
    volumes_.push_back({this, static_cast<uint32_t>(volumes_.size()), std::move(bytes)});
  }
}

gunrar_source Server::source_of(Volume& volume) const {
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.size = volume.bytes.size();
  if (!before_read) {
    source.data = volume.bytes.data();
    return source;
  }
  source.user = &volume;
  source.read_at = [](void* user, uint64_t offset, void* buffer, size_t size) -> int64_t {
    const auto& [server, number, bytes] = *static_cast<Volume*>(user);
    return server->before_read(number, offset, size)
               ? static_cast<int64_t>(bytes.copy(static_cast<char*>(buffer), size, offset))
               : -1;
  };
  return source;
}

ArchiveHandle Server::open(uint32_t flags, uint64_t timeout_ms) {
  gunrar_open_options options = GUNRAR_INIT(gunrar_open_options);
  options.flags = flags;
  options.timeout_ms = timeout_ms;
  options.user = this;
  options.on_volume = [](void* user, uint32_t number, gunrar_source* source) {
    Server& server = *static_cast<Server*>(user);
    if (number >= server.volumes_.size() ||
        (server.before_volume && !server.before_volume(number))) {
      return 1;
    }
    *source = server.source_of(server.volumes_[number]);
    return 0;
  };
  options.on_volume = volumes_.size() > 1 ? options.on_volume : nullptr;
  options.on_password = [](void* user, const char* /*member*/, char* buffer, size_t size) {
    const Server& server = *static_cast<Server*>(user);
    std::snprintf(buffer, size, "%s", server.ask_password ? server.ask_password() : "");
    return 0;
  };
  const gunrar_source first = source_of(volumes_.front());
  gunrar_archive* archive = nullptr;
  gunrar_archive_open(&first, 1, &options, &archive);
  return {archive, gunrar_archive_close};
}

}  // namespace gunrar::test
