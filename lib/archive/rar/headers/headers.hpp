// What the three container formats have in common: a volume is a chain of blocks.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "archive/entry.hpp"
#include "archive/passwords/keyring.hpp"
#include "archive/rar/headers/entry_names.hpp"
#include "archive/source/source_window.hpp"
#include "crypto/digest.hpp"

namespace gunrar::archive {

// A header as the quick-open record has it, which was taken without a look at the real one.
struct HeaderCopy {
  uint64_t offset;
  std::vector<uint8_t> bytes;
};

// A member, the part of one that lies in this volume, or a comment.
struct FileHeader {
  FileHeader() = default;
  explicit FileHeader(std::pmr::memory_resource& names) : entry(names) {}

  // Makes it blank again. Assigning {} would clear the padding as well, with an instruction that is
  // slow to start.
  void reset() {
    std::pmr::memory_resource& names = *entry.name.get_allocator().resource();
    std::destroy_at(this);
    new (this) FileHeader(names);
  }

  // Listing a member looks only at the entry's first cache line, and at the fields after it.
  alignas(kCacheLineBytes) Entry entry;
  uint64_t data_offset = 0;
  DigestKind digest_kind = DigestKind::kNone;
  // Whether the checksum of a part that continues in the next volume covers its packed bytes.
  bool sums_packed_part = false;
  // Whether it has the precise times that RAR 3 added to the older container.
  bool has_fine_times = false;
  // Peculiarities of comments.
  bool is_utf16 = false;
  bool has_short_crc = false;
  std::unique_ptr<Encryption> encryption;
  std::unique_ptr<Owner> owner;  // until the catalog takes it
  std::unique_ptr<HeaderCopy> copy;
};

static_assert(sizeof(FileHeader) == 5 * kCacheLineBytes, "each member pays for a further line");

// What members' headers show of the program that wrote their volume.
struct MemberHints {
  // RAR 3 brought both codec version 29 and the end header.
  static MemberHints of(const FileHeader& file) {
    return {file.has_fine_times, file.entry.codec_version >= 29};
  }
  void add(const MemberHints& more) {
    has_fine_times |= more.has_fine_times;
    expects_end_header |= more.expects_end_header;
  }

  bool has_fine_times = false, expects_end_header = false;
};

struct Extent {
  uint64_t offset = 0, size = 0;
};

struct VolumeFacts {
  gunrar_format format = GUNRAR_FORMAT_RAR5;
  uint32_t flags = 0;  // GUNRAR_ARCHIVE_*
  bool has_main_header = false;
  bool has_numbered_names = false;  // .part2.rar rather than .r00
  // Whether the headers show a version of RAR that closes each volume with an end header.
  bool expects_end_header = false;
  // Only a hint: RAR 3.00 makes this claim for every volume.
  bool claims_to_be_first = false;
  // From 0. RAR 3 and 4 store it at the end of the volume, and older versions not at all.
  std::optional<uint32_t> number;

  // The rest is known once the walk has come to it.
  std::optional<Extent> end_header;
  std::optional<uint32_t> crc32;  // of all before the end header; only RAR 3 and 4 store it
  // Of RAR 3's recovery record: how many bytes it protects, and where its data lies.
  uint64_t protected_bytes = 0;
  Extent recovery_data;

  [[nodiscard]] bool has(uint32_t flag) const { return (flags & flag) != 0; }
};

struct HeaderBlock {
  enum class Kind : uint8_t {
    kMain,
    kFile,
    kComment,
    kOwner,  // of the member before it
    kEnd,
    kOther,
    kDamaged,
    kCutOff,   // the header runs past the end of the volume
    kRefused,  // no block from here on can be read, and HeaderParser::refusal() says why
  };

  Kind kind = Kind::kDamaged;
  // Where the next block starts. For a damaged block this is only a claim, or 0.
  uint64_t next = 0;
  // The bytes that were checksummed, which is the cost of the attempt.
  uint64_t header_bytes = 0;
  // For kEnd.
  bool announces_volume = false;
  std::optional<uint32_t> volume_number = std::nullopt, volume_crc32 = std::nullopt;
  // For kDamaged: it is a member's header, and nothing but its checksum is wrong.
  bool is_broken_file = false;

  [[nodiscard]] bool is_sound() const { return kind < Kind::kDamaged; }
};

struct ParserContext {
  SourceWindow window;
  Keyring& keyring;
  VolumeFacts facts;
  Charset* charset;  // null if names keep their bytes
};

// Reads the blocks of one volume. Only the main header at the volume's start changes the facts, so
// an archive that is stored inside this one cannot.
class HeaderParser {
 public:
  virtual ~HeaderParser() = default;

  // Fills `file`, which is blank, for a kFile, kComment or kOwner. A failure may leave it in any
  // state.
  virtual HeaderBlock read_block(uint64_t offset, FileHeader& file) = 0;

  // The same from the quick-open record, which is read on the first call. kDamaged if that has no
  // sound copy of a member's header for this place.
  virtual HeaderBlock read_copy(uint64_t /*offset*/, FileHeader& /*file*/) { return {}; }
  // The first place after `offset` that has one, or UINT64_MAX.
  virtual uint64_t next_copy(uint64_t /*offset*/) { return UINT64_MAX; }

  // For a search without a known start, as after damage: the first offset from `offset` to before
  // `end` that looks like the start of a main, file or end header, or else `end`.
  virtual uint64_t find_candidate(uint64_t offset, uint64_t end) = 0;
  // The same for a search that may miss some, among headers that are not encrypted. It looks only
  // for a member's header such as RAR usually writes, and so is far faster and less often wrong.
  virtual uint64_t find_usual_member(uint64_t offset, uint64_t end) {
    return find_candidate(offset, end);
  }
  // Headers start only at multiples of this from each other.
  [[nodiscard]] virtual uint64_t alignment() const { return 1; }

  [[nodiscard]] const Status& refusal() const { return refusal_; }

 protected:
  HeaderBlock refuse(Status reason) {
    refusal_ = std::move(reason);
    return {HeaderBlock::Kind::kRefused};
  }

 private:
  Status refusal_;
};

// `start` is the offset of the signature.
std::unique_ptr<HeaderParser> make_rar14_parser(ParserContext& context, uint64_t start);
std::unique_ptr<HeaderParser> make_rar4_parser(ParserContext& context, uint64_t start);
std::unique_ptr<HeaderParser> make_rar5_parser(ParserContext& context, uint64_t start);

inline constexpr std::string_view kRar14Signature = "RE~^";
inline constexpr std::string_view kRar4Signature{"Rar!\x1A\x07\x00", 7};
inline constexpr std::string_view kRar5Signature{"Rar!\x1A\x07\x01\x00", 8};

// Returns `to` if `flags` has any bit of `from`.
constexpr uint32_t translate_flag(uint64_t flags, uint64_t from, uint32_t to) {
  return (flags & from) != 0 ? to : 0;
}

// Steps through the volume until looks_right(bytes) holds for the `size` bytes at an offset, or for
// fewer near the end.
template <class Test>
uint64_t find_offset(SourceWindow& window, uint64_t offset, uint64_t end, uint64_t step,
                     size_t size, Test looks_right) {
  constexpr uint32_t kStepsBetweenChecks = 16 * 1024;
  for (uint32_t steps = 1; offset < end; ++steps, offset += step) {
    const Bytes bytes = window.at(offset, size);
    if (bytes.empty() || (steps % kStepsBetweenChecks == 0 && window.is_interrupted())) {
      break;
    }
    if (looks_right(bytes)) {
      return offset;
    }
  }
  return end;
}

// A byte that every header of some kind has, and the places in the header where it can lie.
struct HeaderMark {
  uint8_t value;
  size_t first_place, last_place;
};

// Like find_offset(), but it asks looks_right() only where the mark is, and gives it at least the
// header's first 32 bytes, if the volume has as many.
template <class Test>
uint64_t find_marked(SourceWindow& window, uint64_t offset, uint64_t end, HeaderMark mark,
                     Test looks_right) {
  constexpr size_t kBatchBytes = kKiB;
  constexpr size_t kStartBytes = 32;
  for (; offset < end; offset += kBatchBytes) {
    const Bytes bytes = window.at(offset, kBatchBytes + kStartBytes);
    if (bytes.size() <= mark.last_place) {
      break;
    }
    const size_t count = std::min({kBatchBytes, end - offset, bytes.size() - mark.last_place});
    for (size_t at = 0; at < count; ++at) {
      const Bytes rest = bytes.subspan(at + mark.first_place);
      const void* found = std::memchr(rest.data(), mark.value, rest.size());
      if (found == nullptr) {
        break;
      }
      const size_t place = static_cast<const uint8_t*>(found) - &bytes[at];
      at += place - std::min(place, mark.last_place);
      if (at < count && looks_right(bytes.subspan(at))) {
        return offset + at;
      }
    }
  }
  return end;
}

}  // namespace gunrar::archive
