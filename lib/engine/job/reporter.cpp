#include "engine/job/reporter.hpp"

#include <utility>

namespace gunrar {

void Reporter::report_ready(const std::shared_ptr<void>& owner) noexcept {
  Results& results = job_.results;
  while (results.turn() < results.size()) {
    const size_t position = results.turn();
    const Slot& slot = results[position];
    Step making = Step::kWait;
    if (slot.is_made_in_turn && !slot.is_ready && pass_on_bytes(position)) {
      making = slot.is_fetched ? fetcher_.advance(position, owner) : references_.advance(position);
    }
    // In this order, a slot that is seen as ready has had all its bytes passed on.
    const bool is_ready = results.await();
    if (!pass_on_bytes(position)) {
      break;
    }
    if (is_ready) {
      report(position);
    } else if (making != Step::kMore) {
      break;
    }
  }
  if (callback_ != nullptr) {
    callback_->run_dry();
  }
  job_.announce_events();
}

// Returns false if it has to wait for the caller to take events.
bool Reporter::pass_on_bytes(size_t position) noexcept {
  if (callback_ == nullptr) {
    return true;
  }
  callback_->take_turn(position);
  for (CallbackDestination::Buffer buffer;;) {
    if (options_.destination == GUNRAR_TO_EVENTS && !job_.is_abandoned() &&
        !job_.has_room_for_data()) {
      return false;
    }
    if (!callback_->pop(buffer)) {
      return true;
    }
    // After a failure the rest is dropped.
    if (delivery_failure_.ok()) {
      delivery_failure_ = guarded([&] { return receive(position, buffer); });
    }
  }
}

Status Reporter::receive(size_t position, CallbackDestination::Buffer& buffer) {
  if (job_.is_abandoned()) {
    return job_.interruption();
  }
  if (options_.destination == GUNRAR_TO_EVENTS) {
    job_.push_data(position, std::exchange(buffer, {}));
  } else if (options_.on_data(options_.user, job_.results[position].entry_index, buffer.data(),
                              buffer.size()) != 0) {
    job_.interrupt(Status(GUNRAR_CANCELLED));
  }
  return job_.is_abandoned() ? job_.interruption() : Status();
}

void Reporter::report(size_t position) noexcept {
  Slot& slot = job_.results[position];
  Destination& destination = *job_.destination;
  slot.outcome.update(std::exchange(delivery_failure_, {}));
  // A folder or a symlink is made only now, and an interrupted job makes no more of them.
  if (const Status interruption = job_.interruption();
      !interruption.ok() && !slot.is_made_in_turn && !slot.has_data) {
    slot.outcome.update(interruption);
  }
  // A member with data has had its header confirmed when it was opened.
  if (slot.outcome.ok() && !slot.has_data) {
    slot.outcome = guarded([&] { return job_.archive->confirm_header(slot.entry_index); });
  }
  if (slot.admitted) {
    slot.outcome.update(guarded([&] { return destination.commit(position, slot.outcome); }));
  }
  if (slot.offered) {
    slot.path = destination.final_path(position);
  }
  if (!slot.outcome.ok() && slot.outcome.code() != GUNRAR_SKIPPED && !job_.is_abandoned()) {
    const Archive& archive = *job_.archive;
    slot.outcome =
        slot.outcome.or_at(archive.volume_path(archive.entry(slot.entry_index).first_volume));
  }
  job_.results.end_turn();
  if (options_.on_member != nullptr) {
    const gunrar_result result = job_.describe(position);
    options_.on_member(options_.user, &result);
  }
}

}  // namespace gunrar
