#include "archive/gzip/gzip_archive.hpp"

#include <algorithm>
#include <string>

#include "archive/gzip/member_name.hpp"
#include "archive/single_file_archive.hpp"
#include "archive/source/source_window.hpp"
#include "archive/volume_part.hpp"
#include "codec/deflate/gzip_header.hpp"

namespace gunrar::archive {
namespace {

class GzipReader final : public PackedReader {
 public:
  explicit GzipReader(const Source& source) : source_(source) {}

  Result<size_t> read(uint64_t offset, MutableBytes into) override {
    // Sequential input learns its size only by waiting for a byte that does not come.
    GUNRAR_TRY(source_.await(saturating_add(offset, 1)));
    return whole_file().read(offset, into, false);
  }

  [[nodiscard]] Bytes view() const override { return source_.view(); }
  [[nodiscard]] StoredPlace place_in_file() const override { return whole_file().place_in_file(); }
  [[nodiscard]] bool can_seek() const override { return true; }

  // Member::end_frame() compares the checksums.
  [[nodiscard]] DigestKind digest_kind() const override { return DigestKind::kCrc32; }
  Status verify(const Digest& /*computed*/) override { return {}; }
  Status explain(Status failure) override { return failure; }

 private:
  [[nodiscard]] VolumePart whole_file() const { return {&source_, 0, source_.size()}; }

  const Source& source_;
};

// Its views last until the window is used again.
Result<deflate::GzipHeader> read_first_header(SourceWindow& window) {
  const Source& source = window.source();
  // Sequential input is waited for a byte at a time, since the next may be long in coming.
  for (size_t size = std::min(source.arrived_bytes(), kKiB);;
       size = std::clamp(source.arrived_bytes(), size + 1, 2 * size)) {
    const Bytes bytes = window.at(0, size);
    GUNRAR_TRY(window.failure());
    const Result<std::optional<deflate::GzipHeader>> header = deflate::read_gzip_header(bytes);
    GUNRAR_TRY(header);
    if (const std::optional<deflate::GzipHeader>& whole = *header) {
      return *whole;
    }
    if (bytes.size() < size) {
      return source.fault(GUNRAR_TRUNCATED, "the gzip file ends within its header");
    }
  }
}

class GzipArchive final : public SingleFileArchive {
 public:
  GzipArchive(std::shared_ptr<Access> access, std::unique_ptr<Source> source)
      : SingleFileArchive(GUNRAR_FORMAT_GZIP, std::move(access), std::move(source)) {}

  Status open(const gunrar_source& description) {
    SourceWindow window(source(), access().deadline);
    const Result<deflate::GzipHeader> header = read_first_header(window);
    GUNRAR_TRY(header);
    describe(*header, description);
    if (const uint64_t packed_bytes = source().size() - header->size;
        !is_sequential() && packed_bytes >= deflate::kGzipTrailerBytes) {
      const Bytes size_field = window.at(source().size() - sizeof(uint32_t), sizeof(uint32_t));
      GUNRAR_TRY(window.failure());
      entry_.size_hint = guess_gzip_size(load_le<uint32_t>(size_field.data()),
                                         packed_bytes - deflate::kGzipTrailerBytes);
    }
    return {};
  }

  Result<const char*> comment() override { return comment_.c_str(); }

  [[nodiscard]] size_t entry_count() const override { return 1; }
  [[nodiscard]] const Entry& entry(size_t /*index*/) const override { return entry_; }
  [[nodiscard]] EntrySummary summary() const override {
    EntrySummary summary;
    summary.add(entry_);
    return summary;
  }

  Status confirm_header(size_t /*index*/) const override { return {}; }
  Result<std::unique_ptr<PackedReader>> open_packed(size_t /*index*/, uint64_t /*max_key_rounds*/,
                                                    const Interruption& /*interruption*/,
                                                    WorkQueue* /*workers*/,
                                                    MemoryBudget* /*budget*/) override {
    return {std::make_unique<GzipReader>(source())};
  }
  [[nodiscard]] uint32_t password_number(size_t /*index*/) const override { return 0; }

 private:
  void describe(const deflate::GzipHeader& header, const gunrar_source& description) {
    std::string stored_name(header.name);
    comment_ = header.comment;
    if (Charset* charset = access().charset.get()) {
      charset->decode_unless_utf8(stored_name);
      charset->decode_unless_utf8(comment_);
    }
    entry_.name = name_gzip_member(description, stored_name);
    entry_.flags = GUNRAR_ENTRY_SIZE_UNKNOWN | GUNRAR_ENTRY_HAS_OTHER_CHECKSUM;
    // As with `gzip -d`, a file's own time goes before the one in its header.
    if (const std::optional<SourceFile> file = file_behind(description)) {
      constexpr uint32_t kSetuidSetgidAndSticky = 07000;
      entry_.flags |= GUNRAR_ENTRY_UNIX_ATTRIBUTES | GUNRAR_ENTRY_HAS_MODIFIED;
      entry_.attributes = file->mode & ~kSetuidSetgidAndSticky;
      entry_.modified = file->modified;
    } else if (header.modified != 0) {
      entry_.flags |= GUNRAR_ENTRY_HAS_MODIFIED;
      entry_.modified.seconds = header.modified;
    }
    entry_.has_data = true;
    entry_.codec = Codec::kGzip;
    entry_.dictionary_size = deflate::kWindowBytes;
    entry_.packed_size = source().size();
    constexpr uint8_t kBestCompression = 2, kFastestCompression = 4;
    entry_.level = header.extra_flags == kBestCompression      ? 5
                   : header.extra_flags == kFastestCompression ? 1
                                                               : 3;
    constexpr uint8_t kDos = 0, kUnix = 3, kWindows = 11;
    entry_.host_system = header.host_system == kDos       ? "DOS"
                         : header.host_system == kUnix    ? "Unix"
                         : header.host_system == kWindows ? "Windows"
                                                          : "unknown";
  }

  Entry entry_;
  std::string comment_;
};

}  // namespace

uint64_t guess_gzip_size(uint32_t trailer_size, uint64_t packed_bytes) {
  constexpr uint64_t kModulus = uint64_t{1} << 32;
  // Text, tables and programs shrink by about this much, and only rare files by the second figure.
  constexpr uint64_t kUsualRatio = 4, kHighRatio = 32;
  // Fixed codes give a literal nine bits at most, and a few bytes go to the framing.
  constexpr uint64_t kFramingBytes = 64;
  const uint64_t least = (packed_bytes - std::min(packed_bytes, kFramingBytes)) / 8 * 7;
  const uint64_t most = saturating_multiply(packed_bytes, deflate::kMaxExpansion);
  if (least <= trailer_size && trailer_size <= most) {
    return trailer_size;
  }
  // The size has wrapped, or else it is that of the last frame of several, or no size at all. BGZF
  // ends with an empty frame.
  const uint64_t unwrapped =
      trailer_size + round_up(least - std::min<uint64_t>(least, trailer_size), kModulus);
  return trailer_size != 0 && unwrapped / kHighRatio <= packed_bytes
             ? std::min(unwrapped, most)
             : saturating_multiply(packed_bytes, kUsualRatio);
}

OpenedArchive open_gzip(std::shared_ptr<Access> access, std::unique_ptr<Source> source,
                        const gunrar_source& description) {
  auto archive = std::make_unique<GzipArchive>(std::move(access), std::move(source));
  GUNRAR_TRY(archive->open(description));
  return {std::move(archive)};
}

}  // namespace gunrar::archive
