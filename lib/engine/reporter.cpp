#include "engine/reporter.hpp"

#include <utility>

namespace gunrar {

void Reporter::report_ready(const std::shared_ptr<void>& owner) noexcept {
  Results& results = job_.results;
  while (results.turn() < results.size()) {
    const size_t position = results.turn();
    const Slot& slot = results[position];
    const Step making =
        slot.is_made_in_turn && !slot.is_ready ? references_.advance(position, owner) : Step::kWait;
    // In this order, a slot that is seen as ready has had all its bytes passed on.
    const bool is_ready = slot.is_ready;
    pass_on_bytes(position);
    if (is_ready) {
      report(position);
    } else if (making != Step::kMore) {
      break;
    }
  }
  if (callback_ != nullptr) {
    callback_->run_dry();
  }
}

void Reporter::pass_on_bytes(size_t position) noexcept {
  if (callback_ == nullptr) {
    return;
  }
  const size_t index = job_.results[position].entry_index;
  const auto receive = [this, index](Bytes bytes) {
    if (!job_.is_abandoned() &&
        options_.on_data(options_.user, index, bytes.data(), bytes.size()) != 0) {
      job_.interrupt(Status(GUNRAR_CANCELLED));
    }
    return job_.is_abandoned() ? job_.interruption() : Status();
  };
  delivery_failure_.update(guarded([&] { return callback_->drain(position, receive); }));
}

void Reporter::report(size_t position) noexcept {
  Slot& slot = job_.results[position];
  Destination& destination = *job_.destination;
  slot.outcome.update(std::exchange(delivery_failure_, {}));
  // A folder or a symlink is made only now, and an interrupted job makes no more of them.
  if (const Status interruption = job_.interruption();
      !interruption.ok() && !slot.is_made_in_turn &&
      !job_.archive->entry(slot.entry_index).has_data) {
    slot.outcome.update(interruption);
  }
  if (slot.admitted) {
    slot.outcome.update(guarded([&] { return destination.commit(position, slot.outcome); }));
  }
  if (slot.offered) {
    slot.path = destination.final_path(position);
  }
  job_.results.end_turn();
  if (options_.on_member != nullptr) {
    const gunrar_result result = job_.results.describe(position);
    options_.on_member(options_.user, &result);
  }
}

}  // namespace gunrar
