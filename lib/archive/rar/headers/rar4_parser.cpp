// The blocks of RAR 1.5 to 4.x: the low half of a CRC32, a type, flags and the header's size.
#include <algorithm>
#include <vector>

#include "archive/headers/field_reader.hpp"
#include "archive/limits.hpp"
#include "archive/rar/headers/headers.hpp"
#include "archive/rar/headers/rar4_file_header.hpp"
#include "codec/rar29/block_header.hpp"

namespace gunrar::archive {
namespace {

using Kind = HeaderBlock::Kind;

enum Type : uint8_t {
  kMain = 0x73,
  kFile,
  kOldComment,
  kOldSignature,
  kOldService,
  kOldRecovery,
  kSignature,
  kService,
  kEnd,
};
enum MainFlag : uint16_t {
  kIsVolume = 0x0001,
  kHoldsComment = 0x0002,
  kIsLocked = 0x0004,
  kIsSolid = 0x0008,
  kHasNumberedNames = 0x0010,
  kHasRecovery = 0x0040,
  kEncryptsHeaders = 0x0080,
  kIsFirstVolume = 0x0100,
};
enum EndFlag : uint16_t {
  kAnnouncesVolume = 1,
  kHasVolumeCrc = 2,
  kHasSpareBytes = 4,
  kHasVolumeNumber = 8
};
constexpr uint16_t kFileHoldsComment = 0x0008;
constexpr uint16_t kHasData = 0x8000;

constexpr size_t kMainHeaderBytes = 13;
constexpr size_t kMaxEndHeaderBytes = 20;
constexpr size_t kSpareBytes = 7;

struct Prefix {
  explicit Prefix(Bytes start)
      : crc(load_le<uint16_t>(start.data())),
        type(start[2]),
        flags(load_le<uint16_t>(&start[3])),
        size(load_le<uint16_t>(&start[5])) {}

  [[nodiscard]] bool has(uint16_t flag) const { return (flags & flag) != 0; }

  uint16_t crc;
  uint8_t type;
  uint16_t flags, size;
};

// Whether the stored CRC is that of the header's first `size` bytes.
bool crc_covers(Bytes header, size_t size) {
  return size <= header.size() &&
         static_cast<uint16_t>(update_crc32(0, header.subspan(2, size - 2))) == Prefix(header).crc;
}

// Whether the keys turn `stored`, which follows a salt, into a sound header.
bool decrypts_header(const Keys& keys, Bytes stored) {
  std::vector<uint8_t> plain(stored.begin(), stored.end() - stored.size() % kCipherBlockBytes);
  decrypt_aes_cbc(keys.key(), keys.iv, plain);
  const Prefix prefix(plain);
  return prefix.type > kMain && prefix.type <= kEnd && prefix.size >= kRar4PrefixBytes &&
         crc_covers(plain, prefix.size) &&
         (prefix.type == kEnd ? prefix.size <= kMaxEndHeaderBytes
                              : resembles_rar4_file_header(plain));
}

bool resembles_header(Bytes start) {
  if (start.size() < kRar4PrefixBytes) {
    return false;
  }
  const Prefix prefix(start);
  switch (prefix.type) {
    case kMain:
      return prefix.size == kMainHeaderBytes;
    case kFile:
      return resembles_rar4_file_header(start);
    case kEnd:
      return prefix.size <= kMaxEndHeaderBytes && (prefix.flags & ~0x400F) == 0;
    default:
      return false;
  }
}

class Rar4Parser final : public HeaderParser {
 public:
  Rar4Parser(ParserContext& context, uint64_t start)
      : context_(context), main_offset_(start + kRar4Signature.size()) {}

  HeaderBlock read_block(uint64_t offset, FileHeader& file) override {
    if (!is_encrypted()) {
      return read_plain_block(offset, file);
    }
    const HeaderBlock block = read_encrypted_block(offset, file);
    if (block.is_sound()) {
      proven_salt_ = load_le<uint64_t>(key_parameters_.salt.data());
    } else if (!proven_salt_ && block.header_bytes != 0) {
      // The format has no password check, so the first header has to serve as one.
      return refuse({GUNRAR_WRONG_PASSWORD, "the password is wrong, or the headers are corrupt"});
    }
    return block;
  }

  uint64_t find_candidate(uint64_t offset, uint64_t end) override {
    if (!is_encrypted()) {
      return find_offset(context_.window, offset, end, 1, kRar4FileHeaderBytes, resembles_header);
    }
    // RAR gives all the headers of a volume one salt, and trying others would cost a key each.
    return find_offset(context_.window, offset, end, 1, kRar3SaltBytes, [&](Bytes salt) {
      return salt.size() == kRar3SaltBytes && load_le<uint64_t>(salt.data()) == proven_salt_;
    });
  }

  uint64_t find_usual_member(uint64_t offset, uint64_t end) override {
    constexpr size_t kTypePlace = 2;
    return find_marked(context_.window, offset, end, {kFile, kTypePlace, kTypePlace},
                       resembles_rar4_file_header);
  }

 private:
  [[nodiscard]] bool is_encrypted() const {
    return context_.facts.has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS);
  }

  HeaderBlock read_plain_block(uint64_t offset, FileHeader& file) {
    const Bytes start = context_.window.at(offset, kRar4PrefixBytes);
    if (start.size() < kRar4PrefixBytes) {
      return {Kind::kCutOff};
    }
    const size_t size = Prefix(start).size;
    if (size < kRar4PrefixBytes) {
      return {Kind::kDamaged};
    }
    const Bytes header = context_.window.at(offset, size);
    return header.size() < size ? HeaderBlock{Kind::kCutOff}
                                : interpret(header, offset, offset + size, file);
  }

  // An encrypted header follows its salt and is padded to whole cipher blocks.
  HeaderBlock read_encrypted_block(uint64_t offset, FileHeader& file) {
    constexpr size_t kLeastBytes = kRar3SaltBytes + kCipherBlockBytes;
    // The first header tells which password fits, and a wrong one garbles its size.
    const bool chooses = context_.keyring.has_choice() && !context_.keyring.header_password();
    Bytes stored = context_.window.at(offset, chooses ? kLeastBytes + UINT16_MAX : kLeastBytes);
    if (stored.size() < kLeastBytes) {
      return {Kind::kCutOff};
    }
    key_parameters_ = rar3_key_parameters(stored.first(kRar3SaltBytes));
    const Result<const Keys*> keys =
        context_.keyring.header_keys({key_parameters_}, [stored](const Keys& tried) {
          return decrypts_header(tried, stored.subspan(kRar3SaltBytes));
        });
    if (!keys.ok()) {
      return refuse(keys.status());
    }
    decrypt(**keys, stored.first(kLeastBytes));
    const size_t size = Prefix(plain_).size;
    if (size < kRar4PrefixBytes) {
      return {.kind = Kind::kDamaged, .header_bytes = kCipherBlockBytes};
    }
    const size_t stored_size = kRar3SaltBytes + round_up(size, kCipherBlockBytes);
    stored = context_.window.at(offset, stored_size);
    if (stored.size() < stored_size) {
      return {.kind = Kind::kCutOff, .header_bytes = kCipherBlockBytes};
    }
    decrypt(**keys, stored);
    return interpret(Bytes(plain_).first(size), offset, offset + stored_size, file);
  }

  void decrypt(const Keys& keys, Bytes stored) {
    plain_.assign(stored.begin() + kRar3SaltBytes, stored.end());
    decrypt_aes_cbc(keys.key(), keys.iv, plain_);
  }

  HeaderBlock interpret(Bytes header, uint64_t offset, uint64_t data_offset, FileHeader& file) {
    const Prefix prefix(header);
    HeaderBlock block{Kind::kDamaged, data_offset, header.size()};
    FieldReader fields(header.subspan(kRar4PrefixBytes));
    if (prefix.has(kHasData)) {
      block.next += fields.fixed<uint32_t>();
    }
    switch (prefix.type) {
      case kMain:
        read_main(header, offset, block);
        break;
      case kFile:
      case kService:
        file.data_offset = data_offset;
        read_file(header, offset, file, block);
        break;
      case kOldComment:
        if (crc_covers(header, kRar4CommentHeaderBytes)) {
          parse_rar4_comment_header(header, file);
          file.data_offset = offset + kRar4CommentHeaderBytes;
          block.kind = Kind::kComment;
        }
        break;
      case kOldSignature:
      case kSignature:
        // RAR never checked the CRC of these, and wrote it in several ways. They have no data,
        // which tells them from a file header with a wrong bit in its type.
        if (crc_covers(header, header.size()) ||
            (!prefix.has(kHasData) && (!is_encrypted() || proven_salt_))) {
          block.kind = Kind::kOther;
        }
        break;
      case kEnd:
        read_end(header, fields, block);
        break;
      default:
        if (crc_covers(header, header.size()) ||
            (prefix.type == kOldService && crc_covers_data(header, data_offset, block))) {
          block.kind = Kind::kOther;
        }
        break;
    }
    return block;
  }

  void read_main(Bytes header, uint64_t offset, HeaderBlock& block) {
    const Prefix prefix(header);
    if (prefix.has(kHoldsComment) && crc_covers(header, kMainHeaderBytes)) {
      // The rest of the header is a comment block, which is read next.
      block.next = offset + kMainHeaderBytes;
    } else if (!crc_covers(header, header.size())) {
      return;
    }
    block.kind = Kind::kMain;
    if (offset != main_offset_) {
      return;
    }
    VolumeFacts& facts = context_.facts;
    facts.has_main_header = true;
    facts.has_numbered_names = prefix.has(kHasNumberedNames);
    facts.flags |= translate_flag(prefix.flags, kIsVolume, GUNRAR_ARCHIVE_VOLUME) |
                   translate_flag(prefix.flags, kIsLocked, GUNRAR_ARCHIVE_LOCKED) |
                   translate_flag(prefix.flags, kIsSolid, GUNRAR_ARCHIVE_SOLID) |
                   translate_flag(prefix.flags, kHasRecovery, GUNRAR_ARCHIVE_RECOVERY_RECORD) |
                   translate_flag(prefix.flags, kEncryptsHeaders, GUNRAR_ARCHIVE_ENCRYPTED_HEADERS);
    facts.claims_to_be_first = prefix.has(kIsFirstVolume);
    // These came with RAR 3, as the end header did.
    facts.expects_end_header = prefix.has(kEncryptsHeaders | kIsFirstVolume);
    if (!prefix.has(kIsVolume)) {
      facts.number = 0;
    }
  }

  void read_file(Bytes header, uint64_t offset, FileHeader& file, HeaderBlock& block) {
    const Prefix prefix(header);
    const std::optional<size_t> fields_end =
        parse_rar4_file_header(header, clock_, context_.charset, file);
    Entry& entry = file.entry;
    block.next = saturating_add(file.data_offset, entry.packed_size);
    context_.window.prefetch(block.next);
    // Before RAR 3, a file's comment lies in its header but outside the CRC.
    if (!fields_end || !(crc_covers(header, header.size()) ||
                         (prefix.has(kFileHoldsComment) && crc_covers(header, *fields_end)))) {
      block.is_broken_file = fields_end && prefix.type == kFile;
      return;
    }
    if (prefix.type == kService) {
      block.kind = entry.name == "CMT" ? Kind::kComment : file.owner ? Kind::kOwner : Kind::kOther;
      if (entry.name == "RR") {
        context_.facts.protected_bytes = offset;
        context_.facts.recovery_data = {file.data_offset, entry.packed_size};
      }
      file.is_utf16 = (entry.attributes & 1) != 0;
      return;
    }
    block.kind = Kind::kFile;
    entry.starts_with_ppmd =
        entry.codec == Codec::kRar29 && entry.packed_size != 0 &&
        !entry.has(GUNRAR_ENTRY_ENCRYPTED | GUNRAR_ENTRY_SOLID | GUNRAR_ENTRY_SPLIT_BEFORE) &&
        rar29::starts_ppmd_block(context_.window.held_byte(file.data_offset).value_or(0));
    if (entry.type == GUNRAR_ENTRY_SYMLINK && entry.codec == Codec::kStored &&
        entry.packed_size <= kMaxNameBytes &&
        !entry.has(GUNRAR_ENTRY_ENCRYPTED | GUNRAR_ENTRY_SPLIT_BEFORE | GUNRAR_ENTRY_SPLIT_AFTER)) {
      entry.link_target = as_text(context_.window.at(file.data_offset, entry.packed_size));
    }
  }

  static void read_end(Bytes header, FieldReader fields, HeaderBlock& block) {
    const Prefix prefix(header);
    // A volume that was rebuilt from recovery volumes has zeros in its spare bytes.
    const bool has_spare = prefix.has(kHasSpareBytes) && header.size() == kMaxEndHeaderBytes;
    const bool was_rebuilt =
        has_spare && std::ranges::count(header.last(kSpareBytes), 0) == kSpareBytes;
    // If the header is encrypted, the last cipher block is garbled instead.
    std::vector<uint8_t> cleared(header.begin(), header.end());
    if (has_spare) {
      std::fill(cleared.end() - kSpareBytes, cleared.end(), 0);
    }
    const bool is_intact = crc_covers(header, header.size()) || crc_covers(cleared, header.size());
    if (!is_intact && !was_rebuilt) {
      return;
    }
    block.kind = Kind::kEnd;
    block.announces_volume = prefix.has(kAnnouncesVolume);
    if (prefix.has(kHasVolumeCrc)) {
      block.volume_crc32 = fields.fixed<uint32_t>();
    }
    if (const auto number = fields.fixed<uint16_t>();
        is_intact && prefix.has(kHasVolumeNumber) && fields.ok()) {
      block.volume_number = number;
    }
  }

  // The Unix owner block of RAR 2.x counts its data, two names, into the header's CRC.
  bool crc_covers_data(Bytes header, uint64_t data_offset, HeaderBlock& block) {
    const uint64_t data_size = block.next - data_offset;
    if (data_size > kMaxNameBytes) {
      return false;
    }
    block.header_bytes += data_size;
    const uint16_t stored = Prefix(header).crc;
    const uint32_t crc = update_crc32(0, header.subspan(2));
    return static_cast<uint16_t>(update_crc32(crc, context_.window.at(data_offset, data_size))) ==
           stored;
  }

  ParserContext& context_;
  uint64_t main_offset_;
  DosClock clock_;
  KeyParameters key_parameters_;  // of the header in plain_
  std::optional<uint64_t> proven_salt_;
  std::vector<uint8_t> plain_;
};

}  // namespace

std::unique_ptr<HeaderParser> make_rar4_parser(ParserContext& context, uint64_t start) {
  return std::make_unique<Rar4Parser>(context, start);
}

}  // namespace gunrar::archive
