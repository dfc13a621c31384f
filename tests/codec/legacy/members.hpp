// Runs the legacy decoders on members in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "codec/legacy/decoder.hpp"
#include "support/files.hpp"

namespace gunrar::test {

struct FixtureMember {
  ByteVector packed;
  legacy::MemberShape shape;
  uint32_t crc32 = 0;
};

// The layout is described in testdata/legacy/make-fixtures. Any bytes will do: a member that claims
// more than is left gets the rest.
std::vector<FixtureMember> parse_members(Bytes file);
std::vector<FixtureMember> load_members(std::string_view fixture);

FixtureMember make_member(ByteVector packed, std::optional<uint64_t> size, bool solid = false);

std::unique_ptr<legacy::Decoder> make_decoder(int unpack_version);

struct Transport {
  size_t bytes_per_read = SIZE_MAX;
  // What the read after the last byte returns.
  Status end_of_input;
  // A write that goes beyond this fails with GUNRAR_BUFFER_TOO_SMALL.
  size_t output_capacity = SIZE_MAX;
};

struct Unpacked {
  Status status;
  ByteVector bytes;
};

Unpacked unpack(legacy::Decoder& decoder, const FixtureMember& member,
                const Transport& transport = {});

}  // namespace gunrar::test
