// Decodes the sources of hard links and file copies again, beside the job's own streams.
#pragma once

#include <mutex>
#include <unordered_set>
#include <vector>

#include "archive/source/spool.hpp"
#include "cpu/lanes.hpp"
#include "engine/plan/stream_plan.hpp"

namespace gunrar {

// Where a member's bytes lie in a spool. Members are decoded side by side, so they may alternate.
struct SpooledRange {
  uint64_t offset, size;
};

// A small job of its own, on the CPU, whose slots are its sources. One of them is the target: its
// bytes go straight to the slot of the job that is waiting for them.
class ReferencePass final : public JobLink, public Destination {
 public:
  struct Source {
    size_t entry_index;
    bool is_target;
    bool is_spooled;  // false again if the spool fails
    // What came of it. The outcome speaks only of the archive, never of a destination.
    Status outcome{};
    uint64_t size = 0;
    std::vector<SpooledRange> ranges{};
  };

  ReferencePass(JobLink& job, size_t target_slot, Spool& spool, cpu::DecoderPool& decoders,
                bool may_exceed_limit);

  // Takes the entry that `plan` has just approached.
  void add(Source source);
  // An entry of unknown size whose bytes have been charged before.
  void exempt(size_t entry_index) { exempt_.insert(entry_index); }
  // `owner` keeps this pass and its job alive.
  void start(const std::shared_ptr<void>& owner);
  void wake() noexcept { lanes().wake(); }
  [[nodiscard]] bool has_ended() { return lanes().have_ended(); }
  // Once it has ended.
  std::vector<Source>& finish_sources();
  [[nodiscard]] const Status& target_failure() const { return target_failure_; }

  StreamPlan plan{*this};

 private:
  cpu::Lanes& lanes() { return is_stored_ ? stored_lanes_ : compressed_lanes_; }

  [[nodiscard]] Status interruption() const override { return job_.interruption(); }
  void interrupt(const Status& cause) noexcept override { job_.interrupt(cause); }
  Status charge_unannounced(const Member& member, uint64_t bytes) override;
  Status charge_expansion(uint64_t bytes) override { return job_.charge_expansion(bytes); }
  void member_finished(Member& member, Status outcome) noexcept override;
  void backend_finished() noexcept override { job_.backend_finished(); }

  [[nodiscard]] bool wants_bytes() const override { return job_.destination->wants_bytes(); }
  uint64_t room_for(size_t slot) override;
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;

  JobLink& job_;
  const size_t target_slot_;
  Spool& spool_;
  std::vector<Source> sources_;
  std::unordered_set<size_t> exempt_;
  Status target_failure_;
  std::mutex spool_mutex_;
  bool is_stored_ = false;
  cpu::Lanes compressed_lanes_, stored_lanes_;
};

}  // namespace gunrar
