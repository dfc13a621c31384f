#include "cpu/lanes.hpp"

#include <algorithm>

namespace gunrar::cpu {

class Lanes::Lane final : public Actor {
 public:
  explicit Lane(Lanes& lanes)
      : Actor(*lanes.job_.workers),
        lanes_(lanes),
        job_(lanes.job_),
        waiter_(*this, job_.priority, lanes.may_overdraw_) {}

 private:
  // A lane either has no stream and claims one, or decodes its stream, or has failed and passes the
  // failure on to the stream's members. It does so for one turn, and then lets other jobs run.
  Step step() noexcept override {
    const Advice advice = !lanes_.gives_way_ && lanes_.advise_ ? lanes_.advise_() : Advice::kGoOn;
    if (advice == Advice::kPause && job_.interruption().ok()) {
      return Step::kWait;
    }
    // The other lanes may be asleep, and have to be woken to see that they are to end too.
    if (advice == Advice::kGiveWay) {
      lanes_.gives_way_ = true;
      lanes_.wake();
    }
    Step step = Step::kMore;
    const uint64_t end_ns = now_ns() + lanes_.decoders_.tuning().step_ns;
    do {
      if (!job_.interruption().ok() || lanes_.gives_way_) {
        step = Step::kDone;
      } else if (stream_ == nullptr) {
        step = claim_stream();
      } else if (failure_.ok()) {
        failure_ = guarded([&] {
          step = decode();
          return Status();
        });
      } else {
        step = fail_members();
      }
    } while (step == Step::kMore && now_ns() < end_ns);
    if (step == Step::kDone) {
      let_go();
      if (--lanes_.live_count_ == 0) {
        job_.backend_finished();
      }
    }
    return step;
  }

  // The memory comes first and the claim last, so that no lane holds a stream that it cannot run.
  // If another lane wins the claim, this one keeps its decoder and tries the next stream.
  Step claim_stream() noexcept {
    const auto [published, is_final] = lanes_.streams_.length();
    const std::optional<size_t> index = lanes_.earliest_unclaimed(published);
    if (!index && is_final) {
      return Step::kDone;
    }
    Stream* stream = index ? &lanes_.streams_[*index] : nullptr;
    if (stream == nullptr || !has_room((*stream)[0])) {
      let_go();
      return Step::kWait;
    }
    bool is_equipped = false;
    const Status refusal = guarded([&]() -> Status {
      GUNRAR_TRY(lanes_.decoders_.check_fits(*stream));
      is_equipped = lanes_.decoders_.try_equip(decoder_, *stream, waiter_);
      return {};
    });
    if (refusal.ok() && !is_equipped) {
      return Step::kWait;
    }
    // The GPU may have finished the stream before it failed.
    if (lanes_.try_claim(*index) && !stream->is_finished()) {
      stream_ = stream;
      index_ = *index;
      failed_count_ = 0;
      failure_ = refusal.ok() ? guarded([&] { return start_decoder(); }) : refusal;
    }
    return Step::kMore;
  }

  Status start_decoder() {
    decoder_->start(*stream_);
    return {};
  }

  Step decode() {
    if (const Member* next = decoder_->current_member(); next != nullptr && !has_room(*next)) {
      decoder_->flush();
      return lanes_.has_given_back_before(index_) ? start_again() : Step::kWait;
    }
    switch (decoder_->step()) {
      case Progress::kMore:
        break;
      case Progress::kNeedsMembers:
        return Step::kWait;
      case Progress::kNeedsMemory:
        return start_again();
      case Progress::kDone:
        decoder_->stop();
        stream_ = nullptr;
        break;
    }
    return Step::kMore;
  }

  // This lane lives on until it finds no stream to claim, so one that is given back is never left.
  Step start_again() {
    decoder_->stop();
    decoder_.reset();
    stream_->rewind();
    lanes_.give_back(index_);
    stream_ = nullptr;
    return Step::kMore;
  }

  // The stream cannot be decoded, and neither can the members that are yet to be added to it.
  Step fail_members() noexcept {
    let_go();
    const auto [count, is_final] = stream_->length();
    for (; failed_count_ < count; ++failed_count_) {
      (*stream_)[failed_count_].finish(failure_);
    }
    if (!is_final) {
      return Step::kWait;
    }
    stream_ = nullptr;
    return Step::kMore;
  }

  bool has_room(const Member& member) const {
    return job_.destination->room_for(member.slot()) != 0;
  }

  void let_go() noexcept {
    lanes_.decoders_.budget().leave_line(waiter_);
    if (decoder_) {
      decoder_->stop();
      decoder_.reset();
    }
  }

  Lanes& lanes_;
  JobLink& job_;
  MemoryBudget::Waiter waiter_;
  DecoderPool::Lease decoder_;
  Stream* stream_ = nullptr;
  size_t index_ = 0;
  Status failure_;
  size_t failed_count_ = 0;
};

Lanes::Lanes(JobLink& job, StreamQueue& streams, DecoderPool& decoders, bool may_overdraw)
    : job_(job), streams_(streams), decoders_(decoders), may_overdraw_(may_overdraw) {}

Lanes::~Lanes() = default;

void Lanes::add_lanes(const std::shared_ptr<void>& owner, unsigned threads_per_lane) {
  const size_t wanted = std::min<size_t>(streams_.length().streams,
                                         divide_up(job_.workers->threads(), threads_per_lane));
  while (lanes_.size() < wanted) {
    Lane& lane = *lanes_.emplace_back(std::make_unique<Lane>(*this));
    ++live_count_;
    lane.start(owner);
  }
}

void Lanes::wake() noexcept {
  for (size_t index = 0; index < lanes_.size(); ++index) {
    lanes_[index]->wake();
  }
}

std::optional<size_t> Lanes::earliest_unclaimed(size_t published) {
  if (has_given_back_) {
    if (const std::lock_guard lock(mutex_); !given_back_.empty()) {
      return *given_back_.begin();
    }
  }
  const size_t next = next_stream_;
  return next < published ? std::optional(next) : std::nullopt;
}

// A stream is either the next that nobody has had, or one that has been given back.
bool Lanes::try_claim(size_t index) {
  if (size_t expected = index; next_stream_.compare_exchange_strong(expected, index + 1)) {
    return true;
  }
  if (!has_given_back_) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  const bool was_there = given_back_.erase(index) != 0;
  has_given_back_ = !given_back_.empty();
  return was_there;
}

void Lanes::give_back(size_t index) {
  {
    const std::lock_guard lock(mutex_);
    given_back_.insert(index);
    has_given_back_ = true;
  }
  wake();
}

bool Lanes::has_given_back_before(size_t index) {
  const std::optional<size_t> earliest = earliest_unclaimed(0);
  return earliest && *earliest < index;
}

}  // namespace gunrar::cpu
