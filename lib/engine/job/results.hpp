// A job's selected members, which finish in any order and are reported in archive order.
#pragma once

#include <atomic>
#include <optional>

#include "base/status.hpp"
#include "scheduling/stable_vector.hpp"

namespace gunrar {

struct Slot {
  explicit Slot(size_t index) : entry_index(index) {}

  size_t entry_index;
  uint64_t size = 0;
  const char* path = "";
  Status outcome;
  bool has_data = false;                   // as in its Entry
  bool offered = false, admitted = false;  // to and by the destination
  // A hard link or file copy is made in its turn, when its source is sure to be there.
  bool is_made_in_turn = false;
  bool is_fetched = false;  // it is made in its turn too, by a reader
  // Until this is set, the slot belongs to whoever produces its bytes, and then to the reporter.
  std::atomic<bool> is_ready = false;
};

// One thread adds slots and one reports them. Any thread may finish a slot, or read those that have
// been reported.
class Results {
 public:
  Slot& add(size_t entry_index) { return slots_.emplace_back(entry_index); }
  // No more slots will be added.
  void close() { is_closed_ = true; }
  [[nodiscard]] bool is_closed() const { return is_closed_; }

  [[nodiscard]] size_t size() const { return slots_.size(); }
  Slot& operator[](size_t position) { return slots_[position]; }
  const Slot& operator[](size_t position) const { return slots_[position]; }
  // The position of the entry's slot, if it has one.
  [[nodiscard]] std::optional<size_t> find(size_t entry_index) const;

  // Returns whether the reporter awaits the slot, and so has to be woken. This stores `is_ready`
  // and then loads `awaited_`, and await() does the reverse, so one sees the other.
  bool finish(size_t position, uint64_t size, Status outcome) noexcept;
  // Gives up on the slots that a backend has not finished, once none will.
  void finish_rest(const Status& cause) noexcept;

  // The slot whose turn it is; all before it are reported.
  [[nodiscard]] size_t turn() const { return turn_; }
  // For the reporter: whether that slot is ready. If not, finish() will have the reporter woken.
  bool await();
  // For the reporter, once the slot whose turn it is has its final contents.
  void end_turn();
  [[nodiscard]] const Status& first_failure() const { return first_failure_; }
  [[nodiscard]] uint64_t failure_count() const { return failure_count_; }

 private:
  StableVector<Slot> slots_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<size_t> awaited_ = 0;
  // Every thread that finishes a member reads `awaited_`, so fields that change often stay apart.
  [[maybe_unused]] CacheLineGap gap_before_;
  std::atomic<size_t> turn_ = 0;
  std::atomic<uint64_t> failure_count_ = 0;
  Status first_failure_;
  [[maybe_unused]] CacheLineGap gap_after_;
};

}  // namespace gunrar
