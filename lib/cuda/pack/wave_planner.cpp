#include "cuda/pack/wave_planner.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

// Waves are predicted only within a job, so a turn of one wave would leave nothing to predict.
constexpr size_t kWavesPerTurn = 4;

// The parts were planned with one state, and nearly always with this one.
void set_state(std::span<WavePart> parts, StreamState* state) {
  GUNRAR_ASSERT(parts.empty() || (state != nullptr && parts.front().state == parts.back().state));
  if (!parts.empty() && parts.front().state != state) {
    for (WavePart& part : parts) {
      part.state = state;
    }
  }
}

}  // namespace

WavePlanner::WavePlanner(const Config& config, FindFrontEnd find_front_end,
                         std::deque<StreamState>& states, uint64_t slab_bytes)
    : states_(config, states), filler_(config, std::move(find_front_end), states_, slab_bytes) {
  awaiting_report_.reserve(states.size());
  planned_feeds_.reserve(kMaxWaveParts);
  passed_over_.reserve(kMaxWaveParts);
}

void WavePlanner::plan(Wave& wave, size_t target_bytes) noexcept {
  GUNRAR_ASSERT(planned_feeds_.empty());
  filler_.start(wave, target_bytes);
  using Ending = WaveFiller::Ending;
  Ending ending = Ending::kBetweenStreams;
  while (ending != Ending::kWaveClosed && passed_over_.size() < kMaxWaveParts &&
         has_feed_in_turn()) {
    // A stream can be continued only at the front of a wave.
    if (rotation_.front()->state != nullptr && !wave.parts.empty()) {
      break;
    }
    std::shared_ptr<Feed> feed = rotation_.remove(*rotation_.front());
    if (!feed->try_hold()) {
      states_.abandon(*feed);
      continue;
    }
    const size_t parts_before = wave.parts.size();
    ending =
        prepare(*feed) ? filler_.add_parts(*feed, feed->position, wave) : Ending::kBetweenStreams;
    if (wave.parts.size() != parts_before) {
      planned_feeds_.push_back(std::move(feed));
      continue;
    }
    if (ending != Ending::kBetweenStreams) {
      passed_over_.push_back(feed);
    }
    feed->release();
  }
  // These keep their places in the rotation, and so start the next wave.
  for (std::shared_ptr<Feed>& feed : passed_over_) {
    rotation_.add(std::move(feed));
  }
  passed_over_.clear();
  filler_.predict_end(wave);
  states_.pass_abandoned_to(wave);
}

// What a job may add next depends on the commit if it is metered, if its input is staged, or if its
// output has bounded room. Any other job keeps its turn for as long as nobody waits, or for
// kWavesPerTurn if another long job does.
bool WavePlanner::may_predict(const Wave& wave, size_t turn_waves) {
  const WavePart& last = wave.parts.back();
  Feed& feed = *last.feed;
  if (wave.metered_bytes || feed.is_staged() || last.promised_bytes != 0 || feed.is_dropped() ||
      states_.empty() || wave.end.stream == feed.streams.length().streams) {
    return false;
  }
  if (feed.rotation_node.is_queued()) {
    rotation_.remove(feed);  // it has been woken, and the commit will bring it back anyway
  }
  if (rotation_.empty()) {
    return true;
  }
  const auto& waiting = rotation_.front()->rotation_node;
  return turn_waves < kWavesPerTurn && !waiting.is_short() && !waiting.outranks(feed.rotation_node);
}

void WavePlanner::plan_predicted(const Wave& before, Wave& next, size_t target_bytes) noexcept {
  filler_.start(next, target_bytes);
  filler_.add_parts(*before.parts.back().feed, before.end, next);
  filler_.predict_end(next);
}

// The commit may have given the stream a state, and so may have left none for those that follow.
bool WavePlanner::accept_predicted(Wave& next) noexcept {
  GUNRAR_ASSERT(planned_feeds_.empty());
  Feed& feed = *next.parts.front().feed;
  // The parts of the stream that goes on come first, and all the others share a state.
  const auto new_streams = std::ranges::partition_point(next.parts, [&](const WavePart& part) {
    return part.stream_index == next.start.stream && next.start.has_parts;
  });
  if (new_streams != next.parts.end()) {
    if (!states_.has_room_for(next.most_reach)) {
      return false;
    }
    set_state({new_streams, next.parts.end()}, states_.next());
  }
  set_state({next.parts.begin(), new_streams}, feed.state);
  if (feed.is_dropped() || !feed.try_hold()) {
    return false;
  }
  GUNRAR_ASSERT(next.start.has_parts == feed.position.has_parts && !feed.awaits_report);
  next.start = feed.position;
  planned_feeds_.push_back(rotation_.remove(feed));
  return true;
}

// A feed that awaits the report on a metered part is out of the rotation until the GPU has counted
// its wave. Feeds of lower priority wait too, or they would get as many waves as it does.
bool WavePlanner::has_feed_in_turn() {
  std::erase_if(awaiting_report_, [](const std::shared_ptr<Feed>& feed) {
    return !feed->awaits_report || feed->state == nullptr;
  });
  return !rotation_.empty() &&
         std::none_of(awaiting_report_.begin(), awaiting_report_.end(),
                      [this](const std::shared_ptr<Feed>& feed) {
                        return feed->rotation_node.outranks(rotation_.front()->rotation_node);
                      });
}

// Brings the feed up to date with what has happened since its last wave, and says whether it may
// have something to pack.
bool WavePlanner::prepare(Feed& feed) {
  if (feed.is_dropped()) {
    states_.abandon(feed);
    feed.close();
    return false;
  }
  if (feed.awaits_report && !feed.take_report()) {
    return false;
  }
  StreamPosition& position = feed.position;
  if (feed.state != nullptr && !position.has_parts) {
    states_.give_back(
        feed);  // it was kept in case the stream's last part, which was metered, was cut
  } else if (feed.state != nullptr) {
    // The stream may have been sealed only after its last member was packed.
    if (const auto [count, is_final] = feed.streams[position.stream].length();
        is_final && position.member == count) {
      states_.abandon(feed);
      position = {.stream = position.stream + 1};
    }
  }
  if (is_exhausted(feed)) {
    feed.close();
    return false;
  }
  if (feed.is_staged() && position.stream < feed.streams.length().streams) {
    const Stream& stream = feed.streams[position.stream];
    if (position.member < stream.length().members) {
      feed.stager->discard_before(stream[position.member].entry_index(), position.bit / 8);
    }
  }
  return true;
}

bool WavePlanner::is_exhausted(const Feed& feed) {
  const auto [count, is_final] = feed.streams.length();
  return is_final && feed.position.stream == count && !feed.awaits_report;
}

bool WavePlanner::commit(Wave& wave) noexcept {
  if (!wave.parts.empty()) {
    states_.commit(wave);
    Feed& last = *wave.parts.back().feed;
    last.awaits_report = wave.metered_bytes.has_value();
    if (wave.metered_bytes) {
      awaiting_report_.push_back(last.shared_from_this());
    }
  }
  bool has_exhausted = false;
  auto part = wave.parts.begin();
  for (std::shared_ptr<Feed>& feed : planned_feeds_) {
    const auto first = part;
    part = std::partition_point(first, wave.parts.end(),
                                [&](const WavePart& each) { return each.feed == feed.get(); });
    uint64_t promised = 0;
    for (auto each = first; wave.has_promises && each != part; ++each) {
      promised += each->promised_bytes;
    }
    if (part == first) {
      feed->release();
      rotation_.add(std::move(feed));
      continue;
    }
    GUNRAR_ASSERT(part == wave.parts.end() || part[-1].ends_stream);
    feed->position = part == wave.parts.end() ? wave.end : part[-1].position_after();
    part[-1].releases_feed = true;
    part[-1].promised_bytes = promised;
    feed->promised_bytes += promised;
    if (is_exhausted(*feed)) {
      has_exhausted = true;
      feed->close();
      continue;
    }
    // A short job keeps its place, and so gives its state back with the next wave.
    if (!feed->rotation_node.is_short()) {
      rotation_.send_to_back(*feed);
    }
    rotation_.add(std::move(feed));
  }
  GUNRAR_ASSERT(part == wave.parts.end());
  planned_feeds_.clear();
  return has_exhausted;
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
  states_.fail_waiting(cause);
}

}  // namespace gunrar::gpu
