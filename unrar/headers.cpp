#include "headers.hpp"

#include <cstddef>
#include <cstring>
#include <ctime>

#include "wide_text.hpp"

namespace gunrar::unrar {
namespace {

static_assert(offsetof(RARHeaderDataEx, Flags) == 10240 &&
              offsetof(RARHeaderDataEx, MtimeLow) == 10364);

unsigned flag_if(uint32_t flags, uint32_t from, unsigned to) {
  return (flags & from) != 0 ? to : 0;
}

unsigned dos_time(const gunrar_time& time) {
  const time_t seconds = time.seconds;
  tm parts{};
  localtime_r(&seconds, &parts);
  return static_cast<unsigned>(parts.tm_year - 80) << 25 | (parts.tm_mon + 1) << 21 |
         parts.tm_mday << 16 | parts.tm_hour << 11 | parts.tm_min << 5 | parts.tm_sec / 2;
}

uint64_t windows_time(const gunrar_entry& entry, uint32_t flag, const gunrar_time& time) {
  constexpr uint64_t kSecondsFrom1601To1970 = 11'644'473'600;
  return (entry.flags & flag) != 0
             ? (time.seconds + kSecondsFrom1601To1970) * 10'000'000 + time.nanoseconds / 100
             : 0;
}

std::string name_of(const gunrar_entry& entry) {
  return entry.name + (entry.file_version != 0 ? ';' + std::to_string(entry.file_version) : "");
}

// The fields that both structs have.
template <class Header>
void fill_common(const Part& part, Header& header) {
  constexpr unsigned kWindows = 2;
  constexpr unsigned kUnix = 3;
  const gunrar_entry& entry = part.entry;
  copy_text(part.volume_path, header.ArcName, sizeof header.ArcName);
  copy_text(name_of(entry), header.FileName, sizeof header.FileName);
  header.Flags = flag_if(entry.flags, GUNRAR_ENTRY_SPLIT_BEFORE, RHDF_SPLITBEFORE) |
                 flag_if(entry.flags, GUNRAR_ENTRY_SPLIT_AFTER, RHDF_SPLITAFTER) |
                 flag_if(entry.flags, GUNRAR_ENTRY_ENCRYPTED, RHDF_ENCRYPTED) |
                 flag_if(entry.flags, GUNRAR_ENTRY_SOLID, RHDF_SOLID) |
                 (entry.type == GUNRAR_ENTRY_DIRECTORY ? RHDF_DIRECTORY : 0);
  header.PackSize = entry.packed_size;
  header.UnpSize = entry.size;
  header.HostOS = (entry.flags & GUNRAR_ENTRY_UNIX_ATTRIBUTES) != 0 ? kUnix : kWindows;
  // Beside a BLAKE2 checksum, UnRAR shows the start of that.
  uint32_t checksum = entry.crc32;
  if ((entry.flags & GUNRAR_ENTRY_HAS_BLAKE2) != 0) {
    std::memcpy(&checksum, entry.blake2, sizeof checksum);
  }
  header.FileCRC = checksum;
  header.FileTime = dos_time(entry.modified);
  header.UnpVer = entry.codec_version;
  header.Method = 0x30 + entry.level;
  header.FileAttr = entry.attributes;
  header.CmtSize = header.CmtState = 0;
}

unsigned kind_of_link(const gunrar_entry& entry) {
  switch (entry.type) {
    case GUNRAR_ENTRY_SYMLINK:
      return (entry.flags & GUNRAR_ENTRY_UNIX_ATTRIBUTES) != 0 ? 1 : 2;
    case GUNRAR_ENTRY_HARD_LINK:
      return 4;
    case GUNRAR_ENTRY_FILE_COPY:
      return 5;
    default:
      return 0;
  }
}

}  // namespace

void fill_header(const Part& part, RARHeaderData& header) {
  fill_common(part, header);
}

void fill_header(const Part& part, RARHeaderDataEx& header) {
  constexpr size_t kNameCharacters = 1024;
  fill_common(part, header);
  const gunrar_entry& entry = part.entry;
  auto* bytes = reinterpret_cast<char*>(&header);
  copy_text(to_wide(part.volume_path), bytes + offsetof(RARHeaderDataEx, ArcNameW),
            kNameCharacters);
  copy_text(to_wide(name_of(entry)), bytes + offsetof(RARHeaderDataEx, FileNameW), kNameCharacters);
  header.PackSizeHigh = entry.packed_size >> 32;
  header.UnpSizeHigh = entry.size >> 32;
  header.DictSize = entry.type == GUNRAR_ENTRY_DIRECTORY ? 0 : entry.dictionary_size / 1024;
  header.HashType = (entry.flags & GUNRAR_ENTRY_HAS_BLAKE2) != 0
                        ? unsigned{RAR_HASH_BLAKE2}
                        : flag_if(entry.flags, GUNRAR_ENTRY_HAS_CRC32, RAR_HASH_CRC32);
  std::memcpy(header.Hash, entry.blake2, sizeof header.Hash);
  header.RedirType = kind_of_link(entry);
  header.DirTarget = 0;
  // Some callers give the size in bytes, so a target is never longer than a name.
  if (header.RedirType != 0) {
    copy_text(to_wide(part.format == GUNRAR_FORMAT_RAR5 ? entry.link_target : ""), header.RedirName,
              std::min<size_t>(+header.RedirNameSize, kNameCharacters));
  }
  const uint64_t times[] = {windows_time(entry, GUNRAR_ENTRY_HAS_MODIFIED, entry.modified),
                            windows_time(entry, GUNRAR_ENTRY_HAS_CREATED, entry.created),
                            windows_time(entry, GUNRAR_ENTRY_HAS_ACCESSED, entry.accessed)};
  std::memcpy(bytes + offsetof(RARHeaderDataEx, MtimeLow), times, sizeof times);
}

void describe_archive(const Archive& archive, uint32_t volume, RAROpenArchiveDataEx& data) {
  const ArchiveInfo info = archive.info();
  const bool is_volume = (info.flags & GUNRAR_ARCHIVE_VOLUME) != 0;
  const bool has_numbered_names =
      info.format == GUNRAR_FORMAT_RAR5 ||
      (is_volume && archive.volume_path(volume).find(".part") != std::string_view::npos);
  // An encrypted comment whose password is not known yet counts as none.
  const char* comment = "";
  if (volume == 0) {
    gunrar_archive_get_comment(archive.get(), &comment);
  }
  data.Flags = flag_if(info.flags, GUNRAR_ARCHIVE_VOLUME, ROADF_VOLUME) |
               flag_if(info.flags, GUNRAR_ARCHIVE_LOCKED, ROADF_LOCK) |
               flag_if(info.flags, GUNRAR_ARCHIVE_SOLID, ROADF_SOLID) |
               flag_if(info.flags, GUNRAR_ARCHIVE_RECOVERY_RECORD, ROADF_RECOVERY) |
               flag_if(info.flags, GUNRAR_ARCHIVE_ENCRYPTED_HEADERS, ROADF_ENCHEADERS) |
               (*comment != '\0' ? ROADF_COMMENT : 0) |
               (has_numbered_names ? ROADF_NEWNUMBERING : 0) |
               (is_volume && info.first_volume_number + volume == 0 ? ROADF_FIRSTVOLUME : 0);
  const size_t capacity = data.CmtBufSize;
  if (*comment == '\0' || capacity == 0 || (data.CmtBuf == nullptr && data.CmtBufW == nullptr)) {
    return;
  }
  const auto give = [&](const auto& text, void* buffer) {
    copy_text(text, buffer, capacity);
    data.CmtSize = std::min(text.size() + 1, capacity);
    data.CmtState = text.size() < capacity ? 1 : ERAR_SMALL_BUF;
  };
  if (data.CmtBufW != nullptr) {
    give(to_wide(comment), data.CmtBufW);
  } else {
    give(std::string(comment), data.CmtBuf);
  }
}

}  // namespace gunrar::unrar
