// Writes the blocks of each container by hand, for archives that RAR would not make. Archives are
// strings here so that blocks can be joined with +.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "crypto/keys.hpp"

namespace gunrar::test {

Bytes view_of(std::string_view text);
uint32_t crc_of(std::string_view text);
std::string little_endian(uint64_t value, size_t size);

// A member, or a part of one. What is left unset follows from the data.
struct TestMember {
  std::string name;
  std::string data = {};
  bool split_before = false, split_after = false;
  std::optional<uint64_t> size = {}, packed_size = {};
  std::optional<uint32_t> crc = {};
  uint64_t flags = 0;  // further file flags of the container
  // RAR5: the compression field. Older containers: the level, and the version times 256.
  uint64_t compression = 0;
  bool from_windows = false;
  std::string extra = {};  // RAR5's extra area, or what follows the name in older headers
};

namespace rar5 {
std::string varint(uint64_t value);
std::string record(uint64_t type, const std::string& fields);
std::string block(uint64_t type, uint64_t flags, const std::string& fields);
// The signature and the main header.
std::string start(std::optional<uint32_t> volume_number = {});
std::string member(const TestMember& member, uint64_t block_type = 2);
std::string end(bool announces_volume = false);

// The record of an encrypted member, with no password check.
std::string encryption_record(uint8_t log2_rounds);
// A member's data as it is stored after encryption_record(0).
std::string encrypted_data(const std::string& data, std::string_view password);
// The record with the BLAKE2sp of a member's unpacked bytes.
std::string blake2_record(Bytes contents);
// What encrypts the headers that follow it, likewise.
std::string encryption_header(uint8_t log2_rounds);
// One header as it is stored after encryption_header(0).
std::string encrypted(std::string header, std::string_view password);
}  // namespace rar5

namespace rar4 {
std::string block(uint8_t type, uint16_t flags, const std::string& fields);
std::string start(uint16_t flags = 0);
std::string member(const TestMember& member);
std::string end(bool announces_volume = false);
// One header as it is stored after start(0x80). `salt` has eight bytes.
std::string encrypted(std::string header, std::string_view password, const std::string& salt);
}  // namespace rar4

namespace rar14 {
std::string start(uint8_t flags = 0);
std::string member(const TestMember& member);
}  // namespace rar14

}  // namespace gunrar::test
