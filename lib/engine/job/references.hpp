// Makes hard links and file copies, each in its turn.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "engine/job/reference_pass.hpp"
#include "engine/job/results.hpp"
#include "engine/plan/limits.hpp"

namespace gunrar {

// A reference gets its bytes from the first of these that has them: a file that the job has
// written, the spool, or a pass that decodes its source again. What a pass learns is remembered,
// and what would be costly to decode a third time is spooled. So the work stays in proportion to
// the input and the output, however many references there are.
class References {
 public:
  struct Setting {
    JobLink& job;
    Results& results;
    const StreamPlan& plan;  // of the job's own streams
    Limits& limits;
    cpu::DecoderPool& decoders;
    bool writes_files;
    // Whether the job's own streams may hold memory until a reference has been made.
    bool may_exceed_limit;
  };

  explicit References(const Setting& setting) : setting_(setting), job_(setting.job) {}

  // The planner has admitted one more reference to this entry, and charged its announced size.
  void expect(size_t source);
  [[nodiscard]] bool has_any() const { return known_ != nullptr; }

  // Works on the reference whose turn it is. After kDone its slot is ready. `owner` keeps the job
  // alive.
  Step advance(size_t position, const std::shared_ptr<void>& owner) noexcept;
  void wake() noexcept;

 private:
  struct Source {
    size_t uses_left = 0;
    Status failure;
    std::optional<size_t> holder;  // a reported slot that has its bytes
    std::optional<uint64_t> size;  // once it has been decoded
    std::optional<std::vector<SpooledRange>> spooled;
    bool has_had_pass = false;
    bool is_prepaid = false;  // a pass has charged its unknown size for the next reference
  };
  struct Known {
    std::unordered_map<size_t, Source> sources;
    // For hard links whose file the job does not extract: the slot that stands in for it.
    std::unordered_map<size_t, size_t> stand_ins;
    std::unordered_set<size_t> decoded_by_pass;
    std::unordered_set<size_t> runs_with_pass;  // by their first entries
    std::optional<Spool> spool;                 // made for the first pass
  };

  Result<Step> begin(size_t position, const std::shared_ptr<void>& owner);
  Result<bool> duplicate(size_t position, const Referent& referent);
  Status pay_for_unknown_size();
  Result<Step> replay_spool(size_t position);
  Status start_pass(size_t position, const std::shared_ptr<void>& owner);
  Status add_to_pass(ReferencePass& pass, size_t index, bool is_first_pass);
  [[nodiscard]] bool is_worth_spooling(size_t index, bool is_first_pass) const;
  Result<Step> end_pass();
  [[nodiscard]] std::optional<size_t> sound_slot_of(size_t entry_index, size_t before) const;

  const Setting setting_;
  JobLink& job_;
  std::unique_ptr<Known> known_;  // made for the first reference, since most jobs have none

  // The reference whose turn it is.
  size_t source_index_ = 0;
  Source* source_ = nullptr;
  bool is_paid_ = false;
  bool is_written_ = false;  // through write(), and so in need of close()
  uint64_t size_ = 0;
  size_t next_range_ = 0;
  std::shared_ptr<ReferencePass> pass_;
};

}  // namespace gunrar
