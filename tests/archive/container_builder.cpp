#include "archive/container_builder.hpp"

#include <openssl/evp.h>
#include <zlib.h>

#include <stdexcept>

namespace gunrar::test {
namespace {

constexpr std::string_view kRar5Salt = "sixteen bytes...";

std::string encrypt(std::string plain, Bytes key, Bytes iv) {
  plain.resize(round_up(plain.size(), kCipherBlockBytes));
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(
      EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  auto* bytes = reinterpret_cast<uint8_t*>(plain.data());
  int written = 0;
  if (EVP_EncryptInit(context.get(), key.size() == 16 ? EVP_aes_128_cbc() : EVP_aes_256_cbc(),
                      key.data(), iv.data()) != 1 ||
      EVP_EncryptUpdate(context.get(), bytes, &written, bytes, plain.size()) != 1) {
    throw std::runtime_error("AES failed");
  }
  return plain;
}

uint64_t split_flags(const TestMember& member, uint64_t before, uint64_t after) {
  return (member.split_before ? before : 0) | (member.split_after ? after : 0);
}

}  // namespace

Bytes view_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

uint32_t crc_of(std::string_view text) {
  return crc32_z(0, view_of(text).data(), text.size());
}

std::string little_endian(uint64_t value, size_t size) {
  return {reinterpret_cast<const char*>(&value), size};
}

namespace rar5 {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) {
    bytes.push_back(static_cast<char>(value | 0x80));
  }
  return bytes + static_cast<char>(value);
}

std::string record(uint64_t type, const std::string& fields) {
  const std::string body = varint(type) + fields;
  return varint(body.size()) + body;
}

std::string block(uint64_t type, uint64_t flags, const std::string& fields) {
  const std::string header = record(type, varint(flags) + fields);
  return little_endian(crc_of(header), 4) + header;
}

std::string start(std::optional<uint32_t> volume_number) {
  return std::string("Rar!\x1A\x07\x01\x00", 8) +
         block(1, 0, volume_number ? varint(3) + varint(*volume_number) : varint(0));
}

std::string member(const TestMember& member, uint64_t block_type) {
  const std::string fields =
      varint(member.extra.size()) + varint(member.packed_size.value_or(member.data.size())) +
      varint(member.flags | 4) + varint(member.size.value_or(member.data.size())) +
      varint(0100644) + little_endian(member.crc.value_or(crc_of(member.data)), 4) +
      varint(member.compression) + varint(member.from_windows ? 0 : 1) +
      varint(member.name.size()) + member.name + member.extra;
  return block(block_type, 3 | split_flags(member, 8, 16), fields) + member.data;
}

std::string end(bool announces_volume) {
  return block(5, 0, varint(announces_volume ? 1 : 0));
}

std::string encryption_record(uint8_t log2_rounds) {
  return record(1, little_endian(log2_rounds << 16, 3).append(kRar5Salt) + std::string(16, 'v'));
}

std::string encryption_header(uint8_t log2_rounds) {
  return block(4, 0, little_endian(log2_rounds << 16, 3).append(kRar5Salt));
}

std::string encrypted_data(const std::string& data, std::string_view password) {
  return encrypted(data, password).substr(kCipherBlockBytes);
}

std::string blake2_record(Bytes contents) {
  Hasher hasher(DigestKind::kBlake2sp);
  hasher.update(contents, nullptr);
  const Digest digest = hasher.finish();
  return record(2, '\0' + std::string(digest.blake2.begin(), digest.blake2.end()));
}

std::string encrypted(std::string header, std::string_view password) {
  const std::string iv(kCipherBlockBytes, 'v');
  const Keys keys = *derive_rar5_keys(Password(password), view_of(kRar5Salt), 1);
  return iv + encrypt(std::move(header), keys.key(), view_of(iv));
}

}  // namespace rar5

namespace rar4 {

std::string block(uint8_t type, uint16_t flags, const std::string& fields) {
  const std::string header =
      little_endian(type | flags << 8 | (7 + fields.size()) << 24, 5) + fields;
  return little_endian(crc_of(header), 2) + header;
}

std::string start(uint16_t flags) {
  return std::string("Rar!\x1A\x07\x00", 7) + block(0x73, flags, std::string(6, '\0'));
}

std::string member(const TestMember& member) {
  const uint64_t size = member.size.value_or(member.data.size());
  const uint64_t packed_size = member.packed_size.value_or(member.data.size());
  const bool is_large = (size | packed_size) > UINT32_MAX;
  const uint64_t version = member.compression >= 256 ? member.compression >> 8 : 20;
  constexpr uint32_t kFirstOfJuly2000AtNoon = 20 << 25 | 7 << 21 | 1 << 16 | 12 << 11;
  const std::string fields =
      little_endian(packed_size, 4) + little_endian(size, 4) +
      little_endian(member.from_windows ? 2 : 3, 1) +
      little_endian(member.crc.value_or(crc_of(member.data)), 4) +
      little_endian(kFirstOfJuly2000AtNoon, 4) + little_endian(version, 1) +
      little_endian(0x30 + member.compression, 1) + little_endian(member.name.size(), 2) +
      little_endian(0100644, 4) +
      (is_large ? little_endian(packed_size >> 32, 4) + little_endian(size >> 32, 4) : "") +
      member.name + member.extra;
  const uint64_t flags = 0x8000 | member.flags | split_flags(member, 1, 2) | (is_large ? 0x100 : 0);
  return block(0x74, flags, fields) + member.data;
}

std::string end(bool announces_volume) {
  return block(0x7B, announces_volume ? 0x4001 : 0x4000, "");
}

std::string encrypted(std::string header, std::string_view password, const std::string& salt) {
  const Keys keys = *derive_rar3_keys(Password(password), view_of(salt));
  return salt + encrypt(std::move(header), keys.key(), keys.iv);
}

}  // namespace rar4

namespace rar14 {

std::string start(uint8_t flags) {
  return "RE~^" + little_endian(7 | flags << 16, 3);
}

std::string member(const TestMember& member) {
  Hasher hasher(DigestKind::kRar14Sum);
  hasher.update(view_of(member.data), nullptr);
  return little_endian(member.packed_size.value_or(member.data.size()), 4) +
         little_endian(member.size.value_or(member.data.size()), 4) +
         little_endian(member.crc.value_or(hasher.finish().sum), 2) +
         little_endian(21 + member.name.size(), 2) + little_endian(0x21 << 16, 4) + '\x20' +
         little_endian(member.flags | split_flags(member, 1, 2), 1) + '\x02' +
         little_endian(member.name.size(), 1) + little_endian(member.compression, 1) + member.name +
         member.data;
}

}  // namespace rar14

}  // namespace gunrar::test
