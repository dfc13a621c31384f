#include "engine/nest/tar_in_gzip.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>

#include "archive/detection.hpp"
#include "archive/source/folder.hpp"
#include "archive/tar/tar_archive.hpp"
#include "engine/nest/layered_archive.hpp"
#include "engine/nest/member_loading.hpp"

namespace gunrar::nest {
namespace {

constexpr size_t kTarBlockBytes = 512;
// Sequential input has to have these bytes still when the reader starts.
constexpr uint64_t kMostPeekedBytes = archive::kLookBackBytes / 2;

// zlib does this in microseconds, where a reader would decode a whole batch. A fault makes it no
// tar, and is found again by whoever reads the gzip.
Result<bool> starts_with_tar(Archive& gzip, const Interruption& interruption) {
  const Result<std::unique_ptr<PackedReader>> packed = gzip.open_packed(0, 0, interruption);
  GUNRAR_TRY(packed);
  constexpr int kGzipWrapper = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipWrapper) != Z_OK) {
    return Status(GUNRAR_OUT_OF_MEMORY);
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);
  std::array<uint8_t, kKiB> input{};
  std::array<uint8_t, kTarBlockBytes> block{};
  stream.next_out = block.data();
  stream.avail_out = block.size();
  for (uint64_t offset = 0; stream.avail_out != 0;) {
    if (stream.avail_in == 0) {
      GUNRAR_TRY(interruption.interruption());
      const Result<size_t> count = (*packed)->read(offset, input);
      GUNRAR_TRY(count);
      offset += *count;
      if (*count == 0 || offset > kMostPeekedBytes) {
        return false;
      }
      stream.next_in = input.data();
      stream.avail_in = *count;
    }
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if ((outcome == Z_STREAM_END ? inflateReset(&stream) : outcome) != Z_OK &&
        stream.avail_out != 0) {
      return false;
    }
  }
  // Only its name tells an empty tar from any other file that starts with zeros.
  constexpr uint64_t kEmptyTarBytes = 10240;
  const Entry& entry = gzip.entry(0);
  return archive::starts_as_tar(block) ||
         (std::ranges::count(block, 0) == kTarBlockBytes && entry.name.ends_with(".tar") &&
          entry.size_hint != 0 && entry.size_hint <= kEmptyTarBytes);
}

// The member of a tar whose gzip has failed.
class CondemnedReader final : public PackedReader {
 public:
  CondemnedReader(std::unique_ptr<PackedReader> packed, Status fault)
      : packed_(std::move(packed)), fault_(std::move(fault)) {}

  Result<size_t> read(uint64_t offset, MutableBytes into) override {
    return packed_->read(offset, into);
  }
  [[nodiscard]] Bytes view() const override { return packed_->view(); }
  [[nodiscard]] bool can_seek() const override { return true; }
  [[nodiscard]] DigestKind digest_kind() const override { return DigestKind::kNone; }
  Status verify(const Digest& /*computed*/) override { return fault_; }
  Status explain(Status /*failure*/) override { return fault_; }

 private:
  const std::unique_ptr<PackedReader> packed_;
  const Status fault_;
};

class TarInGzip final : public LayeredArchive {
 public:
  TarInGzip(std::shared_ptr<Archive> gzip, std::shared_ptr<Archive> tar, Status fault)
      : LayeredArchive(std::move(gzip)), tar_(std::move(tar)), fault_(std::move(fault)) {}
  ~TarInGzip() override { release_attachments(); }
  TarInGzip(const TarInGzip&) = delete;
  TarInGzip& operator=(const TarInGzip&) = delete;

  [[nodiscard]] gunrar_archive_info info() const override {
    gunrar_archive_info info = tar_->info();
    info.format = GUNRAR_FORMAT_TAR_GZIP;
    info.damage = fault_.ok() ? info.damage : fault_.error();
    return info;
  }
  [[nodiscard]] Status damage() const override { return fault_.ok() ? tar_->damage() : fault_; }

  [[nodiscard]] size_t entry_count() const override { return tar_->entry_count(); }
  [[nodiscard]] const Entry& entry(size_t index) const override { return tar_->entry(index); }
  [[nodiscard]] const Entry& entry_in_loop(size_t index, Fields fields) const override {
    return tar_->entry_in_loop(index, fields);
  }
  [[nodiscard]] EntrySummary summary() const override { return tar_->summary(); }
  std::optional<size_t> find(std::string_view name) override { return tar_->find(name); }
  std::optional<Referent> find_referent(size_t index) override {
    return tar_->find_referent(index);
  }

  [[nodiscard]] bool opens_volumes_on_demand() const override {
    return tar_->opens_volumes_on_demand();
  }
  [[nodiscard]] bool is_sequential() const override { return tar_->is_sequential(); }
  [[nodiscard]] bool reads_through_callbacks() const override {
    return tar_->reads_through_callbacks();
  }
  [[nodiscard]] Unread unread() const override { return tar_->unread(); }
  Result<bool> reach_entry(size_t index) override { return tar_->reach_entry(index); }
  Status read_more() override { return tar_->read_more(); }

  // The header of a link or a folder may be what the gzip's checksum has found wrong.
  Status confirm_header(size_t index) const override {
    return fault_.ok() ? tar_->confirm_header(index) : fault_;
  }
  Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t max_key_rounds,
                                                    const Interruption& interruption,
                                                    WorkQueue* workers,
                                                    MemoryBudget* budget) override {
    Result<std::unique_ptr<PackedReader>> packed =
        tar_->open_packed(index, max_key_rounds, interruption, workers, budget);
    if (!packed.ok() || fault_.ok()) {
      return packed;
    }
    return {std::make_unique<CondemnedReader>(std::move(*packed), fault_)};
  }
  [[nodiscard]] uint32_t password_number(size_t /*index*/) const override { return 0; }

  void drop_read_ahead() const override { tar_->drop_read_ahead(); }

 private:
  const std::shared_ptr<Archive> tar_;
  const Status fault_;  // the gzip's verdict, unless the tar is sequential and finds it at its end
};

}  // namespace

Result<Level> open_tar_in_gzip(Setting& setting, const Level& level, bool streams) {
  Archive& gzip = *level.archive;
  if (gzip.info().format != GUNRAR_FORMAT_GZIP ||
      !archive::is_allowed(archive::Container::kTar, setting.options.formats)) {
    return level;
  }
  const Result<bool> is_tar = starts_with_tar(gzip, setting.deadline);
  GUNRAR_TRY(is_tar);
  if (!*is_tar) {
    return level;
  }
  GUNRAR_TRY(level.budget->check_depth(level.depth + 1));
  std::unique_ptr<archive::Source> source;
  Status fault;
  if (streams) {
    Result<std::unique_ptr<archive::Source>> stream = stream_member(setting, level, 0);
    GUNRAR_TRY(stream);
    source = std::move(*stream);
    source->set_path(gzip.volume_path(0));
  } else {
    const size_t only = 0;
    const Result<std::vector<LoadedMember>> all = load_members(setting, level, {&only, 1});
    GUNRAR_TRY(all);
    const LoadedMember& loaded = all->front();
    GUNRAR_TRY(loaded.bytes ? Status() : loaded.fault);
    source = source_of(loaded.bytes, gzip.volume_path(0));
    fault = loaded.fault.ok() ? Status()
                              : loaded.fault.with_advice("so no member of its tar is verified");
  }
  source->set_outer_checksum(true);
  gunrar_open_options options = setting.inner_options(*level.budget);
  options.formats = GUNRAR_ALLOW_TAR;
  options.flags |= streams ? GUNRAR_OPEN_SEQUENTIAL : 0;
  Result<std::shared_ptr<Archive>> tar =
      archive::open_in_folder(std::move(source), nullptr, options);
  GUNRAR_TRY(tar.ok() || fault.ok() ? tar.status() : fault);
  GUNRAR_TRY(level.budget->charge_members((*tar)->entry_count()));
  Level inner = level;
  inner.archive = std::make_shared<TarInGzip>(level.archive, std::move(*tar), std::move(fault));
  ++inner.depth;
  return inner;
}

}  // namespace gunrar::nest
