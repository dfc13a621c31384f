#include "cuda/pack/wave_packer.hpp"

#include <algorithm>
#include <utility>

#include "codec/rar5/block_split.hpp"
#include "cuda/rar29/rar29_confirmer.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kPrefetchInputs = 16;
constexpr size_t kLeastTargetBytes = 512 * kKiB;
// RAR's blocks have some tens of kilobytes.
constexpr size_t kRar5OverlapBytes = 256 * kKiB;
// This thread and the later stages need cores too, while the workers read ahead.
constexpr unsigned kSparedThreads = 2;
// The workers go on to the third wave while the slowest of them finishes the second.
constexpr size_t kMostHeldOfRar5 = 3;

bool bound_for_host(const WavePart& part) {
  return part.wanted && !part.placement.on_device && part.feed->job.destination->wants_bytes();
}

// The download of such a wave takes longer than reading and packing the next. Reading that ahead
// would only put off the download, since a wave is passed on once the next has been read. H100,
// 215 MB of `text` to pinned memory: reading ahead takes about 4% longer.
bool is_bound_by_download(const Wave& wave) {
  constexpr size_t kFewParts = 64;
  const WavePart& last = wave.parts.back();
  return !wave.has_rar29_parts && wave.parts.size() <= kFewParts && bound_for_host(last) &&
         last.room / 2 >= last.member->entry().packed_size;
}

// Pinning is a call of CUDA's, so it is not left to the workers that read.
Status reserve_input(Wave& wave) {
  return wave.host_input.reserve(wave.planned_bytes + lz::kInputPadding,
                                 kWaveBytes + lz::kInputPadding);
}

}  // namespace

WavePacker::WavePacker(const Config& config, Workspace& space, WorkQueue& workers,
                       WaveExchange& exchange)
    : config_(config),
      space_(space),
      exchange_(exchange),
      planner_(config, space.states, space.plan.slab_bytes),
      workers_(workers),
      blocks_(space.plan.kept_sequences),
      rar29_splitter_(config, blocks_),
      target_bytes_(config.first_wave_bytes) {
  for (const SearchScratch& scratch : space.searches) {
    searches_.emplace_back(space.queues.upload, scratch);
  }
  // One is counted, one for each search is uploaded or split, and two are read. The later stages
  // need some too.
  const size_t wave_count = space.waves.size();
  const size_t count = wave_count <= 4 ? 2 : std::min(searches_.size() + 3, wave_count - 1);
  while (held_.size() < std::min(count, wave_count)) {
    held_.push_back(&places_.emplace_back(workers));
  }
}

// Thousands of small members keep this thread busy, and RAR 2.9 has it wait for the GPU twice, for
// the headers and for the count. So the job's next waves are planned, read, uploaded and searched
// in that time.
bool WavePacker::pack() noexcept {
  Held& first = hold(exchange_.claim_wave());
  exchange_.take_woken();  // whatever arrived during the wait shares the wave
  planner_.plan(*first.wave, take_target());
  Status packed;
  bool has_exhausted = false;
  for (turn_waves_ = 1; held_count_ != 0; ++turn_waves_) {
    Wave& wave = *held_[0]->wave;
    if (!wave.parts.empty()) {
      packed = guarded([this] { return list_blocks(); });
    }
    // The waves ahead may still be being read. Only this wave's hold keeps their job's members
    // alive, and the later stages may finish one. So they are adopted or dropped before it goes on.
    const bool is_joined = packed.ok() && join();
    if (!is_joined) {
      drop_from(1);
    }
    if (!packed.ok()) {
      held_[0]->reading.abandon();
      space_.quiesce();
      planner_.fail_planned(packed);
      wave.parts.clear();
    }
    has_exhausted |= planner_.commit(wave);
    if (is_joined && !planner_.adopt(*held_[1]->wave)) {
      drop_from(1);
    }
    pass_on_first();
  }
  spared_threads_.reset();
  return has_exhausted;
}

WavePacker::Held& WavePacker::hold(Wave& wave) {
  Held& held = *held_[held_count_++];
  held.wave = &wave;
  held.has_begun_reading = held.is_uploaded = false;
  held.early_end.reset();
  return held;
}

void WavePacker::pass_on_first() {
  exchange_.pass_on(*held_[0]->wave);
  std::rotate(held_.begin(), held_.begin() + 1, held_.end());
  --held_count_;
}

// The memory of a wave must not be filled again while it is read, uploaded, searched or counted.
void WavePacker::drop_from(size_t place) {
  for (; held_count_ > place; --held_count_) {
    Held& held = *held_[held_count_ - 1];
    held.reading.abandon();
    if (held.is_uploaded) {
      cudaStreamSynchronize(space_.queues.upload.get());
    }
    if (held.wave->counts != nullptr) {
      cudaStreamSynchronize(held.wave->counts->queue.get());
    }
    held.wave->parts.clear();
    exchange_.pass_on(*held.wave);
  }
}

// Waves double in size, unless limit_target() says otherwise.
size_t WavePacker::take_target() {
  const size_t target = std::min({target_bytes_, kWaveBytes, config_.wave_bytes});
  target_bytes_ = 2 * target;
  return target;
}

// For a wave of a job that is planned ahead. Its last member may be the next wave's first, and so
// is opened before either is read.
Status WavePacker::start_reading(Held& held) {
  if (std::exchange(held.has_begun_reading, true)) {
    return {};
  }
  if (!spared_threads_ && workers_.threads() > 2 * kSparedThreads) {
    spared_threads_.emplace(workers_.scheduler(), kSparedThreads);
  }
  GUNRAR_TRY(reserve_input(*held.wave));
  held.wave->parts.back().member->open();
  held.reading = workers_.start([&held] { held.reader.read(*held.wave); });
  return {};
}

Status WavePacker::finish_reading(Held& held) {
  if (!std::exchange(held.has_begun_reading, true)) {
    GUNRAR_TRY(reserve_input(*held.wave));
    held.reader.read(*held.wave);
  }
  held.reading.wait();
  return {};
}

Status WavePacker::upload(Held& held) {
  const Wave& wave = *held.wave;
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kUpload));
  const Queue& queue = space_.queues.upload;
  held.is_uploaded = true;
  GUNRAR_TRY(make_wait(queue, wave.emitted));
  GUNRAR_TRY(copy(wave.device_input.data(), wave.host_input.data(), wave.planned_bytes, queue));
  GUNRAR_TRY(record(wave.uploaded, queue));
  held.search = wave.has_rar29_parts ? &searches_[search_count_++ % searches_.size()] : nullptr;
  return held.search != nullptr ? held.search->start(wave) : Status();
}

// In their order, as far as they have been read.
Status WavePacker::upload_read_waves(size_t end_place) {
  for (Held* held : std::span(held_).first(std::min(end_place, held_count_))) {
    if (!held->reading.done()) {
      break;
    }
    GUNRAR_TRY(finish_reading(*held));
    GUNRAR_TRY(held->is_uploaded ? Status() : upload(*held));
  }
  return {};
}

// For the first wave. Afterwards its blocks are final, and so are the cursors of its feeds, and the
// second wave has been read.
Status WavePacker::list_blocks() {
  Held& first = *held_[0];
  Wave& wave = *first.wave;
  GUNRAR_TRY(is_bound_by_download(wave) ? Status() : plan_ahead(2));
  GUNRAR_TRY(finish_reading(first));
  GUNRAR_TRY(upload_read_waves(searches_.size()));
  if (first.early_end) {
    wave.parts.front().feed->cursor = *first.early_end;
  } else {
    GUNRAR_TRY(split(first));
  }

  // From here on the first wave's search is free for another.
  const size_t end_place = 1 + searches_.size();
  GUNRAR_TRY(upload_read_waves(end_place));
  if (held_count_ > 1) {
    // Splitting may have changed the first wave, so only one that is ahead can be gone on from.
    GUNRAR_TRY(plan_ahead(wave.has_rar29_parts ? held_.size() : kMostHeldOfRar5));
    GUNRAR_TRY(finish_reading(*held_[1]));
    GUNRAR_TRY(upload_read_waves(end_place));
  }
  if (wave.has_rar29_parts) {
    GUNRAR_TRY(split_second_early());
    GUNRAR_TRY(confirm_guesses(config_, wave));
    GUNRAR_TRY(upload_read_waves(end_place));
  }
  limit_target(wave);
  return {};
}

// With RAR 2.9, this also queues the count.
Status WavePacker::split(Held& held) {
  Wave& wave = *held.wave;
  if (wave.has_rar29_parts) {
    wave.counts = &exchange_.claim_counts();
    GUNRAR_TRY(held.search->wait());
  }
  split_all(held);
  return wave.has_rar29 ? queue_rar29_count(space_, wave) : Status();
}

// A wave that starts with a new stream needs nothing from the count of the one before. So it is
// split while that count runs. The feed's cursor stays at the end of the first wave until the
// second is adopted; if a wrong guess moves it back, the second no longer joins, and is dropped.
// RAR5 is left out because its count uses the streams' states, which only the adoption settles.
Status WavePacker::split_second_early() {
  const WavePart& last = held_[0]->wave->parts.back();
  Feed& feed = *last.feed;
  const auto is_rar29 = [](const WavePart& part) { return part.codec == Codec::kRar29; };
  if (space_.counts.size() < 2 || !last.ends_stream || feed.bytes_to_skim != 0 || !join() ||
      !std::ranges::all_of(held_[1]->wave->parts, is_rar29)) {
    return {};
  }
  const Cursor end_of_first = feed.cursor;
  Status queued = split(*held_[1]);
  held_[1]->early_end = std::exchange(feed.cursor, end_of_first);
  return queued;
}

// A member that a wave leaves open will stop a little before the end of its input, at a block, a
// symbol, a record or a header that is cut off. So the next wave overlaps it by that much.
Status WavePacker::plan_ahead(size_t most_held) {
  while (held_count_ < std::min(most_held, held_.size())) {
    const Wave& before = *held_[held_count_ - 1]->wave;
    const WavePart& last = before.parts.back();
    const bool is_rar29 = last.codec == Codec::kRar29;
    if (!exchange_.take_woken() ||
        !planner_.may_plan_ahead(before, turn_waves_ + held_count_ - 1)) {
      break;
    }
    GUNRAR_TRY(start_reading(*held_[held_count_ - 1]));
    Held& next = hold(exchange_.claim_wave());
    next.start = planner_.planned_end();
    if (!last.has_last_input) {
      next.start.packed_offset -= std::min<uint64_t>(
          {is_rar29 ? kNearEndBytes : kRar5OverlapBytes, last.input_size, config_.wave_bytes / 4});
    }
    planner_.plan_ahead(*last.feed, next.start, *next.wave, take_target());
    if (next.wave->parts.empty()) {
      drop_from(held_count_ - 1);
      break;
    }
    GUNRAR_TRY(start_reading(next));
  }
  return {};
}

// Makes the second wave start where the first has turned out to end, if it can.
bool WavePacker::join() {
  if (held_count_ < 2) {
    return false;
  }
  Held& next = *held_[1];
  WavePart& first = next.wave->parts.front();
  if (held_[0]->wave->parts.back().feed != first.feed) {
    return false;
  }
  const Cursor& cursor = first.feed->cursor;
  const uint64_t end = first.packed_offset + first.input_size;
  if (cursor.stream != next.start.stream || cursor.member != next.start.member ||
      cursor.packed_offset < first.packed_offset ||
      cursor.packed_offset + (first.has_last_input ? 0 : cursor.needed_bytes) > end) {
    return false;
  }
  next.reader.skip_input(first, cursor.packed_offset - first.packed_offset);
  if (next.wave->metering && next.wave->parts.size() == 1) {
    next.wave->metering->start = cursor;
  }
  return true;
}

// Lists the blocks of one part after another, and moves the feeds' cursors. The wave ends with the
// first part that does not reach its member's end, since only its last part may be left open.
void WavePacker::split_all(Held& held) {
  Wave& wave = *held.wave;
  blocks_.start(wave);
  rar29_splitter_.start(wave);
  wave.last_table_set = BlockRecord::kCarriedTables;
  wave.wide_distances = false;
  wave.bound_for_host = false;
  for (size_t index = 0; index < wave.parts.size(); ++index) {
    WavePart& part = wave.parts[index];
    Cursor& cursor = part.feed->cursor;
    if (index == 0 || part.starts_stream) {
      table_set_ = cursor.has_tables ? BlockRecord::kCarriedTables : BlockRecord::kNoTables;
    }
    // The host seldom looks at the bytes of RAR 2.9.
    if (part.codec != Codec::kRar29 && index + kPrefetchInputs < wave.parts.size()) {
      const WavePart& coming = wave.parts[index + kPrefetchInputs];
      __builtin_prefetch(wave.host_input.data() + coming.input_offset);
      __builtin_prefetch(coming.member);
    }
    if (wave.has_rar29_parts) {
      wave.guesses.starts.push_back({cursor, part.ends_stream});
    }
    cursor.has_parts = true;
    part.first_block = wave.block_count;
    part.first_stretch = wave.stretch_count;
    const PartInput input = held.reader.take_input(wave);
    part.ends_member =
        part.codec == Codec::kRar29
            ? rar29_splitter_.split(wave, part, input, held.search->take_headers(part))
            : split_rar5(wave, part, input);
    part.end_block = wave.block_count;
    part.end_stretch = wave.stretch_count;
    if (part.end_block != part.first_block) {
      part.first_stretch += std::exchange(cursor.done_stretches, 0);
    }
    wave.wide_distances |= part.dictionary_size > lz::kMaxNarrowDictionary;
    wave.bound_for_host = wave.bound_for_host || bound_for_host(part);
    if (!part.ends_member) {
      part.ends_stream = false;
      if (index + 1 != wave.parts.size()) {
        wave.parts.resize(index + 1);
        wave.metering.reset();
      }
    } else {
      cursor.end_member(part.ends_stream);
    }
  }
  rar29_splitter_.finish(wave);
  wave.short_blocks_apart = blocks_.short_count() >= config_.many_short_blocks;
}

bool WavePacker::split_rar5(Wave& wave, WavePart& part, const PartInput& input) {
  Cursor& cursor = part.feed->cursor;
  const rar5::Split split = rar5::split_blocks(input.bytes, [&](const rar5::Block& block) {
    if (!BlockList::has_room(wave, block.bit_count)) {
      return false;
    }
    if (block.has_tables) {
      table_set_ = wave.block_count + 1;
      wave.last_table_set = table_set_;
      cursor.has_tables = true;
    }
    blocks_.add(wave, part, block.offset * 8, block.bit_count, table_set_);
    return true;
  });
  if (split.end == rar5::SplitEnd::kRefused ||
      (split.end == rar5::SplitEnd::kNeedsInput && !input.is_final)) {
    cursor.packed_offset += split.consumed_bytes;
    cursor.needed_bytes = std::max<size_t>(split.needed_bytes, rar5::kMaxBlockHeaderBytes);
    return false;
  }
  if (split.end == rar5::SplitEnd::kNeedsInput) {
    part.member->fail_input(input.why_it_ends());
  }
  if (split.end != rar5::SplitEnd::kLastBlock && split.consumed_bytes != input.bytes.size()) {
    part.member->fail_split();
  }
  return true;
}

// Tiny blocks fill the tables before the bytes, and a wrong guess ends a wave early. Reading no
// more than twice what was used keeps the rereading in proportion.
void WavePacker::limit_target(const Wave& wave) {
  const WavePart& last = wave.parts.back();
  const size_t used_bytes =
      last.input_offset +
      (last.ends_member ? last.input_size : last.feed->cursor.packed_offset - last.packed_offset);
  if (used_bytes < wave.planned_bytes / 2) {
    target_bytes_ = std::max(2 * used_bytes, kLeastTargetBytes);
  }
}

}  // namespace gunrar::gpu
