#include "engine/job/results.hpp"

#include "base/assert.hpp"

namespace gunrar {

std::optional<size_t> Results::find(size_t entry_index) const {
  const size_t position =
      slots_.partition_point([&](const Slot& slot) { return slot.entry_index < entry_index; });
  const bool is_there = position < slots_.size() && slots_[position].entry_index == entry_index;
  return is_there ? std::optional(position) : std::nullopt;
}

bool Results::finish(size_t position, uint64_t size, Status outcome) noexcept {
  Slot& slot = slots_[position];
  GUNRAR_ASSERT(!slot.is_ready);
  slot.size = size;
  slot.outcome = std::move(outcome);
  slot.is_ready = true;
  return awaited_ == position;
}

bool Results::await() {
  const Slot& slot = slots_[turn_];
  if (!slot.is_ready) {
    awaited_ = turn();
  }
  return slot.is_ready;
}

void Results::finish_rest(const Status& cause) noexcept {
  for (size_t position = turn_; position < slots_.size(); ++position) {
    if (const Slot& slot = slots_[position]; !slot.is_ready && !slot.is_made_in_turn) {
      finish(position, 0, cause);
    }
  }
}

void Results::end_turn() {
  const Status& outcome = slots_[turn_].outcome;
  if (!outcome.ok() && outcome.code() != GUNRAR_SKIPPED) {
    ++failure_count_;
    first_failure_.update(outcome);
  }
  turn_.store(turn_ + 1, std::memory_order_release);
}

}  // namespace gunrar
