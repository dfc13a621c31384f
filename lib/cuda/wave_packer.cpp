#include "cuda/wave_packer.hpp"

#include <algorithm>
#include <utility>

#include "codec/rar5/block_split.hpp"
#include "cuda/rar29_confirmer.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kPrefetchParts = 16;
constexpr size_t kLeastTargetBytes = 512 * kKiB;

bool bound_for_host(const WavePart& part) {
  return part.wanted && !part.placement.on_device && part.feed->job.destination->wants_bytes();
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
      planner_(config, space.states),
      workers_(workers),
      reader_(std::make_unique<WaveReader>(workers)),
      reader_ahead_(std::make_unique<WaveReader>(workers)),
      blocks_(space.plan.kept_sequences),
      rar29_search_(space),
      rar29_splitter_(config, blocks_),
      target_bytes_(config.first_wave_bytes) {}

// A wave of RAR5 goes round the loop once. One of RAR 2.9 has to wait for the GPU twice, for its
// headers and for its count, and the next wave is read and searched in that time.
bool WavePacker::pack() noexcept {
  Wave* wave = &exchange_.claim_wave();
  exchange_.take_woken();  // whatever arrived during the wait shares the wave
  planner_.plan(*wave, take_target());
  const auto read_first = [&]() -> Status {
    GUNRAR_TRY(reserve_input(*wave));
    reader_->read(*wave);
    return upload(*wave);
  };
  Status packed = wave->parts.empty() ? Status() : guarded(read_first);
  bool has_exhausted = false;
  for (size_t turn_waves = 1; wave != nullptr; ++turn_waves) {
    Ahead ahead;
    if (packed.ok() && !wave->parts.empty()) {
      packed = guarded([&] { return list_blocks(*wave, turn_waves, ahead); });
    }
    if (!packed.ok()) {
      space_.quiesce();
      planner_.fail_planned(packed);
      wave->parts.clear();
    }
    const bool is_joined = packed.ok() && ahead.wave != nullptr && join(*wave, ahead);
    has_exhausted |= planner_.commit(*wave);
    const bool is_adopted = is_joined && planner_.adopt(*ahead.wave);
    exchange_.pass_on(*wave);
    wave = is_adopted ? ahead.wave : nullptr;
    if (is_adopted) {
      std::swap(reader_, reader_ahead_);
    } else if (ahead.wave != nullptr) {
      discard(*ahead.wave);
    }
  }
  return has_exhausted;
}

// Waves double in size, unless limit_target() says otherwise.
size_t WavePacker::take_target() {
  const size_t target = std::min({target_bytes_, kWaveBytes, config_.wave_bytes});
  target_bytes_ = 2 * target;
  return target;
}

Status WavePacker::upload(Wave& wave) {
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kUpload));
  const Queue& queue = space_.queues.upload;
  GUNRAR_TRY(make_wait(queue, wave.emitted));
  GUNRAR_TRY(copy(wave.device_input.data(), wave.host_input.data(), wave.planned_bytes, queue));
  return wave.has_rar29_parts ? rar29_search_.start(wave) : Status();
}

// For a wave whose bytes are on their way to the GPU. Afterwards its blocks are final, and so are
// the cursors of its feeds. The reading ahead is over by then, because only this wave's hold keeps
// the job's members alive.
Status WavePacker::list_blocks(Wave& wave, size_t turn_waves, Ahead& ahead) {
  plan_ahead(wave, turn_waves, ahead);
  const bool reads_ahead = ahead.wave != nullptr && !ahead.wave->parts.empty();
  Task reading;
  if (reads_ahead) {
    GUNRAR_TRY(reserve_input(*ahead.wave));
    reading = workers_.start([this, &ahead] { reader_ahead_->read(*ahead.wave); });
  }
  if (wave.has_rar29_parts) {
    wave.counts = &exchange_.claim_counts();
    GUNRAR_TRY(rar29_search_.wait());
  }
  split_all(wave);
  const Queue& queue = space_.queues.upload;
  GUNRAR_TRY(copy(wave.blocks.device.data(), wave.blocks.host.data(), wave.block_count, queue));
  GUNRAR_TRY(record(wave.uploaded, queue));
  GUNRAR_TRY(wave.has_rar29 ? queue_rar29_count(space_, wave) : Status());
  if (reads_ahead) {
    reading.wait();
    GUNRAR_TRY(upload(*ahead.wave));
  }
  GUNRAR_TRY(wave.has_rar29_parts ? confirm_guesses(config_, wave) : Status());
  limit_target(wave);
  return {};
}

// A member that the wave leaves open will stop a little before the end of its input, at a symbol, a
// record or a header that is cut off. So the next wave overlaps this one by that much.
void WavePacker::plan_ahead(const Wave& wave, size_t turn_waves, Ahead& ahead) {
  const WavePart& last = wave.parts.back();
  if (last.codec != Codec::kRar29 || !reader_->has_read_last_part() || space_.waves.size() == 1 ||
      !exchange_.take_woken() || !planner_.may_plan_ahead(wave, turn_waves)) {
    return;
  }
  ahead = {&exchange_.claim_wave(), last.feed, planner_.planned_end()};
  if (!last.has_last_input) {
    ahead.start.packed_offset -=
        std::min<uint64_t>({kNearEndBytes, last.input_size, config_.wave_bytes / 4});
  }
  planner_.plan_ahead(*last.feed, ahead.start, *ahead.wave, take_target());
}

// Makes the wave that was read ahead start where `wave` has turned out to end, if it can.
bool WavePacker::join(const Wave& wave, const Ahead& ahead) {
  if (ahead.wave->parts.empty() || wave.parts.back().feed != ahead.feed) {
    return false;
  }
  const Cursor& cursor = ahead.feed->cursor;
  WavePart& first = ahead.wave->parts.front();
  const uint64_t end = first.packed_offset + first.input_size;
  if (cursor.stream != ahead.start.stream || cursor.member != ahead.start.member ||
      cursor.packed_offset < first.packed_offset ||
      cursor.packed_offset + (first.has_last_input ? 0 : cursor.needed_bytes) > end) {
    return false;
  }
  reader_ahead_->skip_input(first, cursor.packed_offset - first.packed_offset);
  if (ahead.wave->metering && ahead.wave->parts.size() == 1) {
    ahead.wave->metering->start = cursor;
  }
  return true;
}

// Its memory must not be filled again while it is uploaded or searched.
void WavePacker::discard(Wave& wave) {
  if (!wave.parts.empty()) {
    cudaStreamSynchronize(space_.queues.upload.get());
    wave.parts.clear();
  }
  exchange_.pass_on(wave);
}

// Lists the blocks of one part after another, and moves the feeds' cursors. The wave ends with the
// first part that does not reach its member's end, since only its last part may be left open.
void WavePacker::split_all(Wave& wave) {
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
    if (index + kPrefetchParts < wave.parts.size()) {
      const WavePart& coming = wave.parts[index + kPrefetchParts];
      __builtin_prefetch(wave.host_input.data() + coming.input_offset);
      __builtin_prefetch(coming.member);
    }
    if (wave.has_rar29_parts) {
      wave.guesses.starts.push_back({cursor, part.ends_stream});
    }
    cursor.has_parts = true;
    part.first_block = wave.block_count;
    part.first_stretch = wave.stretch_count;
    const PartInput input = reader_->take_input(wave);
    part.ends_member =
        part.codec == Codec::kRar29
            ? rar29_splitter_.split(wave, part, input, rar29_search_.take_headers(part))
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
