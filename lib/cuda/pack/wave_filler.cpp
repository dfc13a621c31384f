#include "cuda/pack/wave_filler.hpp"

#include <algorithm>
#include <utility>

#include "base/prefetch.hpp"

namespace gunrar::gpu {
namespace {

// Up to this size, a member is nearly always one block.
constexpr size_t kOneBlockBytes = 16 * kKiB;

// Output is "streamed" if it goes to a file or a callback, which take a few gigabytes a second.
// Every job behind the wave waits for that, so a wave has only some milliseconds' worth.
constexpr uint64_t kStreamedBytes = 32 * kMiB;
// A member that expands more than this could fill the GPU for seconds with one wave, so its parts
// are metered.
constexpr uint64_t kMostPlainRatio = 64;
constexpr uint64_t kMeteredBytes = 256 * kMiB;
// At this ratio, a whole wave holds the GPU for some tenths of a second.
constexpr uint64_t kMostTrustedExpansion = 2048;

constexpr double kTypicalRatio = 4;
constexpr size_t kLeastInputBytes = 256 * kKiB;

// The likely output per packed byte.
double expansion_of(const Entry& entry, const Feed& feed) {
  if (!entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN | GUNRAR_ENTRY_SPLIT_AFTER)) {
    return static_cast<double>(entry.size + 1) / static_cast<double>(entry.packed_size + 1);
  }
  const double seen = feed.expansion;
  return seen != 0 ? seen : kTypicalRatio;
}

// With no size in the header, the job's earlier waves have to tell. Before the first is counted,
// only a codec that can never expand much is trusted.
bool may_fill_gpu(const Entry& entry, const Feed& feed) {
  if (!entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    return entry.size > kMeteredBytes && entry.size / kMostPlainRatio > entry.packed_size;
  }
  const double seen = feed.expansion;
  return seen != 0 ? seen > kMostPlainRatio
                   : traits_of(entry.codec).max_expansion > kMostTrustedExpansion;
}

// The packed bytes that are likely to yield a little less than `output_bytes`.
size_t input_for(uint64_t output_bytes, double expansion) {
  constexpr double kMargin = 0.8;
  const double bytes = kMargin * static_cast<double>(output_bytes) / expansion;
  return static_cast<size_t>(std::clamp<double>(bytes, kLeastInputBytes, kWaveBytes));
}

// Another core has just written the members, and the hardware cannot foresee where their entries
// lie. So those are fetched this many members ahead.
constexpr size_t kPrefetchMembers = 12;

// Whether `size` more would pass a wave's `limit`, and is better left whole for the next wave.
bool should_wait(uint64_t size, uint64_t used, uint64_t limit) {
  return size <= limit && used >= limit / 2 && used + size > limit;
}

}  // namespace

WaveFiller::WaveFiller(const Config& config, FindFrontEnd find_front_end, StatePool& states,
                       uint64_t slab_bytes)
    : config_(config),
      find_front_end_(std::move(find_front_end)),
      states_(states),
      slab_bytes_(slab_bytes) {}

void WaveFiller::start(Wave& wave, size_t target_bytes) {
  wave.front_end = nullptr;
  wave.parts.clear();
  wave.metered_bytes.reset();
  wave.abandoned.clear();
  wave.planned_bytes = 0;
  wave.most_reach = 0;
  wave.has_promises = wave.wide_distances = wave.bound_for_host = false;
  target_bytes_ = target_bytes;
  likely_stretches_ = 0;
  streamed_bytes_ = 0;
  whole_bytes_ = 0;
}

// Plans as if every part that reaches its member's end will fit. The packer finds out whether so.
WaveFiller::Ending WaveFiller::add_parts(Feed& feed, StreamPosition position, Wave& wave) {
  const size_t parts_before = wave.parts.size();
  promised_bytes_ = 0;
  const size_t stream_count = feed.streams.length().streams;
  FrontEnd* front_end = nullptr;
  Codec codec = Codec::kUnknown;  // of `front_end`
  for (; position.stream < stream_count; position.go_to_next_stream()) {
    const Stream& stream = feed.streams[position.stream];
    if (const size_t coming = position.stream + kPrefetchMembers; coming < stream_count) {
      prefetch_line(&feed.streams[coming][0].entry());
    }
    if (std::exchange(codec, stream.codec) != stream.codec || front_end == nullptr) {
      front_end = front_end_of(feed, stream);
    }
    if (front_end == nullptr) {
      break;
    }
    if (!position.has_parts && !states_.has_room_for(stream.reach())) {
      states_.await_room(feed, stream.reach());
      break;
    }
    if (!wave.parts.empty() && front_end != wave.front_end) {
      return Ending::kOtherFrontEnd;
    }
    wave.front_end = front_end;
    const auto [member_count, is_final] = stream.length();
    if (position.member == member_count) {
      break;  // if it has just been sealed, the feed has been woken, and WavePlanner sees to it
    }
    while (position.member < member_count) {
      Member& member = stream[position.member];
      if (is_full(wave) || belongs_in_next_wave(member, position, wave)) {
        return Ending::kWaveClosed;
      }
      if (const size_t coming = position.member + kPrefetchMembers; coming < member_count) {
        prefetch_line(&stream[coming].entry());
      }
      if (!add_part(feed, stream, member, position, wave)) {
        break;
      }
      WavePart& part = wave.parts.back();
      part.ends_stream = is_final && position.member + 1 == member_count;
      if (wave.metered_bytes || !part.has_last_input) {
        return Ending::kWaveClosed;
      }
      position.go_to_next_member();
    }
    if (position.member < member_count || !is_final) {
      break;
    }
  }
  const bool leaves_stream_open =
      wave.parts.size() != parts_before && !wave.parts.back().ends_stream;
  return leaves_stream_open ? Ending::kWaveClosed : Ending::kBetweenStreams;
}

// A member that the wave leaves open will stop a little before the end of its input, at whatever is
// cut off there. So the next wave overlaps this one.
void WaveFiller::predict_end(Wave& wave) const {
  if (wave.parts.empty()) {
    return;
  }
  const WavePart& last = wave.parts.back();
  const auto overlap = static_cast<uint32_t>(std::min<uint64_t>(
      {wave.front_end->traits.overlap_bytes, last.input_size, config_.wave_bytes / 4}));
  wave.end = last.has_last_input
                 ? last.position_after()
                 : last.position_at((last.input_offset + last.input_size - overlap) * 8);
}

// A wave of guessed blocks keeps an eighth of its parts and stretches free, for blocks beyond one
// to a part and for mending.
bool WaveFiller::is_full(const Wave& wave) const {
  const size_t eighths = wave.front_end->traits.guesses_ends ? 7 : 8;
  return wave.planned_bytes >= target_bytes_ || wave.parts.size() >= kMaxWaveParts / 8 * eighths ||
         likely_stretches_ >= kMaxWaveStretches / 8 * eighths || streamed_bytes_ >= kStreamedBytes;
}

// A wave that overflows one slab leaves a second nearly empty, and slabs are few. A wave of guessed
// blocks that ends between two streams lets the packer split the next without waiting for the
// count.
bool WaveFiller::belongs_in_next_wave(const Member& member, const StreamPosition& position,
                                      const Wave& wave) const {
  return should_wait(member.room(), whole_bytes_, slab_bytes_) ||
         (wave.front_end->traits.guesses_ends && !position.has_parts &&
          should_wait(member.entry().packed_size, wave.planned_bytes, target_bytes_));
}

// Null if there is none, and then the feed has failed. A job that is planned as its headers arrive
// may come to such a stream late.
FrontEnd* WaveFiller::front_end_of(Feed& feed, const Stream& stream) const {
  FrontEnd* front_end = nullptr;
  const Status found = guarded([&] {
    const Result<FrontEnd*> result = find_front_end_(stream.codec);
    front_end = result.ok() ? *result : nullptr;
    return result.status();
  });
  if (!found.ok()) {
    feed.fail(found);
  }
  return front_end;
}

// Returns false if the member has to wait, for its input or for room for its output.
bool WaveFiller::add_part(Feed& feed, const Stream& stream, Member& member,
                          const StreamPosition& position, Wave& wave) {
  const Entry& entry = member.entry();
  const InputStager::Available available = feed.stager != nullptr
                                               ? feed.stager->available(member)
                                               : InputStager::Available{entry.packed_size, true};
  const uint64_t packed_offset = position.bit / 8;
  const uint64_t left = available.end - std::min(available.end, packed_offset);
  if (!available.is_all && left < position.needed_bytes) {
    return false;
  }

  Destination& destination = *feed.job.destination;
  const bool is_wanted = member.wanted() && member.resumes_at() != UINT64_MAX;
  const std::optional<Placement> placement =
      is_wanted ? destination.placement(member.slot()) : std::nullopt;
  const bool is_placed_late = is_wanted && !placement && destination.has_buffers();
  const bool is_streamed = is_wanted && !placement && !is_placed_late && destination.wants_bytes();
  std::optional<uint64_t> metered_bytes;
  if (may_fill_gpu(entry, feed)) {
    metered_bytes = is_streamed ? kStreamedBytes : kMeteredBytes;
  }
  uint64_t promise = 0;
  if (const uint64_t room =
          is_streamed ? destination.room_for(member.slot()) : Destination::kEndlessRoom;
      room != Destination::kEndlessRoom) {
    // The size in the header bounds a member's output, so a member that fits needs no metering. A
    // larger one waits until the promised output is delivered, unless plenty of room is left.
    const uint64_t promised = feed.promised_bytes + promised_bytes_;
    const uint64_t free = room - std::min(room, promised);
    if (member.room() > free) {
      if (free == 0 || (promised != 0 && free < kStreamedBytes / 2)) {
        return false;
      }
      metered_bytes = std::min(free, kStreamedBytes);
    }
    promise = metered_bytes.value_or(member.room());
    promised_bytes_ += promise;
  }

  // The first part must have room for a whole block, or the stream would never move.
  size_t most = target_bytes_ - wave.planned_bytes;
  if (metered_bytes || is_streamed) {
    most = std::min(most, input_for(metered_bytes.value_or(kStreamedBytes - streamed_bytes_),
                                    expansion_of(entry, feed)));
  }
  most = wave.parts.empty() ? std::max(most, position.needed_bytes) : most;
  const auto size = static_cast<uint32_t>(std::min<uint64_t>(left, most));

  // Only a wave's first part continues a stream, and nothing follows a part that may be cut.
  GUNRAR_ASSERT(wave.parts.empty() ||
                (wave.parts.back().has_last_input && !wave.metered_bytes && position.bit == 0 &&
                 wave.parts.back().ends_stream != position.has_parts));
  GUNRAR_ASSERT(wave.planned_bytes + size <= kWaveBytes && wave.parts.size() < kMaxWaveParts);
  if (wave.parts.empty()) {
    wave.start = position;
  }
  WavePart& part = wave.parts.emplace_back();
  part.stream_index = position.stream;
  part.member_index = position.member;
  part.member = &member;
  part.feed = &feed;
  part.state = position.stream == feed.position.stream && feed.state != nullptr ? feed.state
                                                                                : states_.next();
  part.wanted = is_wanted;
  // Of a member that goes on in a volume not yet opened, the kind of checksum is not known.
  part.may_have_blake2 = entry.has(GUNRAR_ENTRY_HAS_BLAKE2 | GUNRAR_ENTRY_SPLIT_AFTER);
  part.is_placed_late = is_placed_late;
  part.is_resumed = member.resumes_at() != 0;
  part.codec = entry.codec;
  part.place_at(placement.value_or(Placement()));
  part.starts_stream = !position.has_parts;
  part.promised_bytes = promise;
  part.room = member.room();
  part.dictionary_size = stream.dictionary_size;
  part.packed_offset = packed_offset;
  part.input_offset = wave.planned_bytes;
  part.input_size = size;
  part.has_last_input = available.is_all && size == left;
  if (metered_bytes) {
    wave.metered_bytes = metered_bytes;
  }
  wave.most_reach = std::max(wave.most_reach, part.starts_stream ? stream.reach() : 0);
  wave.has_promises |= promise != 0;
  wave.wide_distances |= stream.dictionary_size > lz::kMaxNarrowDictionary;
  wave.bound_for_host =
      wave.bound_for_host || (is_wanted && !part.is_on_device && destination.wants_bytes() &&
                              destination.device_memory() == nullptr);
  wave.planned_bytes += size;
  if (part.has_last_input && packed_offset == 0 && part.room <= slab_bytes_) {
    whole_bytes_ += part.room;
  }
  // This estimate keeps the wave from taking parts for whose stretches it will have no room.
  likely_stretches_ += stretch_count(std::min<size_t>(size, kOneBlockBytes) * 8);
  streamed_bytes_ += is_streamed
                         ? static_cast<uint64_t>(
                               size * std::min<double>(expansion_of(entry, feed), kStreamedBytes))
                         : 0;
  return true;
}

}  // namespace gunrar::gpu
