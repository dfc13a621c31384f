#include "archive/zip/zip_member.hpp"

#include <algorithm>
#include <string>

#include "archive/zip/extra_fields.hpp"
#include "crypto/zip_ciphers.hpp"
#include "os/large_blocks.hpp"

namespace gunrar::archive::zip {
namespace {

enum Method : uint16_t { kStoredMethod = 0, kDeflateMethod = 8, kDeflate64Method = 9, kAes = 99 };

struct Host {
  const char* name;
  bool has_unix_modes = false, has_backslashes = false;
};

Host host_of(uint8_t number) {
  switch (number) {
    case 0:
      return {.name = "DOS", .has_backslashes = true};
    case 3:
      return {.name = "Unix", .has_unix_modes = true};
    case 6:
      return {.name = "OS/2", .has_backslashes = true};
    case 7:
      return {.name = "Mac OS"};
    case 10:  // NTFS, which Info-ZIP numbers 11
    case 11:
    case 14:
      return {.name = "Windows", .has_backslashes = true};
    case 16:
      return {.name = "BeOS", .has_unix_modes = true};
    case 19:
      return {.name = "macOS", .has_unix_modes = true};
    default:
      return {.name = "unknown"};
  }
}

// Null if the number has no meaning.
const char* name_of_other_method(uint16_t method) {
  constexpr std::pair<uint16_t, const char*> kNames[] = {
      {1, "shrink"},  {2, "reduce"},   {3, "reduce"},   {4, "reduce"}, {5, "reduce"},
      {6, "implode"}, {10, "implode"}, {12, "bzip2"},   {14, "lzma"},  {16, "cmpsc"},
      {18, "terse"},  {19, "lz77"},    {20, "zstd"},    {93, "zstd"},  {94, "mp3"},
      {95, "xz"},     {96, "jpeg"},    {97, "wavpack"}, {98, "ppmd"}};
  const auto* found = std::ranges::find(kNames, method, &std::pair<uint16_t, const char*>::first);
  return found != std::end(kNames) ? found->second : nullptr;
}

// Removes the slash that marks a directory from the name, which has to be set.
void set_type(const Header& header, Entry& entry) {
  constexpr uint32_t kDosDirectory = 0x10;
  constexpr uint32_t kTypeBits = 0xF000, kFile = 0x8000, kDirectory = 0x4000, kSymlink = 0xA000;
  const uint32_t mode = host_of(header.host).has_unix_modes ? header.attributes >> 16 : 0;
  const bool is_marked =
      mode != 0 ? (mode & kTypeBits) == kDirectory : (header.attributes & kDosDirectory) != 0;
  uint32_t type_bits = kFile;  // also for a pipe or a device, whose contents have been stored
  if (entry.name.ends_with('/') || (is_marked && header.size == 0)) {
    entry.type = GUNRAR_ENTRY_DIRECTORY;
    type_bits = kDirectory;
    while (entry.name.size() > 1 && entry.name.ends_with('/')) {
      entry.name.pop_back();
    }
  } else if ((mode & kTypeBits) == kSymlink) {
    entry.type = GUNRAR_ENTRY_SYMLINK;
    type_bits = kSymlink;
  }
  entry.has_data = entry.type != GUNRAR_ENTRY_DIRECTORY;
  // Some writers give a type but no permissions, or a file's mode to a directory, as Python's does.
  // Nobody could use what such a mode makes.
  const bool is_file_mode = (mode & kTypeBits) != kDirectory && (mode & 0100) == 0;
  const bool is_usable = (mode & 0777) != 0 && !(type_bits == kDirectory && is_file_mode);
  entry.flags |= is_usable ? GUNRAR_ENTRY_UNIX_ATTRIBUTES : 0;
  entry.attributes = is_usable ? (mode & ~kTypeBits) | type_bits : header.attributes & UINT16_MAX;
}

// Takes the cipher's own bytes out of the packed size, and returns the method of compression.
uint16_t set_encryption(const Header& header, const ExtraFields& extra, ZipMember& member) {
  Entry& entry = member.entry;
  entry.flags |= GUNRAR_ENTRY_ENCRYPTED;
  uint16_t method = header.method;
  uint64_t cipher_bytes = ZipCrypto::kHeaderBytes;
  if (header.has(kHasStrongEncryption)) {
    entry.fault = {GUNRAR_UNSUPPORTED,
                   "the member has PKWARE's strong encryption, which is not supported"};
  } else if (method == kAes) {
    entry.has_own_key = true;
    if (!extra.aes || extra.aes->version < 1 || extra.aes->version > 2 || extra.aes->strength < 1 ||
        extra.aes->strength > 3) {
      entry.fault = {GUNRAR_UNSUPPORTED, "the member has an unknown kind of AES encryption"};
      return method;
    }
    method = extra.aes->method;
    member.aes_key_bytes = 8 + 8 * extra.aes->strength;
    cipher_bytes = WinZipAes::header_bytes(member.aes_key_bytes) + WinZipAes::kCodeBytes;
    entry.flags &= extra.aes->version == 2 ? ~uint32_t{GUNRAR_ENTRY_HAS_CRC32} : UINT32_MAX;
    entry.flags |= GUNRAR_ENTRY_HAS_OTHER_CHECKSUM;
  }
  if (entry.packed_size < cipher_bytes) {
    entry.fault.update({GUNRAR_CORRUPT, "the member is too short for its encryption"});
  }
  entry.packed_size -= std::min(entry.packed_size, cipher_bytes);
  return method;
}

void set_compression(const Header& header, uint16_t method, Entry& entry) {
  if (header.has(kIsPatch)) {
    entry.fault.update({GUNRAR_UNSUPPORTED, "the member is a patch, which is not supported"});
  }
  // Some writers give an empty file their usual method, and no stream.
  if (method == kStoredMethod || (entry.packed_size == 0 && entry.size == 0)) {
    if (entry.packed_size != entry.size) {
      entry.fault.update({GUNRAR_CORRUPT, "the two sizes of a stored member differ"});
    }
  } else if (method == kDeflateMethod || method == kDeflate64Method) {
    constexpr uint8_t kLevels[] = {3, 5, 2, 1};  // normal, maximum, fast and super fast
    const bool is_wide = method == kDeflate64Method;
    entry.codec = is_wide ? Codec::kDeflate64 : Codec::kDeflate;
    entry.dictionary_size = is_wide ? deflate::kWindowBytes64 : deflate::kWindowBytes;
    entry.level = kLevels[(header.flags & kLevelBits) >> 1];
  } else {
    const char* name = name_of_other_method(method);
    entry.codec = Codec::kUnknown;
    entry.method = name != nullptr ? name : "";
    entry.fault.update(
        {GUNRAR_UNSUPPORTED, "the member is compressed with " +
                                 (name != nullptr ? name : "method " + std::to_string(method)) +
                                 ", which is not supported"});
  }
}

void set_time(const std::optional<gunrar_time>& time, uint32_t flag, gunrar_time& field,
              Entry& entry) {
  if (time) {
    field = *time;
    entry.flags |= flag;
  }
}

}  // namespace

MemberDescriber::MemberDescriber(Charset* charset) : charset_(charset), names_(large_blocks()) {}

void MemberDescriber::describe(const Header& header, ZipMember& member) {
  Entry& entry = member.entry;
  ExtraFields extra = parse_extra_fields(header);
  member.stored_packed_size = header.packed_size;
  member.stored_size = header.size;
  member.method = header.method;
  entry.crc32 = header.crc32;
  entry.host_system = host_of(header.host).name;
  set_name(header, extra.unicode_name, member);
  if (entry.has_data) {
    entry.flags |= GUNRAR_ENTRY_HAS_CRC32;
    entry.size = header.size;
    entry.packed_size = header.packed_size;
    const uint16_t method =
        header.has(kIsEncrypted) ? set_encryption(header, extra, member) : header.method;
    set_compression(header, method, entry);
  }
  if (!extra.modified && header.dos_time != 0) {
    extra.modified = {clock_.to_unix_seconds(header.dos_time), 0};
  }
  set_time(extra.modified, GUNRAR_ENTRY_HAS_MODIFIED, entry.modified, entry);
  set_time(extra.created, GUNRAR_ENTRY_HAS_CREATED, entry.created, entry);
  set_time(extra.accessed, GUNRAR_ENTRY_HAS_ACCESSED, entry.accessed, entry);
  if (extra.owner) {
    entry.owner.set(owner_with(extra.owner->user, extra.owner->group));
  }
}

// Sets the type too, which a slash at the name's end decides.
void MemberDescriber::set_name(const Header& header, Bytes unicode_name, ZipMember& member) {
  const std::string_view stored = as_text(header.name);
  const bool has_backslashes = host_of(header.host).has_backslashes;
  std::pmr::string& name = member.entry.name;
  name = unicode_name.empty() ? stored : as_text(unicode_name);
  // Other programs end a name at a NUL too.
  name.resize(std::min(name.find('\0'), name.size()));
  // This comes first, since the second byte of a character may be that of a backslash. Writers on
  // Unix often store UTF-8 without the flag.
  if (charset_ != nullptr && unicode_name.empty()) {
    if (has_backslashes && !header.has(kHasUtf8Name)) {
      name = charset_->decode(name);
    } else {
      charset_->decode_unless_utf8(name);
    }
  }
  if (has_backslashes && name.find('\\') != std::string::npos) {
    std::ranges::replace(name, '\\', '/');
  }
  set_type(header, member.entry);

  member.stored_name = name;
  if (name != stored) {
    auto* copy = static_cast<char*>(names_.allocate(stored.size() + 1, 1));
    member.stored_name = {copy, stored.copy(copy, stored.size())};
  }
}

const Owner& MemberDescriber::owner_with(uint32_t user_id, uint32_t group_id) {
  if (latest_owner_ == nullptr || latest_owner_->user_id != user_id ||
      latest_owner_->group_id != group_id) {
    latest_owner_ = &*owners_.insert({{}, {}, user_id, group_id}).first;
  }
  return *latest_owner_;
}

}  // namespace gunrar::archive::zip
