#include "cuda/pack/wave_filler.hpp"

#include <algorithm>
#include <utility>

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
double expansion_of(const Member& member, const Feed& feed) {
  if (!member.has(GUNRAR_ENTRY_SIZE_UNKNOWN | GUNRAR_ENTRY_SPLIT_AFTER)) {
    return static_cast<double>(member.room() + 1) / static_cast<double>(member.packed_size() + 1);
  }
  const double seen = feed.expansion;
  return seen != 0 ? seen : kTypicalRatio;
}

// With no size in the header, the job's earlier waves have to tell. Before the first is counted,
// only a codec that can never expand much is trusted.
bool may_fill_gpu(const Member& member, const Feed& feed) {
  if (!member.has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    return member.room() > kMeteredBytes && member.room() / kMostPlainRatio > member.packed_size();
  }
  const double seen = feed.expansion;
  return seen != 0 ? seen > kMostPlainRatio
                   : traits_of(member.codec()).max_expansion > kMostTrustedExpansion;
}

// The packed bytes that are likely to yield a little less than `output_bytes`.
size_t input_for(uint64_t output_bytes, double expansion) {
  constexpr double kMargin = 0.8;
  const double bytes = kMargin * static_cast<double>(output_bytes) / expansion;
  return static_cast<size_t>(std::clamp<double>(bytes, kLeastInputBytes, kWaveBytes));
}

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

WaveFiller::Ending WaveFiller::add_parts(Feed& feed, const StreamPosition& start, Wave& wave) {
  const size_t parts_before = wave.parts.size();
  const Destination& destination = *feed.job.destination;
  outlet_ = {.has_buffers = destination.has_buffers(),
             .wants_bytes = destination.wants_bytes(),
             .is_on_device = destination.device_memory() != nullptr};
  promised_bytes_ = 0;
  const Ending ending = add_streams(feed, start, wave);
  if (wave.parts.size() == parts_before) {
    return ending;
  }
  if (parts_before == 0) {
    wave.start = start;
  }
  wave.has_promises |= promised_bytes_ != 0;
  return wave.parts.back().ends_stream ? ending : Ending::kWaveClosed;
}

// Plans as if every part that reaches its member's end will fit. The packer finds out whether so.
WaveFiller::Ending WaveFiller::add_streams(Feed& feed, const StreamPosition& start, Wave& wave) {
  StreamQueue& streams = feed.streams;
  const size_t stream_count = streams.length().streams;
  std::optional<Codec> codec;  // of the latest stream
  for (Place place{start.stream, start.member, start.bit / 8, start.needed_bytes, start.has_parts};
       place.stream < stream_count; place = {.stream = place.stream + 1}) {
    const Stream& stream = streams[place.stream];
    FrontEnd* const front_end = codec == stream.codec ? wave.front_end : front_end_of(feed, stream);
    codec = stream.codec;
    if (front_end == nullptr) {
      break;
    }
    if (!place.has_parts && !states_.has_room_for(stream.reach())) {
      states_.await_room(feed, stream.reach());
      break;
    }
    if (front_end != wave.front_end) {
      if (!wave.parts.empty()) {
        return Ending::kOtherFrontEnd;
      }
      wave.front_end = front_end;
      // A wave of guessed blocks keeps an eighth of its parts and stretches free, for blocks beyond
      // one to a part and for mending.
      const size_t eighths = front_end->traits.guesses_ends ? 7 : 8;
      most_parts_ = kMaxWaveParts / 8 * eighths;
      most_stretches_ = kMaxWaveStretches / 8 * eighths;
    }
    const auto [member_count, is_final] = stream.length();
    if (place.member == member_count) {
      break;  // if it has just been sealed, the feed has been woken, and WavePlanner sees to it
    }
    for (; place.member < member_count;
         place = {.stream = place.stream, .member = place.member + 1, .has_parts = true}) {
      Member& member = stream[place.member];
      if (is_full(wave) || belongs_in_next_wave(member, place, wave)) {
        return Ending::kWaveClosed;
      }
      WavePart* const part = add_part(feed, stream, member, place, wave);
      if (part == nullptr) {
        return Ending::kBetweenStreams;
      }
      part->ends_stream = is_final && place.member + 1 == member_count;
      if (wave.metered_bytes || !part->has_last_input) {
        return Ending::kWaveClosed;
      }
    }
    if (!is_final) {
      break;
    }
  }
  return Ending::kBetweenStreams;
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

bool WaveFiller::is_full(const Wave& wave) const {
  return wave.planned_bytes >= target_bytes_ || wave.parts.size() >= most_parts_ ||
         likely_stretches_ >= most_stretches_ || streamed_bytes_ >= kStreamedBytes;
}

// A wave that overflows one slab leaves a second nearly empty, and slabs are few. A wave of guessed
// blocks that ends between two streams lets the packer split the next without waiting for the
// count.
bool WaveFiller::belongs_in_next_wave(const Member& member, const Place& place,
                                      const Wave& wave) const {
  return should_wait(member.room(), whole_bytes_, slab_bytes_) ||
         (wave.front_end->traits.guesses_ends && !place.has_parts &&
          should_wait(member.packed_size(), wave.planned_bytes, target_bytes_));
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

// Returns null if the member has to wait, for its input or for room for its output.
WavePart* WaveFiller::add_part(Feed& feed, const Stream& stream, Member& member, const Place& place,
                               Wave& wave) {
  const InputStager::Available available = feed.stager != nullptr
                                               ? feed.stager->available(member)
                                               : InputStager::Available{member.packed_size(), true};
  const uint64_t packed_offset = place.packed_offset;
  const uint64_t left = available.end - std::min(available.end, packed_offset);
  if (!available.is_all && left < place.needed_bytes) {
    return nullptr;
  }

  Destination& destination = *feed.job.destination;
  const bool is_wanted = member.wanted() && member.resumes_at() != UINT64_MAX;
  const std::optional<Placement> placement =
      is_wanted ? destination.placement(member.slot()) : std::nullopt;
  const bool is_placed_late = is_wanted && !placement && outlet_.has_buffers;
  const bool is_streamed = is_wanted && !placement && !is_placed_late && outlet_.wants_bytes;
  std::optional<uint64_t> metered_bytes;
  if (may_fill_gpu(member, feed)) {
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
        return nullptr;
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
                                    expansion_of(member, feed)));
  }
  most = wave.parts.empty() ? std::max(most, place.needed_bytes) : most;
  const auto size = static_cast<uint32_t>(std::min<uint64_t>(left, most));

  // Only a wave's first part continues a stream, and nothing follows a part that may be cut.
  GUNRAR_ASSERT(wave.parts.empty() ||
                (wave.parts.back().has_last_input && !wave.metered_bytes && packed_offset == 0 &&
                 wave.parts.back().ends_stream != place.has_parts));
  GUNRAR_ASSERT(wave.planned_bytes + size <= kWaveBytes && wave.parts.size() < kMaxWaveParts);
  WavePart& part = wave.parts.emplace_back();
  part.stream_index = place.stream;
  part.member_index = place.member;
  part.member = &member;
  part.feed = &feed;
  part.state =
      place.stream == feed.position.stream && feed.state != nullptr ? feed.state : states_.next();
  part.wanted = is_wanted;
  // Of a member that goes on in a volume not yet opened, the kind of checksum is not known.
  part.may_have_blake2 = member.has(GUNRAR_ENTRY_HAS_BLAKE2 | GUNRAR_ENTRY_SPLIT_AFTER);
  part.is_placed_late = is_placed_late;
  part.is_resumed = member.resumes_at() != 0;
  part.codec = member.codec();
  part.place_at(placement.value_or(Placement()));
  part.starts_stream = !place.has_parts;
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
  wave.wide_distances |= stream.dictionary_size > lz::kMaxNarrowDictionary;
  wave.bound_for_host |= is_wanted && outlet_.wants_bytes && !outlet_.is_on_device;
  wave.planned_bytes += size;
  if (part.has_last_input && packed_offset == 0 && part.room <= slab_bytes_) {
    whole_bytes_ += part.room;
  }
  // This estimate keeps the wave from taking parts for whose stretches it will have no room.
  likely_stretches_ += stretch_count(std::min<size_t>(size, kOneBlockBytes) * 8);
  streamed_bytes_ += is_streamed
                         ? static_cast<uint64_t>(
                               size * std::min<double>(expansion_of(member, feed), kStreamedBytes))
                         : 0;
  return &part;
}

}  // namespace gunrar::gpu
