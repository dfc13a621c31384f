#include "cuda/pack/wave_packer.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

constexpr size_t kLeastTargetBytes = 512 * kKiB;

// A pass over such a wave takes long enough to be worth handing to a worker.
bool has_many_parts(const Wave& wave) {
  constexpr size_t kManyParts = 1024;
  return wave.parts.size() >= kManyParts;
}

// The packer and the later stages need cores too, while the workers read predicted waves.
unsigned threads_for_stages(const Wave& wave) {
  return has_many_parts(wave) ? 4 : 2;
}

// Pinning is a call of CUDA's, so it is not left to the workers that read.
Status reserve_input(Wave& wave) {
  return wave.host_input.reserve(wave.planned_bytes + lz::kInputPadding,
                                 kWaveBytes + lz::kInputPadding);
}

}  // namespace

WavePacker::WavePacker(const Config& config, Workspace& space, FindFrontEnd find_front_end,
                       WorkQueue& workers, WaveExchange& exchange)
    : config_(config),
      space_(space),
      exchange_(exchange),
      planner_(config, std::move(find_front_end), space.states, space.plan.slab_bytes),
      workers_(workers),
      target_bytes_(config.first_wave_bytes) {
  // Waves can be read before they have a lister, but the later stages need waves too.
  const size_t wave_count = space.waves.size();
  const size_t count = wave_count <= 4 ? 2 : std::min(space.plan.lister_count + 2, wave_count - 1);
  while (pending_.size() < std::min(count, wave_count)) {
    pending_.push_back(std::make_unique<Pending>(config, space, workers));
  }
}

bool WavePacker::pack() noexcept {
  GUNRAR_ASSERT(pending_count_ == 0);
  Wave& planned = *claim_pending().wave;
  exchange_.take_woken();  // whatever arrived during the wait for a wave shares it
  planner_.plan(planned, take_target());
  bool has_exhausted = false;
  for (turn_waves_ = 1; pending_count_ != 0; ++turn_waves_) {
    Wave& wave = *pending_[0]->wave;
    const Status settled =
        wave.parts.empty() ? Status() : guarded([this] { return settle_first(); });
    // The predicted waves may still be being read, and only this wave's hold on their feed keeps
    // their members alive. So they get a hold of their own, or are discarded, before it goes on.
    if (!settled.ok() || !does_second_hold(wave.end)) {
      discard_from(1);
    }
    if (!settled.ok()) {
      pending_[0]->abandon_tasks();
      space_.quiesce();
      planner_.fail_planned(settled);
      wave.parts.clear();
    }
    has_exhausted |= planner_.commit(wave);
    if (pending_count_ > 1 && !planner_.accept_predicted(*pending_[1]->wave)) {
      discard_from(1);
    }
    exchange_.pass_on(wave);
    std::rotate(pending_.begin(), pending_.begin() + 1, pending_.end());
    --pending_count_;
    ++passed_count_;
  }
  reserved_permits_.reset();
  return has_exhausted;
}

WavePacker::Pending& WavePacker::claim_pending() {
  GUNRAR_ASSERT(pending_count_ < pending_.size());
  Pending& pending = *pending_[pending_count_++];
  pending.wave = &exchange_.claim_wave();
  pending.progress = Progress::kPlanned;
  return pending;
}

// Waves double in size, unless limit_target() says otherwise.
size_t WavePacker::take_target() {
  const size_t target = std::min({target_bytes_, kWaveBytes, config_.wave_bytes});
  target_bytes_ = 2 * target;
  return target;
}

// Makes the first wave's blocks and end exact. Before each wait, it starts what it can for the
// predicted waves.
Status WavePacker::settle_first() {
  Pending& first = *pending_[0];
  GUNRAR_TRY(predict(2));
  GUNRAR_TRY(finish_reading(first));
  GUNRAR_TRY(upload_read_waves());
  if (first.progress < Progress::kListing) {
    start_first_pass(first, first.wave->start, Start::kTrue);
  }
  GUNRAR_TRY(first.first_pass.done() ? Status() : predict(pending_.size()));
  GUNRAR_TRY(end_first_pass(first));
  // One wave is left to plan beside the second's pass.
  GUNRAR_TRY(predict(pending_.size() - 1));
  GUNRAR_TRY(may_count_second() ? split_second_early() : Status());
  GUNRAR_TRY(predict(pending_.size()));
  GUNRAR_TRY(may_count_second() && pending_[1]->first_pass.done() ? end_first_pass(*pending_[1])
                                                                  : Status());
  GUNRAR_TRY(first.splitter.finish(*first.wave));
  limit_target(*first.wave);
  return upload_read_waves();
}

// Plans further waves of the job that the last pending wave ends with, and has them read. Only the
// second is worth waiting for: the later stages have all the others then, and should get more.
Status WavePacker::predict(size_t most_pending) {
  while (pending_count_ < std::min(most_pending, pending_.size())) {
    Pending& before = *pending_[pending_count_ - 1];
    if (!exchange_.take_woken() || (pending_count_ > 1 && !exchange_.has_free_wave()) ||
        !planner_.may_predict(*before.wave, turn_waves_ + pending_count_ - 1)) {
      break;
    }
    GUNRAR_TRY(start_reading(pending_count_ - 1));
    Pending& next = claim_pending();
    planner_.plan_predicted(*before.wave, *next.wave, take_target());
    if (next.wave->parts.empty()) {
      discard_from(pending_count_ - 1);
      break;
    }
    GUNRAR_TRY(start_reading(pending_count_ - 1));
  }
  return {};
}

// Has the workers read the wave. Its last member may be the next wave's first, and so is opened
// before either is read.
//
// A wave that starts a stream needs nothing from the one before. If it has many parts, the same
// task goes on with its upload and its first pass, which would otherwise each wait for this thread.
Status WavePacker::start_reading(size_t index) {
  Pending& pending = *pending_[index];
  if (pending.progress != Progress::kPlanned) {
    return {};
  }
  pending.progress = Progress::kReading;
  Wave& wave = *pending.wave;
  if (const unsigned resting = threads_for_stages(wave);
      !reserved_permits_ && workers_.threads() > 2 * resting) {
    reserved_permits_.emplace(workers_.scheduler(), resting);
  }
  GUNRAR_TRY(reserve_input(wave));
  wave.parts.back().member->open();
  if (!has_many_parts(wave) || wave.start.has_parts || !take_lister(index)) {
    pending.reading = workers_.start([&pending, &wave] { pending.reader.read(wave); });
    return {};
  }
  hand_to_worker(pending, [this, &pending, &wave, start = wave.start] {
    pending.reader.read(wave);
    GUNRAR_TRY(upload(wave));
    return pending.splitter.start(wave, start, Start::kTrue);
  });
  return {};
}

// The waves take the listers in turn, so only the first MemoryPlan::lister_count can have one.
bool WavePacker::take_lister(size_t index) {
  Wave& wave = *pending_[index]->wave;
  const size_t count = space_.plan.lister_count;
  wave.lister = index < count ? &wave.front_end->lister((passed_count_ + index) % count) : nullptr;
  return wave.lister != nullptr;
}

// For work that ends with the wave's first pass.
void WavePacker::hand_to_worker(Pending& pending, std::function<Status()> work) {
  pending.progress = Progress::kListing;
  pending.first_pass = workers_.start(
      [this, &pending, work = std::move(work)] {
        const DeviceScope scope(config_.device);
        pending.first_pass_outcome = scope.status().ok() ? work() : scope.status();
      },
      Urgency::kUrgent);
}

Status WavePacker::finish_reading(Pending& pending) {
  if (pending.progress == Progress::kPlanned) {
    pending.progress = Progress::kReading;
    GUNRAR_TRY(reserve_input(*pending.wave));
    pending.reader.read(*pending.wave);
  }
  pending.reading.wait();
  return {};
}

// Uploads the pending waves in their order, as far as they have been read and can have a lister.
Status WavePacker::upload_read_waves() {
  for (size_t index = 0; index < pending_count_; ++index) {
    Pending& pending = *pending_[index];
    if (pending.progress >= Progress::kUploading) {
      continue;
    }
    if (!pending.reading.done() || !take_lister(index)) {
      break;
    }
    GUNRAR_TRY(finish_reading(pending));
    pending.progress = Progress::kUploading;
    GUNRAR_TRY(upload(*pending.wave));
  }
  return {};
}

// Also queues the wave's search.
Status WavePacker::upload(Wave& wave) const {
  const Queue& queue = space_.queues.upload;
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kUpload));
  GUNRAR_TRY(make_wait(queue, wave.emitted));
  GUNRAR_TRY(copy(wave.device_input.data(), wave.host_input.data(), wave.planned_bytes, queue));
  GUNRAR_TRY(record(wave.uploaded, queue));
  return wave.lister->queue_search(wave, queue);
}

// Waves get their WaveCounts in order, and one that guesses nothing gets them after the commit.
bool WavePacker::may_count_second() const {
  return pending_count_ > 1 && pending_[1]->wave->front_end->traits.guesses_ends &&
         pending_[0]->wave->counts != nullptr && space_.counts.size() > 1;
}

// The second wave is then counted beside the first.
Status WavePacker::split_second_early() {
  const Pending& first = *pending_[0];
  Pending& second = *pending_[1];
  const Wave& wave = *second.wave;
  GUNRAR_TRY(finish_reading(second));
  GUNRAR_TRY(upload_read_waves());
  if (second.progress == Progress::kUploading) {
    if (!wave.start.has_parts) {
      start_first_pass(second, wave.start, Start::kTrue);
    } else if (const StreamPosition guess = first.splitter.end_of_pass(*first.wave);
               wave.front_end->traits.takes_guessed_state && does_second_hold(guess)) {
      start_first_pass(second, guess, Start::kGuessed);
    }
  }
  return second.first_pass.done() ? end_first_pass(second) : Status();
}

void WavePacker::start_first_pass(Pending& pending, const StreamPosition& start, Start kind) {
  GUNRAR_ASSERT(pending.progress == Progress::kUploading);
  const auto pass = [&pending, start, kind] {
    return pending.splitter.start(*pending.wave, start, kind);
  };
  if (has_many_parts(*pending.wave)) {
    hand_to_worker(pending, pass);
  } else {
    pending.progress = Progress::kListing;
    pending.first_pass_outcome = pass();
  }
}

// Waits for that pass, if it has been started, and has its guesses counted.
Status WavePacker::end_first_pass(Pending& pending) {
  if (pending.progress != Progress::kListing) {
    return {};
  }
  pending.progress = Progress::kListed;
  pending.first_pass.wait();
  GUNRAR_TRY(pending.first_pass_outcome);
  Wave& wave = *pending.wave;
  if (!wave.front_end->traits.guesses_ends) {
    return {};
  }
  wave.counts = &exchange_.claim_counts();
  return pending.splitter.queue_guesses(wave);
}

// Whether the second wave holds the bytes at an end of the first, and enough of them.
bool WavePacker::does_second_hold(const StreamPosition& end) const {
  if (pending_count_ < 2) {
    return false;
  }
  const Wave& wave = *pending_[0]->wave;
  const WavePart& next = pending_[1]->wave->parts.front();
  const uint64_t byte = end.bit / 8;
  return wave.parts.back().feed == next.feed && end.stream == next.stream_index &&
         end.member == next.member_index && byte >= next.packed_offset &&
         byte + (next.has_last_input ? 0 : end.needed_bytes) <=
             next.packed_offset + next.input_size;
}

// The memory of a wave must not be filled again while it is read, uploaded, searched or counted.
void WavePacker::discard_from(size_t index) {
  for (; pending_count_ > index; --pending_count_) {
    Pending& pending = *pending_[pending_count_ - 1];
    pending.abandon_tasks();
    if (pending.progress >= Progress::kUploading) {
      cudaStreamSynchronize(space_.queues.upload.get());
    }
    if (pending.wave->counts != nullptr) {
      cudaStreamSynchronize(pending.wave->counts->queue.get());
    }
    pending.wave->parts.clear();
    exchange_.pass_on(*pending.wave);
  }
}

// A wave ends early if tiny blocks fill its list, or if it cannot be mended. The rest of its bytes
// are then read again. Planning no more than twice what it used keeps that in proportion.
void WavePacker::limit_target(const Wave& wave) {
  const WavePart& last = wave.parts.back();
  const size_t used_bytes =
      last.input_offset +
      (last.ends_member ? last.input_size : wave.end.bit / 8 - last.packed_offset);
  if (used_bytes < wave.planned_bytes / 2) {
    target_bytes_ = std::max(2 * used_bytes, kLeastTargetBytes);
  }
}

}  // namespace gunrar::gpu
