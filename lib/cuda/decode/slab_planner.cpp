#include "cuda/decode/slab_planner.hpp"

#include <algorithm>
#include <utility>

#include "base/bisect.hpp"
#include "base/prefetch.hpp"

namespace gunrar::gpu {

// A part that resumes inside a block starts after the block's first stretch.
SlabPlanner::SlabPlanner(const Wave& wave)
    : wave_(wave),
      totals_(wave.counts->totals.host),
      next_stretch_(wave.parts.front().first_stretch) {}

// Output beyond a member's declared size is dropped, and takes no space.
uint64_t SlabPlanner::output_between(uint32_t first, uint32_t end, uint64_t room) const {
  return std::min(room, totals_[end].bytes - totals_[first].bytes);
}

uint32_t SlabPlanner::end_of_metered_part(uint64_t most_bytes) const {
  const WavePart& part = wave_.parts.back();
  // Only a wave's first part can continue a member.
  const bool continues = wave_.parts.size() == 1 && !part.starts_stream;
  const uint64_t room = part.room - (continues ? part.state->member_bytes : 0);
  const uint32_t least = std::min(part.first_stretch + 1, part.end_stretch);
  return first_where_not(least, part.end_stretch, [&](uint32_t end) {
    return output_between(part.first_stretch, end + 1, room) <= most_bytes;
  });
}

std::optional<SlabPlanner::OpenEnd> SlabPlanner::cut(Slab& slab, const Limits& limits) noexcept {
  slab.parts.clear();
  slab.frame_ends.clear();
  SlabView& view = slab.view = {};
  view.first_stretch = next_stretch_;
  view.first_part = static_cast<uint32_t>(next_part_);
  view.first_token = totals_[next_stretch_].tokens;
  view.first_filter = totals_[next_stretch_].filters;

  const Feed* asked = nullptr;
  bool is_dropped = false;
  do {
    const WavePart& part = wave_.parts[next_part_];
    // The GPU has written the totals, and only every few dozenth is read.
    if (constexpr size_t kPrefetchParts = 16; next_part_ + kPrefetchParts < wave_.parts.size()) {
      prefetch_line(&totals_[wave_.parts[next_part_ + kPrefetchParts].end_stretch]);
    }
    if (part.starts_stream && !is_inside_part_) {
      part.state->stream_bytes = 0;
      part.state->member_bytes = 0;
    }
    if (std::exchange(asked, part.feed) != part.feed) {
      is_dropped = part.feed->is_dropped();
    }
    // A part that is dropped still runs through the kernels, but with no room for output. It could
    // hold gigabytes, which a cancelled job should not wait for.
    const uint64_t room = is_dropped ? 0 : part.room - part.state->member_bytes;
    const uint32_t end_stretch = furthest_fit(view, limits, room);
    if (end_stretch == next_stretch_ && end_stretch != part.end_stretch) {
      break;
    }
    add_part(slab, end_stretch, output_between(next_stretch_, end_stretch, room));
    slab.parts.back().is_dropped = is_dropped;
  } while (!is_inside_part_ && !is_done());
  complete_view(slab);

  const SlabPart& last = slab.parts.back();
  if (last.ends_stream || last.is_dropped) {
    return std::nullopt;
  }
  const int64_t stream_start = slab.plans.host[slab.parts.size() - 1].stream_start;
  return OpenEnd{.starts_here = stream_start >= 0,
                 .first_byte = static_cast<uint32_t>(std::max<int64_t>(stream_start, 0)),
                 .reach = last.stream().reach()};
}

// How far the current part can go in the slab. Every limit has room for one stretch of any content,
// except those that tests set, so an empty slab takes one without looking.
uint32_t SlabPlanner::furthest_fit(const SlabView& view, const Limits& limits,
                                   uint64_t room) const {
  const auto fits_until = [&](uint32_t end) {
    return end == view.first_stretch + 1 ||
           (view.size + output_between(next_stretch_, end, room) <= limits.bytes &&
            totals_[end].tokens - view.first_token <= limits.tokens &&
            totals_[end].filters - view.first_filter <= kMaxSlabFilters);
  };
  const uint32_t part_end = wave_.parts[next_part_].end_stretch;
  if (part_end == next_stretch_ || fits_until(part_end)) {
    return part_end;
  }
  return first_where_not(next_stretch_, part_end,
                         [&](uint32_t end) { return fits_until(end + 1); });
}

// Adds the current part, as far as `end_stretch`, and moves on.
void SlabPlanner::add_part(Slab& slab, uint32_t end_stretch, uint32_t size) {
  const WavePart& whole = wave_.parts[next_part_];
  StreamState& state = *whole.state;
  SlabView& view = slab.view;
  const int64_t begin = view.size;
  slab.plans.host[slab.parts.size()] = {
      .origin = begin - static_cast<int64_t>(totals_[next_stretch_].bytes),
      .dictionary_size = whole.dictionary_size,
      .stream_start = begin - static_cast<int64_t>(state.stream_bytes),
      .end = view.size + size,
      .first_range = slab.range_count()};

  // What happens at the start of the wave's part happens in its first slab, and what happens at its
  // end, in its last.
  const bool reaches_end = end_stretch == whole.end_stretch;
  SlabPart& part = slab.parts.emplace_back(whole);
  part.starts_stream &= !is_inside_part_;
  part.ends_member &= reaches_end;
  part.ends_stream &= reaches_end;
  part.releases_feed &= reaches_end;
  part.begin = view.size;
  part.member_offset = state.member_bytes;
  part.end_filter = totals_[end_stretch].filters - view.first_filter;

  view.size += size;
  state.stream_bytes += size;
  if (!wave_.frame_ends.empty()) {
    add_frame_ends(slab, end_stretch);
  }
  state.member_bytes = part.ends_member ? 0 : state.member_bytes + size;
  next_stretch_ = end_stretch;
  is_inside_part_ = !reaches_end;
  next_part_ += reaches_end ? 1 : 0;
}

// Gives the slab's last part the frames that end up to `end_stretch`. A frame copies nothing from
// the one before, so to the matches it is the start of a stream.
void SlabPlanner::add_frame_ends(Slab& slab, uint32_t end_stretch) {
  SlabPart& part = slab.parts.back();
  const uint32_t size = slab.view.size - part.begin;
  part.first_frame = static_cast<uint16_t>(slab.frame_ends.size());
  for (; next_frame_ < wave_.frame_ends.size(); ++next_frame_) {
    const FrameEnd& frame = wave_.frame_ends[next_frame_];
    if (frame.part != next_part_ || frame.place > end_stretch) {
      break;
    }
    const auto before = static_cast<uint32_t>(output_between(next_stretch_, frame.place, size));
    slab.frame_ends.push_back({frame.part, part.begin + before, frame.check});
    part.state->stream_bytes = size - before;
  }
  part.end_frame = static_cast<uint16_t>(slab.frame_ends.size());
}

void SlabPlanner::complete_view(Slab& slab) const {
  SlabView& view = slab.view;
  slab.filter_count = totals_[next_stretch_].filters - view.first_filter;
  view.end_stretch = next_stretch_;
  view.token_count = totals_[next_stretch_].tokens - view.first_token;

  // The blocks that have a stretch in the slab. Those at its edges may have some in another too.
  const std::span<const BlockRecord> blocks = wave_.blocks.host;
  const WavePart& first = wave_.parts[view.first_part];
  const WavePart& last = wave_.parts[view.first_part + slab.parts.size() - 1];
  view.first_block =
      first_where_not<uint32_t>(first.first_block, first.end_block, [&](uint32_t index) {
        return blocks[index].first_stretch + blocks[index].stretches <= view.first_stretch;
      });
  view.end_block = first_where_not<uint32_t>(last.first_block, last.end_block, [&](uint32_t index) {
    return blocks[index].first_stretch < view.end_stretch;
  });

  view.plans = slab.plans.device.data();
  view.results = slab.results.device.data();
  view.tokens = slab.tokens.data();
  view.tile_starts = slab.tile_starts.data();
  view.filters = slab.declared_filters.device.data();
  view.bytes = slab.bytes.data();
}

}  // namespace gunrar::gpu
