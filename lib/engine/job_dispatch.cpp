#include <algorithm>
#include <chrono>
#include <thread>

#include "engine/job.hpp"

namespace gunrar {
namespace {

constexpr auto kDevicePollInterval = std::chrono::microseconds(100);

}  // namespace

void Job::start() noexcept {
  holders_ = 1;
  const Status started = guarded([this] {
    if (on_demand_) {
      post(&Job::run_volume_by_volume);
    } else if (const Result<bool> ready = device_memory_ ? device_memory_->ready() : true; *ready) {
      dispatch();
    } else {
      post(&Job::dispatch_when_device_ready);
    }
    return Status();
  });
  if (!started.ok()) {
    interrupt(started);
  }
  // Callbacks stay off the submitting thread, which may hold the locks that they take.
  for (size_t held = holders_; held > 1;) {
    if (holders_.compare_exchange_weak(held, held - 1)) {
      return;
    }
  }
  const auto finish_elsewhere = [this] {
    pool->post([this] { streams_finished(1); });
    return Status();
  };
  if (!guarded(finish_elsewhere).ok()) {
    streams_finished(1);
  }
}

// The caller must be a holder.
void Job::post(void (Job::*work)()) {
  ++holders_;
  try {
    pool->post([this, work] {
      const Status done = guarded([&] {
        (this->*work)();
        return Status();
      });
      if (!done.ok()) {
        interrupt(done);
      }
      streams_finished(1);
    });
  } catch (const std::exception&) {
    --holders_;
    throw;
  }
}

void Job::dispatch() {
  if (slots_.size() != 0 && slots_[0].ready) {
    post(&Job::take_turns);
  }
  const size_t workers = std::min<size_t>(cpu_streams_.size(), pool->size());
  if (!gpu_streams_.empty()) {
    holders_ += gpu_streams_.size();
    try {
      context_.gpu().submit(gpu_streams_);
    } catch (const std::exception&) {
      holders_ -= gpu_streams_.size();
      throw;
    }
  }
  for (size_t worker = 0; worker < workers; ++worker) {
    post(&Job::run_cpu_streams);
  }
}

void Job::dispatch_when_device_ready() {
  while (interruption().ok()) {
    const Result<bool> ready = device_memory_->ready();
    if (!ready.ok()) {
      return interrupt(ready.status());
    }
    if (*ready) {
      return dispatch();
    }
    std::this_thread::sleep_for(kDevicePollInterval);
  }
}

void Job::run_cpu_streams() {
  if (next_cpu_stream_ >= cpu_streams_.size()) {
    return;
  }
  const auto decoder = context_.decoders().take();
  for (size_t i = next_cpu_stream_++; i < cpu_streams_.size(); i = next_cpu_stream_++) {
    decoder->run(*cpu_streams_[i]);
  }
}

void Job::run_on_cpu(const Stream& stream) noexcept {
  const Status ran = guarded([&] {
    context_.decoders().take()->run(stream);
    return Status();
  });
  if (!ran.ok()) {
    stream.interrupt(ran);
  }
}

void Job::stream_returned(Stream& stream, const Status& cause) noexcept {
  if (const Status interrupted = interruption();
      !interrupted.ok() || context_.config().backend == GUNRAR_BACKEND_GPU) {
    stream.interrupt(interrupted.ok() ? cause : interrupted);
    return streams_finished(1);
  }
  context_.note_gpu_failure(cause);
  {
    const std::lock_guard lock(mutex_);
    fallback_.update(cause);
  }
  for (Member& member : stream.members) {
    member.rewind();
  }
  const auto redo = [this, &stream] {
    run_on_cpu(stream);
    streams_finished(1);
  };
  const auto redo_elsewhere = [&] {
    pool->post(redo);
    return Status();
  };
  // A callback's later members may be holding every worker while they wait for this stream.
  if (callback_ != nullptr || !guarded(redo_elsewhere).ok()) {
    redo();
  }
}

// Nothing is known of later members here, so a solid run is decoded whether it is wanted or not.
void Job::run_volume_by_volume() {
  const auto decoder = context_.decoders().take();
  const bool listed = options_.members != nullptr;
  const size_t end = !listed ? SIZE_MAX : listed_members_.empty() ? 0 : listed_members_.back() + 1;
  Codec previous = Codec::kUnknown;
  for (size_t index = 0; index < end && interruption().ok() && archive_->reach_entry(index);
       ++index) {
    const Entry& entry = archive_->entry(index);
    plan_.visit(entry);
    size_t position = Member::kNoSlot;
    std::string path;
    if ((!listed || std::ranges::binary_search(listed_members_, index)) && select(index, path) &&
        !add_slot(index, entry, path).ready) {
      position = slots_.size() - 1;
    }
    const bool needed_later = is_compressed(entry) && entry.fault.ok() &&
                              (archive_->info().flags & GUNRAR_ARCHIVE_SOLID) != 0 &&
                              check_backend(entry).ok();
    if (position == Member::kNoSlot && needed_later) {
      if (const Status charged = plan_.charge(entry, limits_); !charged.ok()) {
        interrupt(charged);
      }
    }
    if (position != Member::kNoSlot || needed_later) {
      bytes_total_ += entry.size;
      Member member(*this, index, entry, position);
      decoder->run_next(member, continues_from(previous, entry));
      previous = is_compressed(entry) ? entry.codec : previous;
    }
    take_turns();
  }
}

}  // namespace gunrar
