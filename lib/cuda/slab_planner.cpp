#include "cuda/slab_planner.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

constexpr size_t kPrefetchParts = 16;

}  // namespace

void SlabPlanner::start_wave(const Wave& wave) {
  wave_ = &wave;
  totals_ = wave.tally->totals.host;
  next_part_ = 0;
  next_stretch_ = 0;
  inside_part_ = false;
}

void SlabPlanner::enter(const Part& part) {
  if (part.starts_stream && !inside_part_) {
    stream_failure_ = {};
    stream_bytes_ = 0;
    member_bytes_ = 0;
  }
  if (!part.failure.ok()) {
    stream_failure_.update(part.failure);
  } else if (inside_part_) {
    // One part can hold gigabytes, too much to finish for a job that was cancelled.
    stream_failure_.update(part.job->interruption());
  }
}

void SlabPlanner::cut(Slab& slab, const Limits& limits) noexcept {
  slab.pieces.clear();
  slab.extents.clear();
  const Totals start = totals_[next_stretch_];
  SlabView& view = slab.view = {};
  view.first_stretch = next_stretch_;
  view.first_part = static_cast<uint32_t>(next_part_);
  view.first_token = start.tokens;
  view.first_filter = start.filters;
  int64_t stream_start = 0;

  while (!wave_done()) {
    const Part& part = wave_->parts[next_part_];
    if (next_part_ + kPrefetchParts < wave_->parts.size()) {
      __builtin_prefetch(&totals_[wave_->parts[next_part_ + kPrefetchParts].end_stretch]);
    }
    enter(part);
    // A stream that has failed still runs through the kernels, with no room for output.
    const uint64_t room = stream_failure_.ok() ? part.room - member_bytes_ : 0;
    const uint64_t bytes_before = totals_[next_stretch_].bytes;
    const auto size_until = [&](uint32_t stretch) {
      return std::min(room, totals_[stretch].bytes - bytes_before);
    };
    const auto fits_until = [&](uint32_t stretch) {
      return stretch == view.first_stretch + 1 ||
             (view.size + size_until(stretch) <= limits.bytes &&
              totals_[stretch].tokens - start.tokens <= limits.tokens &&
              totals_[stretch].filters - start.filters <= kMaxSlabFilters);
    };
    uint32_t end_stretch = part.end_stretch;
    if (end_stretch != next_stretch_ && !fits_until(end_stretch)) {
      for (uint32_t too_far = std::exchange(end_stretch, next_stretch_);
           too_far - end_stretch > 1;) {
        const uint32_t middle = (end_stretch + too_far) / 2;
        (fits_until(middle) ? end_stretch : too_far) = middle;
      }
      if (end_stretch == next_stretch_) {
        break;
      }
    }

    const auto size = static_cast<uint32_t>(size_until(end_stretch));
    const bool whole = end_stretch == part.end_stretch;
    stream_start = int64_t{view.size} - static_cast<int64_t>(stream_bytes_);
    slab.plans.host[slab.pieces.size()] = {int64_t{view.size} - static_cast<int64_t>(bytes_before),
                                           part.dictionary_size, stream_start, view.size + size};
    Piece& piece = slab.pieces.emplace_back(part);
    piece.failure = stream_failure_;
    piece.starts_stream &= !inside_part_;
    piece.ends_member &= whole;
    piece.ends_stream &= whole;
    slab.extents.push_back(
        {view.size, totals_[end_stretch].filters - start.filters, member_bytes_});
    view.size += size;
    stream_bytes_ += size;
    member_bytes_ = piece.ends_member ? 0 : member_bytes_ + size;
    next_stretch_ = end_stretch;
    inside_part_ = !whole;
    if (!whole) {
      break;
    }
    ++next_part_;
  }

  const Piece& last = slab.pieces.back();
  open_end_ = {!last.ends_stream && last.failure.ok(), stream_start >= 0,
               static_cast<uint32_t>(std::max<int64_t>(stream_start, 0)),
               std::min(last.stream->dictionary_size, last.stream->unpacked_bytes)};
  slab.filter_count = totals_[next_stretch_].filters - start.filters;
  view.end_stretch = next_stretch_;
  view.token_count = totals_[next_stretch_].tokens - start.tokens;
  set_blocks(view, wave_->parts[view.first_part],
             wave_->parts[view.first_part + slab.pieces.size() - 1]);
  view.plans = slab.plans.device;
  view.results = slab.results.device;
  view.tokens = slab.tokens;
  view.tile_starts = slab.tile_starts;
  view.filters = slab.declared_filters.device;
  view.bytes = slab.bytes;
}

void SlabPlanner::set_blocks(SlabView& view, const Part& first, const Part& last) const {
  const BlockRecord* blocks = wave_->blocks.host;
  const auto first_where_not = [&](const Part& part, auto predicate) {
    return static_cast<uint32_t>(
        std::partition_point(blocks + part.first_block, blocks + part.end_block, predicate) -
        blocks);
  };
  view.first_block = first_where_not(first, [&](const BlockRecord& block) {
    return block.first_stretch + block.stretches <= view.first_stretch;
  });
  view.end_block = first_where_not(
      last, [&](const BlockRecord& block) { return block.first_stretch < view.end_stretch; });
}

void SlabPlanner::fail_slab(Slab& slab, const Status& cause) noexcept {
  for (Piece& piece : slab.pieces) {
    piece.failure.update(cause);
  }
  fail_open_end(slab, cause);
}

void SlabPlanner::fail_open_end(Slab& slab, const Status& cause) noexcept {
  Piece& last = slab.pieces.back();
  last.failure.update(cause);
  if (!last.ends_stream) {
    stream_failure_.update(cause);
  }
}

}  // namespace gunrar::gpu
