#include "codec/legacy/filter_records.hpp"

#include <array>
#include <cstdio>

namespace gunrar::legacy {
namespace {

constexpr uint8_t kHasProgramNumber = 0x80;
constexpr uint8_t kOffsetIsBiased = 0x40;
constexpr uint8_t kHasLength = 0x20;
constexpr uint8_t kHasRegisters = 0x10;
constexpr uint32_t kOffsetBias = 258;
constexpr size_t kLengthRegister = 4;

struct Fingerprint {
  uint32_t code_bytes;
  uint32_t crc32;
  FilterKind kind;
};

constexpr std::array<Fingerprint, 6> kStandardPrograms = {{
    {53, 0xAD576887, FilterKind::kE8},
    {57, 0x3CD7E57E, FilterKind::kE8E9},
    {120, 0x3769893F, FilterKind::kItanium},
    {29, 0x0E06077D, FilterKind::kDelta},
    {149, 0x1C2C5DC8, FilterKind::kRgb},
    {216, 0xBC85E701, FilterKind::kAudio},
}};

// Yields zeros past the end, and remembers that it did.
class RecordReader {
 public:
  explicit RecordReader(Bytes body) : body_(body) {}

  uint32_t read_bit() {
    const size_t at = bit_offset_++;
    return at / 8 < body_.size() ? body_[at / 8] >> (7 - at % 8) & 1 : 0;
  }

  uint32_t read_bits(unsigned count) {
    uint32_t value = 0;
    while (count-- > 0) {
      value = value << 1 | read_bit();
    }
    return value;
  }

  // Two bits choose a width of 4, 8, 16 or 32. A byte that four bits could have held starts a
  // small negative number instead.
  uint32_t read_number() {
    const uint32_t width = 4U << read_bits(2);
    const uint32_t value = read_bits(width);
    return width == 8 && value < 16 ? 0xFFFFFF00 | value << 4 | read_bits(4) : value;
  }

  [[nodiscard]] bool has_bytes(uint64_t count) const {
    return bit_offset_ + 8 * count <= 8 * body_.size();
  }

 private:
  Bytes body_;
  size_t bit_offset_ = 0;
};

Status bad_record() {
  return {GUNRAR_CORRUPT, "a filter record is malformed"};
}

Result<FilterKind> recognise_program(RecordReader& reader) {
  const uint32_t code_bytes = reader.read_number();
  if (code_bytes == 0 || !reader.has_bytes(code_bytes)) {
    return bad_record();
  }
  // The code is not aligned to bytes and is short, so its CRC is taken as it is read.
  uint32_t crc = 0xFFFFFFFF;
  uint32_t parity = 0;
  for (uint32_t index = 0; index < code_bytes; ++index) {
    const uint32_t byte = reader.read_bits(8);
    parity ^= byte;
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) {
      crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
    }
  }
  // A program's first byte is the XOR of the rest, which tells damage from a foreign program.
  if (parity != 0) {
    return bad_record();
  }
  for (const Fingerprint& standard : kStandardPrograms) {
    if (standard.code_bytes == code_bytes && standard.crc32 == ~crc) {
      return standard.kind;
    }
  }
  std::array<char, 128> message{};
  std::snprintf(message.data(), message.size(),
                "the filter program of %u bytes with CRC32 %08X is not a standard one", code_bytes,
                ~crc);
  return Status(GUNRAR_UNSUPPORTED, message.data());
}

}  // namespace

void FilterPrograms::reset() {
  programs_.clear();
  latest_ = 0;
}

Result<FilterCall> FilterPrograms::parse(uint8_t flags, Bytes body) {
  RecordReader reader(body);
  if ((flags & kHasProgramNumber) != 0) {
    const uint32_t number = reader.read_number();
    if (number == 0) {
      reset();
    } else {
      latest_ = number - 1;
    }
  }
  if (latest_ > programs_.size()) {
    return bad_record();
  }
  const bool is_new = latest_ == programs_.size();

  FilterCall call;
  call.offset = uint64_t{reader.read_number()} + ((flags & kOffsetIsBiased) != 0 ? kOffsetBias : 0);
  if ((flags & kHasLength) != 0) {
    call.length = reader.read_number();
  } else if (!is_new) {
    call.length = programs_[latest_].latest_length;
  }

  std::array<uint32_t, 7> registers{};
  registers[kLengthRegister] = call.length;
  const uint32_t given = (flags & kHasRegisters) != 0 ? reader.read_bits(registers.size()) : 0;
  for (size_t index = 0; index < registers.size(); ++index) {
    if ((given >> index & 1) != 0) {
      registers[index] = reader.read_number();
    }
  }

  if (is_new) {
    if (programs_.size() == kMaxFilterPrograms) {
      return Status(GUNRAR_LIMIT_EXCEEDED, "the stream defines more than 8192 filter programs");
    }
    const Result<FilterKind> kind = recognise_program(reader);
    GUNRAR_TRY(kind);
    programs_.push_back({*kind, 0});
  }
  // Global data may follow, which no standard program reads.
  if (!reader.has_bytes(0) || call.length > kMaxFilterBytes ||
      registers[kLengthRegister] != call.length) {
    return bad_record();
  }
  programs_[latest_].latest_length = call.length;
  call.filter = {programs_[latest_].kind, registers[0], registers[1]};
  return call;
}

}  // namespace gunrar::legacy
