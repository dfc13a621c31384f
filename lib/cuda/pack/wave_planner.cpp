#include "cuda/pack/wave_planner.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

constexpr size_t kPrefetchMembers = 16;
// Up to this size, a member is nearly always one block.
constexpr size_t kOneBlockBytes = 16 * kKiB;

// Files and callbacks take a few gigabytes a second. Every job behind such a wave waits for that,
// so it is kept to some milliseconds' worth.
constexpr uint64_t kStreamedBytes = 32 * kMiB;
// A member that expands more than this could fill the GPU for seconds with one wave, so its parts
// are metered.
constexpr uint64_t kMostPlainRatio = 64;
constexpr uint64_t kMeteredBytes = 256 * kMiB;

// A job whose waves are planned ahead would gain nothing from that with only one in a row.
constexpr size_t kWavesPerTurn = 4;

// This leaves table sets for the members that have several blocks.
constexpr size_t kMostRar29Parts = kMaxGivenTableSets * 7 / 8;

constexpr double kTypicalRatio = 4;
constexpr size_t kLeastInputBytes = 256 * kKiB;

double expansion_of(const Entry& entry) {
  const bool is_known = !entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN | GUNRAR_ENTRY_SPLIT_AFTER);
  return is_known ? static_cast<double>(entry.size + 1) / static_cast<double>(entry.packed_size + 1)
                  : kTypicalRatio;
}

// The packed bytes that are likely to yield a little less than `output_bytes`.
size_t input_for(uint64_t output_bytes, const Entry& entry) {
  constexpr double kMargin = 0.8;
  const double bytes = kMargin * static_cast<double>(output_bytes) / expansion_of(entry);
  return static_cast<size_t>(std::clamp<double>(bytes, kLeastInputBytes, kWaveBytes));
}

// Whether something that would reach past a wave's limit is better left whole for the next wave.
bool should_wait(uint64_t size, uint64_t used, uint64_t limit) {
  return size <= limit && used >= limit / 2 && used + size > limit;
}

}  // namespace

WavePlanner::WavePlanner(const Config& config, std::deque<StreamState>& states, uint64_t slab_bytes)
    : config_(config), slab_bytes_(slab_bytes) {
  for (StreamState& state : states) {
    free_states_.push_back(&state);
  }
  abandoned_.reserve(states.size());
  awaiting_report_.reserve(states.size());
  planned_feeds_.reserve(kMaxWaveParts);
}

void WavePlanner::start(Wave& wave, size_t target_bytes) {
  wave.parts.clear();
  wave.metering.reset();
  wave.abandoned.clear();
  wave.planned_bytes = 0;
  wave.has_rar29_parts = false;
  target_bytes_ = target_bytes;
  likely_stretches_ = 0;
  streamed_bytes_ = 0;
  whole_bytes_ = 0;
}

void WavePlanner::plan(Wave& wave, size_t target_bytes) noexcept {
  start(wave, target_bytes);
  for (Ending ending = Ending::kAtBoundary; ending == Ending::kAtBoundary && has_feed_in_turn();) {
    // A stream can be continued only at the front of a wave.
    if (rotation_.front()->state != nullptr && !wave.parts.empty()) {
      break;
    }
    std::shared_ptr<Feed> feed = rotation_.remove(*rotation_.front());
    if (!feed->try_hold()) {
      abandon_state(*feed);
      continue;
    }
    const size_t parts_before = wave.parts.size();
    if (prepare(*feed)) {
      ending = plan_feed(*feed, feed->cursor, wave);
    }
    if (wave.parts.size() != parts_before) {
      planned_feeds_.push_back(std::move(feed));
      continue;
    }
    if (ending == Ending::kWaveClosed) {
      rotation_.add(feed);
    }
    feed->release();
  }
  wave.abandoned.assign(abandoned_.begin(), abandoned_.end());
  abandoned_.clear();
}

// A job that is metered, whose input is staged or whose output has bounded room goes by what the
// commit tells. Any other keeps its turn for as long as nobody waits, or for a few waves if it is
// another long job that does.
bool WavePlanner::may_plan_ahead(const Wave& wave, size_t turn_waves) {
  const WavePart& last = wave.parts.back();
  Feed& feed = *last.feed;
  if (wave.metering || feed.is_staged() || last.promised_bytes != 0 || feed.is_dropped() ||
      free_states_.empty() || planned_end_.stream == feed.streams.length().streams) {
    return false;
  }
  if (feed.seat.is_taken()) {
    rotation_.remove(feed);  // it has been woken, and the commit will bring it back anyway
  }
  if (rotation_.empty()) {
    return true;
  }
  const auto& waiting = rotation_.front()->seat;
  return turn_waves < kWavesPerTurn && !waiting.is_short() && !waiting.outranks(feed.seat);
}

void WavePlanner::plan_ahead(Feed& feed, const Cursor& from, Wave& next,
                             size_t target_bytes) noexcept {
  start(next, target_bytes);
  plan_feed(feed, from, next);
}

// The commit may have given the stream a state, and so may have left none for those that follow.
bool WavePlanner::adopt(Wave& next) noexcept {
  Feed& feed = *next.parts.front().feed;
  StreamState* state = feed.state;
  for (WavePart& part : next.parts) {
    if (part.starts_stream && !has_state_for(part.reach)) {
      return false;
    }
    state = part.starts_stream ? free_states_.back() : state;
    part.state = state;
  }
  if (feed.is_dropped() || !feed.try_hold()) {
    return false;
  }
  planned_feeds_.push_back(rotation_.remove(feed));
  return true;
}

// A feed that awaits a report is out of the rotation, but only until the GPU has counted its wave.
// Lower priorities do not slip in meanwhile, or they would get as many waves as it does.
bool WavePlanner::has_feed_in_turn() {
  std::erase_if(awaiting_report_, [](const std::shared_ptr<Feed>& feed) {
    return !feed->awaits_report || feed->state == nullptr;
  });
  return !rotation_.empty() && std::none_of(awaiting_report_.begin(), awaiting_report_.end(),
                                            [this](const std::shared_ptr<Feed>& feed) {
                                              return feed->seat.outranks(rotation_.front()->seat);
                                            });
}

// Brings the feed up to date with what has happened since its last wave, and says whether it may
// have something to pack.
bool WavePlanner::prepare(Feed& feed) {
  if (feed.is_dropped()) {
    abandon_state(feed);
    feed.close();
    return false;
  }
  if (feed.awaits_report && !feed.take_report()) {
    return false;
  }
  Cursor& cursor = feed.cursor;
  if (feed.state != nullptr && !cursor.has_parts) {
    free_state(feed);  // it was kept in case the stream's last part, which was metered, was cut
  } else if (feed.state != nullptr) {
    // The stream may have been sealed only after its last member was packed.
    if (const auto [count, is_final] = feed.streams[cursor.stream].length();
        is_final && cursor.member == count) {
      abandon_state(feed);
      cursor = {.stream = cursor.stream + 1};
    }
  }
  if (is_exhausted(feed)) {
    feed.close();
    return false;
  }
  if (feed.is_staged() && cursor.stream < feed.streams.length().streams) {
    const Stream& stream = feed.streams[cursor.stream];
    if (cursor.member < stream.length().members) {
      feed.stager->discard_before(stream[cursor.member].entry_index(), cursor.packed_offset);
    }
  }
  return true;
}

bool WavePlanner::is_exhausted(const Feed& feed) {
  const auto [count, is_final] = feed.streams.length();
  return is_final && feed.cursor.stream == count && !feed.awaits_report;
}

// Plans as if every part that reaches its member's end will fit. The packer finds out whether so.
WavePlanner::Ending WavePlanner::plan_feed(Feed& feed, Cursor cursor, Wave& wave) {
  const size_t parts_before = wave.parts.size();
  const auto is_full = [&](Codec codec) {
    // A sliver of RAR 2.9 could end within its first header, which would count as a wrong guess.
    const bool is_rar29 = codec == Codec::kRar29;
    const size_t sliver = is_rar29 ? std::min(kLeastInputBytes, target_bytes_ / 4) : 0;
    return wave.planned_bytes + sliver >= target_bytes_ ||
           wave.parts.size() >= (is_rar29 ? kMostRar29Parts : kMaxWaveParts) ||
           likely_stretches_ >= kMaxWaveStretches || streamed_bytes_ >= kStreamedBytes;
  };
  promised_bytes_ = 0;
  const size_t stream_count = feed.streams.length().streams;
  for (; cursor.stream < stream_count; cursor = {.stream = cursor.stream + 1}) {
    const Stream& stream = feed.streams[cursor.stream];
    if (cursor.stream + kPrefetchMembers < stream_count) {
      __builtin_prefetch(&feed.streams[cursor.stream + kPrefetchMembers][0].entry());
    }
    if (!cursor.has_parts && !can_start(feed, stream)) {
      break;
    }
    const auto [member_count, is_final] = stream.length();
    if (cursor.member == member_count) {
      break;  // if it has just been sealed, the feed has been woken, and prepare() will see to it
    }
    for (; cursor.member < member_count; ++cursor.member) {
      if (is_full(stream.codec) || belongs_in_next_wave(stream[cursor.member], cursor, wave)) {
        return Ending::kWaveClosed;
      }
      if (cursor.member + kPrefetchMembers < member_count) {
        __builtin_prefetch(&stream[cursor.member + kPrefetchMembers].entry());
      }
      if (!plan_part(feed, stream, cursor, wave)) {
        break;
      }
      WavePart& part = wave.parts.back();
      part.ends_stream = is_final && cursor.member + 1 == member_count;
      planned_end_ = {.stream = cursor.stream,
                      .member = cursor.member,
                      .packed_offset = part.packed_offset + part.input_size,
                      .has_parts = true};
      if (part.has_last_input) {
        planned_end_.end_member(part.ends_stream);
      }
      if (wave.metering || !part.has_last_input) {
        return Ending::kWaveClosed;
      }
      cursor = {.stream = cursor.stream, .member = cursor.member, .has_parts = true};
    }
    if (cursor.member < member_count || !is_final) {
      break;
    }
  }
  const bool leaves_stream_open =
      wave.parts.size() != parts_before && !wave.parts.back().ends_stream;
  return leaves_stream_open ? Ending::kWaveClosed : Ending::kAtBoundary;
}

// A wave that overflows one slab leaves a second nearly empty, and slabs are few. A wave of RAR 2.9
// that ends between two streams lets the packer split the next without waiting for the count.
bool WavePlanner::belongs_in_next_wave(const Member& member, const Cursor& cursor,
                                       const Wave& wave) const {
  const Entry& entry = member.entry();
  return should_wait(member.room(), whole_bytes_, slab_bytes_) ||
         (entry.codec == Codec::kRar29 && !cursor.has_parts &&
          should_wait(entry.packed_size, wave.planned_bytes, target_bytes_));
}

// Any stream may turn out to be the one that the wave leaves open, or to span two slabs. So each
// needs a state to be free, and room for its dictionary beside those of the open streams.
bool WavePlanner::has_state_for(uint64_t reach) const {
  return !free_states_.empty() && reach <= config_.dictionary_bytes - reserved_bytes_;
}

bool WavePlanner::can_start(Feed& feed, const Stream& stream) {
  // A job that is planned as its headers arrive may come to such a stream late.
  if (!has_parallel_path(stream.codec)) {
    feed.fail(guarded([] { return no_path_for("compression older than RAR 2.9"); }));
    return false;
  }
  if (has_state_for(stream.reach())) {
    return true;
  }
  const Status queued = guarded([&]() -> Status {
    GUNRAR_TRY(config_.check_dictionary(stream.reach()));
    if (!feed.awaits_state) {
      awaiting_state_.push_back(feed.shared_from_this());
      feed.awaits_state = true;
    }
    return {};
  });
  if (!queued.ok()) {
    feed.fail(queued);
  }
  return false;
}

// Returns false if the member has to wait, for its input or for room for its output.
bool WavePlanner::plan_part(Feed& feed, const Stream& stream, const Cursor& cursor, Wave& wave) {
  Member& member = stream[cursor.member];
  const Entry& entry = member.entry();
  const InputStager::Available available = feed.stager != nullptr
                                               ? feed.stager->available(member)
                                               : InputStager::Available{entry.packed_size, true};
  const uint64_t left = available.end - std::min(available.end, cursor.packed_offset);
  if (!available.is_all && left < cursor.needed_bytes) {
    return false;
  }

  Destination& destination = *feed.job.destination;
  const bool is_wanted = member.wanted() && member.resumes_at() != UINT64_MAX;
  const std::optional<Placement> placement =
      is_wanted ? destination.placement(member.slot()) : std::nullopt;
  const bool is_streamed = is_wanted && !placement && destination.wants_bytes();
  std::optional<uint64_t> metered_bytes;
  if (member.room() > kMeteredBytes && member.room() / kMostPlainRatio > entry.packed_size) {
    metered_bytes = is_streamed ? kStreamedBytes : kMeteredBytes;
  }
  uint64_t promise = 0;
  if (const uint64_t room =
          is_streamed ? destination.room_for(member.slot()) : Destination::kEndlessRoom;
      room != Destination::kEndlessRoom) {
    // The size in the header bounds a member's output, so one that fits needs no metering. One that
    // does not waits for what is on its way, unless there is plenty of room beside that.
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
    most =
        std::min(most, input_for(metered_bytes.value_or(kStreamedBytes - streamed_bytes_), entry));
  }
  most = wave.parts.empty() ? std::max(most, cursor.needed_bytes) : most;
  const auto size = static_cast<uint32_t>(std::min<uint64_t>(left, most));

  WavePart& part = wave.parts.emplace_back();
  part.member = &member;
  part.feed = &feed;
  part.state = cursor.stream == feed.cursor.stream && feed.state != nullptr ? feed.state
                                                                            : free_states_.back();
  part.wanted = is_wanted;
  part.has_blake2 = entry.has(GUNRAR_ENTRY_HAS_BLAKE2);
  part.resumes_at = member.resumes_at();
  part.codec = entry.codec;
  part.placement = placement.value_or(Placement());
  part.starts_stream = !cursor.has_parts;
  part.promised_bytes = promise;
  part.room = member.room();
  part.dictionary_size = stream.dictionary_size;
  part.reach = stream.reach();
  part.packed_offset = cursor.packed_offset;
  part.input_offset = wave.planned_bytes;
  part.input_size = size;
  part.has_last_input = available.is_all && size == left;
  if (metered_bytes) {
    wave.metering = {*metered_bytes, cursor};
  }
  wave.planned_bytes += size;
  if (part.has_last_input && cursor.packed_offset == 0 && part.room <= slab_bytes_) {
    whole_bytes_ += part.room;
  }
  wave.has_rar29_parts |= entry.codec == Codec::kRar29;
  // Parts that the wave turns out to have no room for would be read again for the next one.
  likely_stretches_ += stretch_count(std::min<size_t>(size, kOneBlockBytes) * 8);
  streamed_bytes_ +=
      is_streamed
          ? static_cast<uint64_t>(size * std::min<double>(expansion_of(entry), kStreamedBytes))
          : 0;
  return true;
}

bool WavePlanner::commit(Wave& wave) noexcept {
  if (!wave.parts.empty()) {
    commit_states(wave);
  }
  bool has_exhausted = false;
  auto part = wave.parts.begin();
  for (std::shared_ptr<Feed>& feed : planned_feeds_) {
    const auto first = part;
    uint64_t promised = 0;
    for (; part != wave.parts.end() && part->feed == feed.get(); ++part) {
      promised += part->promised_bytes;
    }
    if (part == first) {
      feed->release();
      rotation_.add(std::move(feed));
      continue;
    }
    part[-1].releases_feed = true;
    part[-1].promised_bytes = promised;
    feed->promised_bytes += promised;
    if (is_exhausted(*feed)) {
      has_exhausted = true;
      feed->close();
      continue;
    }
    // A short job keeps its place, and so gives its state back with the next wave.
    if (!feed->seat.is_short()) {
      rotation_.send_to_back(*feed);
    }
    rotation_.add(std::move(feed));
  }
  planned_feeds_.clear();
  return has_exhausted;
}

void WavePlanner::commit_states(Wave& wave) {
  const WavePart& last = wave.parts.back();
  const bool stays_open = !last.ends_stream || wave.metering;
  Feed& first_feed = *wave.parts.front().feed;
  StreamState* const continued = first_feed.state;
  const bool opens_new = stays_open && last.state != continued;
  if (opens_new) {
    GUNRAR_ASSERT(last.state == free_states_.back());
    free_states_.pop_back();
    last.state->reserved_bytes = last.reach;
    reserved_bytes_ += last.reach;
  }
  if (continued != nullptr && (opens_new || !stays_open)) {
    free_state(first_feed);
  }
  if (opens_new) {
    last.feed->state = last.state;
  }
  last.feed->awaits_report = wave.metering.has_value();
  if (wave.metering) {
    awaiting_report_.push_back(last.feed->shared_from_this());
  }
}

void WavePlanner::free_state(Feed& feed) {
  StreamState* state = std::exchange(feed.state, nullptr);
  reserved_bytes_ -= state->reserved_bytes;
  free_states_.push_back(state);
  for (std::shared_ptr<Feed>& waiting : awaiting_state_) {
    waiting->awaits_state = false;
    waiting->wake();
  }
  awaiting_state_.clear();
}

// The decoder never sees the stream end, so it is told to free its history.
void WavePlanner::abandon_state(Feed& feed) {
  if (feed.state != nullptr) {
    abandoned_.push_back(feed.state);
    free_state(feed);
  }
}

void WavePlanner::fail_planned(const Status& cause) noexcept {
  for (const std::shared_ptr<Feed>& feed : planned_feeds_) {
    feed->fail(cause);
  }
}

void WavePlanner::fail_all(const Status& cause) noexcept {
  while (!rotation_.empty()) {
    rotation_.remove(*rotation_.front())->fail(cause);
  }
  for (const std::shared_ptr<Feed>& feed : std::exchange(awaiting_state_, {})) {
    feed->fail(cause);
  }
}

}  // namespace gunrar::gpu
