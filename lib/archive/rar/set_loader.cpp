#include "archive/rar/set_loader.hpp"

#include <mutex>
#include <string>

#include "archive/limits.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar::archive {
namespace {

using NextVolume = HeaderScanner::NextVolume;

// How many headers one read_more() reads: enough to keep the cost of planning a batch small, and
// few enough that decoding starts at once.
constexpr size_t kHeadersOnDemand = 256;
// Sequential input is passed over in steps of this size, between which a job can be stopped.
constexpr uint64_t kSkipBytes = kMiB;
// A header that starts this far before the end of what has arrived is probably whole.
constexpr uint64_t kUsualHeaderBytes = 512;

}  // namespace

SetLoader::SetLoader(const gunrar_open_options& options, Access& access, Damage& damage)
    : access_(access),
      damage_(damage),
      mode_{.is_sequential = (options.flags & GUNRAR_OPEN_SEQUENTIAL) != 0,
            .single_volume = (options.flags & GUNRAR_OPEN_SINGLE_VOLUME) != 0,
            .volumes_on_demand =
                (options.flags & (GUNRAR_OPEN_VOLUMES_ON_DEMAND | GUNRAR_OPEN_SEQUENTIAL)) != 0,
            .headers_on_demand = (options.flags & GUNRAR_OPEN_HEADERS_ON_DEMAND) != 0,
            .asks_for_volumes = options.on_volume != nullptr},
      finder_(options, access),
      catalog_(mode_.volumes_on_demand || mode_.headers_on_demand) {}

Status SetLoader::open(Result<OpenedVolume> first) {
  GUNRAR_TRY(first);
  first_facts_ = first->scanner->facts();
  first_number_ = first->number;
  note(finder_.damage());
  if (first_number_ != 0) {
    catalog_.note_gap(finder_.missing(first_number_ - 1));
  }
  begin_volume(*first);
  while (catalog_.member_count() == 0 && is_inside_volume_) {
    GUNRAR_TRY(access_.deadline.interruption());
    GUNRAR_TRY(read_headers());
  }
  // A volume whose main header is damaged or cannot be decrypted opens only if it has a member.
  if (catalog_.member_count() == 0 && (!first_facts_.has_main_header || scanner_->was_refused())) {
    GUNRAR_TRY(scanner_->damage());
  }
  mode_.volumes_on_demand = mode_.volumes_on_demand && has_more();
  while (!mode_.volumes_on_demand && !mode_.headers_on_demand && has_more()) {
    GUNRAR_TRY(access_.deadline.interruption());
    GUNRAR_TRY(load_next());
  }
  publish_progress();
  return {};
}

uint64_t SetLoader::stored_bytes() const {
  const Source* arriving = arriving_;
  return saturating_add(stored_bytes_, arriving != nullptr ? arriving->arrived_bytes() : 0);
}

bool SetLoader::reads_through_callbacks() const {
  // begin_volume() sets `has_callback_source_` before `unread_` becomes kNothing, so reading them
  // in this order misses no callback source.
  return (unread_ != Unread::kNothing && (mode_.volumes_on_demand || mode_.asks_for_volumes)) ||
         has_callback_source_;
}

Status SetLoader::load_until(const std::function<bool()>& is_enough) {
  if (loading_mutex_.is_held_by_this_thread()) {
    return {};  // called from on_volume, whose volume is the next one
  }
  const Blocking blocking;
  const std::lock_guard lock(loading_mutex_);
  if (loading_mutex_.take_was_abandoned()) {
    // The scanner may be half-way through a change, so it cannot even be freed.
    static_cast<void>(scanner_.release());
    give_up({GUNRAR_CANCELLED, "the process forked while the archive's headers were being read"});
  }
  Status failed_read;
  while (failed_read.ok() && has_more() && !is_enough()) {
    const Status status = guarded([&] { return load_next(); });
    if (is_failed_read(status) && !mode_.is_sequential) {
      failed_read = status;
    } else if (!status.ok()) {
      give_up(status);
    }
  }
  publish_progress();
  return failed_read;
}

// Fails only if the archive as a whole is refused.
Status SetLoader::load_next() {
  if (!is_inside_volume_) {
    const uint32_t number = *next_number_;
    Result<OpenedVolume> volume = finder_.open(number);
    if (!volume.ok() && is_failed_read(volume.status())) {
      return volume.status();
    }
    if (!volume.ok() && may_be_last_ && volume.status().code() == GUNRAR_MISSING_VOLUME &&
        !finder_.has_from(number + 1)) {
      next_number_.reset();
      return {};
    }
    if (!volume.ok()) {
      note(volume.status());
      catalog_.note_gap(volume.status());
      next_number_ = finder_.find_from(number + 1);
      return {};
    }
    begin_volume(*volume);
  }
  return read_headers();
}

void SetLoader::begin_volume(OpenedVolume& volume) {
  if (const Source* earlier = arriving_.exchange(volume.source.get())) {
    stored_bytes_ = saturating_add(stored_bytes_, earlier->arrived_bytes());
    release_early_volumes();
  }
  has_callback_source_ = has_callback_source_ || volume.source->is_callback();
  catalog_.begin_volume(std::move(volume.source),
                        volume.scanner->facts().has(GUNRAR_ARCHIVE_SOLID));
  scanner_ = std::move(volume.scanner);
  // Headers that come on demand are read by jobs, which have to keep to their context's threads.
  if (!mode_.volumes_on_demand && !mode_.headers_on_demand) {
    scanner_->allow_helpers(catalog_.memory(), {.threads = access_.threads,
                                                .scheduler = access_.scheduler,
                                                .prepare = catalog_.preparer()});
  }
  number_ = volume.number;
  next_number_.reset();
  is_inside_volume_ = true;
}

// Frees the buffers of sequential volumes that lie more than kLookBackBytes behind. A decoder may
// go back that far, which with small volumes is into earlier ones.
void SetLoader::release_early_volumes() {
  for (; mode_.is_sequential; ++kept_volume_) {
    const Source& oldest = catalog_.volume(kept_volume_);
    if (stored_bytes_ - released_bytes_ - oldest.arrived_bytes() < kLookBackBytes) {
      break;
    }
    oldest.release_buffers();
    released_bytes_ += oldest.arrived_bytes();
  }
}

// Reads the rest of the volume's headers, or the next few if they come on demand. Of sequential
// input it waits for one, and takes those after it that have arrived.
Status SetLoader::read_headers() {
  const Source& source = *arriving_;
  const uint64_t start = scanner_->offset();
  if (const uint64_t skipped = source.arrived_bytes() + kSkipBytes;
      source.is_sequential() && skipped < std::min(start, source.size())) {
    return source.await(skipped);
  }
  uint64_t last_offset = UINT64_MAX;  // of a header that is still to be read in this call
  for (size_t count = 0;
       (!mode_.headers_on_demand || count < kHeadersOnDemand) && scanner_->offset() <= last_offset;
       ++count) {
    if (const HeaderGatherer::Run* run = scanner_->coming_run();
        run != nullptr && catalog_.member_count() + run->headers.size() <= access_.max_members &&
        catalog_.try_add(*run)) {
      scanner_->pass_run(*run);
      continue;
    }
    KeptHeader parsed = scanner_->take_parsed();
    if (!parsed && !blank_) {
      blank_ = make_header(catalog_.memory().own_arena());
    }
    const HeaderBlock::Kind kind = parsed ? HeaderBlock::Kind::kFile : scanner_->next(*blank_);
    KeptHeader& header = parsed ? parsed : blank_;
    if (scanner_->read_failure().code() == GUNRAR_IO) {
      return scanner_->undo_failed_read();
    }
    if (source.is_sequential() && count == 0 && kind != HeaderBlock::Kind::kEnd) {
      source.hold_from(header->data_offset);
      last_offset = std::max(source.arrived_bytes(), kUsualHeaderBytes) - kUsualHeaderBytes;
    }
    if (kind == HeaderBlock::Kind::kEnd) {
      end_volume();
      break;
    }
    if (kind == HeaderBlock::Kind::kComment) {
      keep_if_archive_comment(header);
    } else if (kind == HeaderBlock::Kind::kOwner) {
      catalog_.set_last_owner(std::move(*header->owner));
    } else if (catalog_.member_count() < access_.max_members ||
               catalog_.continues_member(*header)) {
      catalog_.add(std::move(header), scanner_->damage());
    } else {
      return access_.too_many_members();
    }
  }
  note(scanner_->damage());
  note(catalog_.chain_fault());
  return {};
}

void SetLoader::end_volume() {
  is_inside_volume_ = false;
  catalog_.end_volume(scanner_->damage());
  header_counts_.emplace_back(scanner_->sound_block_count());
  note(scanner_->damage());
  if (const auto& end = scanner_->facts().end_header;
      end && arriving_.load()->has_trailing_bytes(end->offset + end->size)) {
    has_trailing_bytes_ = true;
  }
  // RAR 3 tells a volume's number only at its end, and in 16 bits.
  if (const std::optional<uint32_t> stored = scanner_->facts().number;
      !mode_.single_volume && stored && scanner_->facts().has(GUNRAR_ARCHIVE_VOLUME) &&
      static_cast<uint16_t>(*stored) != static_cast<uint16_t>(number_)) {
    note(VolumeFinder::misplaced(number_, arriving_.load()->path()));
  }
  const uint32_t next = number_ + 1;
  NextVolume next_volume = scanner_->next_volume();
  // The caller is not asked for a volume that is unlikely, but one that is there is read.
  if (next_volume == NextVolume::kUnlikely) {
    next_volume =
        !mode_.single_volume && finder_.has_from(next) ? NextVolume::kPossible : NextVolume::kNone;
  }
  may_be_last_ = next_volume == NextVolume::kUnknown;
  if (scanner_->facts().end_header && scanner_->facts().expects_end_header) {
    finder_.expect_end_headers();
  }
  if (mode_.single_volume && next_volume != NextVolume::kNone) {
    catalog_.note_gap(finder_.missing(next));
    continues_unread_ = next_volume == NextVolume::kAnnounced;
  } else if (next_volume != NextVolume::kNone || finder_.has_listed_from(next)) {
    next_number_ = next;
  } else if (catalog_.awaits_part()) {
    give_up({GUNRAR_CORRUPT, "a member continues, but the archive has no further volume"});
  }
}

// A comment that follows a member belongs to that member.
void SetLoader::keep_if_archive_comment(KeptHeader& header) {
  if (catalog_.volume_count() == 1 && catalog_.member_count() == 0 && comment_ == nullptr) {
    comment_ = std::make_unique<CatalogRecord>(std::move(header), nullptr);
  }
}

void SetLoader::give_up(const Status& reason) {
  note(reason);
  catalog_.note_gap(reason);
  next_number_.reset();
  is_inside_volume_ = false;
}

void SetLoader::publish_progress() {
  if (!is_inside_volume_) {
    scanner_.reset();
  }
  unread_ = !has_more() ? Unread::kNothing
            : mode_.is_sequential || (mode_.volumes_on_demand && !is_inside_volume_)
                ? Unread::kVolumeOnDemand
                : Unread::kHeaders;
}

void SetLoader::note(const Status& fault) {
  const Source* latest = arriving_;
  damage_.note(latest != nullptr ? fault.or_at(latest->path()) : fault);
}

}  // namespace gunrar::archive
