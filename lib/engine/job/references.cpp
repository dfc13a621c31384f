#include "engine/job/references.hpp"

#include <algorithm>
#include <utility>

namespace gunrar {
namespace {

// The spool's memory is beside the budget, so it is kept to a small part of that.
constexpr uint64_t kSpoolDivisor = 8;

// Whether decoding the entry can take much longer than its size accounts for.
bool is_costly(const Entry& entry) {
  return entry.has(GUNRAR_ENTRY_SOLID | GUNRAR_ENTRY_SIZE_UNKNOWN) ||
         entry.packed_size / 2 > saturating_add(entry.size, kKiB);
}

class ChecksumCheck final : public ContentCheck {
 public:
  ChecksumCheck(PackedReader& member, JobLink& job)
      : member_(member), job_(job), hasher_(member.digest_kind()) {}

  Status update(Bytes bytes) override {
    hasher_.update(bytes, job_.workers);
    return job_.interruption();
  }
  bool matches() override { return member_.verify(hasher_.finish()).ok(); }

 private:
  PackedReader& member_;
  JobLink& job_;
  Hasher hasher_;
};

}  // namespace

void References::expect(size_t source) {
  if (!known_) {
    known_ = std::make_unique<Known>();
  }
  ++known_->sources[source].uses_left;
}

void References::wake() noexcept {
  if (pass_) {
    pass_->wake();
  }
}

Step References::advance(size_t position, const std::shared_ptr<void>& owner) noexcept {
  Step step = Step::kDone;
  Status outcome = guarded([&]() -> Status {
    const Result<Step> went = source_ == nullptr ? begin(position, owner)
                              : pass_            ? end_pass()
                                                 : replay_spool(position);
    GUNRAR_TRY(went);
    step = *went;
    return {};
  });
  if (step != Step::kDone) {
    return step;
  }
  if (is_written_) {
    outcome.update(guarded([&] { return job_.destination->close(position, outcome); }));
    if (outcome.ok()) {
      source_->holder = position;
    }
  }
  setting_.results.finish(position, std::exchange(size_, 0), std::move(outcome));
  source_ = nullptr;
  is_written_ = false;
  return Step::kDone;
}

std::optional<size_t> References::sound_slot_of(size_t entry_index, size_t before) const {
  const std::optional<size_t> slot = setting_.results.find(entry_index);
  return slot && *slot < before && setting_.results[*slot].outcome.ok() ? slot : std::nullopt;
}

Result<Step> References::begin(size_t position, const std::shared_ptr<void>& owner) {
  GUNRAR_TRY(job_.interruption());
  const Results& results = setting_.results;
  const Referent referent = job_.archive->find_referent(results[position].entry_index).value();
  source_index_ = referent.source;
  source_ = &known_->sources.at(source_index_);
  --source_->uses_left;
  is_paid_ = false;
  GUNRAR_TRY(job_.archive->entry(source_index_).fault);
  GUNRAR_TRY(source_->failure);
  if (const std::optional<size_t> own = results.find(source_index_); own && !source_->holder) {
    const Slot& slot = results[*own];
    if (is_fault_of_data(slot.outcome)) {
      return slot.outcome;
    }
    if (slot.outcome.ok()) {
      source_->holder = own;
      source_->size = slot.size;
    }
  }
  GUNRAR_TRY(pay_for_unknown_size());

  const Result<bool> is_made = job_.destination->wants_bytes() ? duplicate(position, referent)
                                                               : Result(source_->size.has_value());
  GUNRAR_TRY(is_made);
  if (*is_made) {
    size_ = source_->size.value_or(0);
    return Step::kDone;
  }
  next_range_ = 0;
  GUNRAR_TRY(source_->spooled ? Status() : start_pass(position, owner));
  is_written_ = true;
  return Step::kMore;
}

// The planner could charge nothing for such a source. Until it has been decoded, the pass charges.
Status References::pay_for_unknown_size() {
  if (!source_->size || !job_.archive->entry(source_index_).has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    return {};
  }
  is_paid_ = true;
  return std::exchange(source_->is_prepaid, false) ? Status()
                                                   : setting_.limits.charge(*source_->size);
}

// Says whether the destination could make the reference from a file that it has.
Result<bool> References::duplicate(size_t position, const Referent& referent) {
  if (!setting_.writes_files) {
    return false;
  }
  std::optional<size_t> file;
  if (job_.archive->entry(setting_.results[position].entry_index).type == GUNRAR_ENTRY_HARD_LINK) {
    const auto stand_in = known_->stand_ins.find(referent.file);
    file = stand_in != known_->stand_ins.end() ? stand_in->second
                                               : sound_slot_of(referent.file, position);
    // However it comes about, later links are to be the same file as this one.
    known_->stand_ins[referent.file] = position;
  }
  if (!source_->holder) {
    return false;
  }
  const auto reader = job_.archive->open_packed(source_index_, job_.max_key_rounds, job_,
                                                job_.workers, job_.budget);
  GUNRAR_TRY(reader);
  if (file) {
    ChecksumCheck check(**reader, job_);
    Result<bool> linked = job_.destination->duplicate(position, {*file, true, check});
    if (!linked.ok() || *linked) {
      known_->stand_ins[referent.file] = *file;
      return linked;
    }
  }
  // Without a checksum, nothing would show that the file on disk has been changed.
  if ((*reader)->digest_kind() == DigestKind::kNone) {
    return false;
  }
  ChecksumCheck check(**reader, job_);
  return job_.destination->duplicate(position, {*source_->holder, false, check});
}

Result<Step> References::replay_spool(size_t position) {
  GUNRAR_TRY(job_.interruption());
  const std::vector<SpooledRange>& ranges = source_->spooled.value();
  if (next_range_ == ranges.size()) {
    return Step::kDone;
  }
  const SpooledRange range = ranges[next_range_++];
  std::vector<uint8_t> bytes(range.size);
  GUNRAR_TRY(known_->spool.value().read(range.offset, bytes));
  GUNRAR_TRY(job_.destination->write(position, size_, bytes));
  size_ += range.size;
  return Step::kMore;
}

// A pass for a source in a solid run also serves the run's other sources that references
// are known to need, so that many copies cost one more pass and not one each.
Status References::start_pass(size_t position, const std::shared_ptr<void>& owner) {
  const Archive& archive = *job_.archive;
  if (!known_->spool) {
    known_->spool.emplace(
        Spool::Contents::kDecoded,
        std::min(Spool::kMaxMemoryBytes, setting_.decoders.budget().limit() / kSpoolDivisor));
  }
  auto pass = std::make_shared<ReferencePass>(job_, position, *known_->spool, setting_.decoders,
                                              setting_.may_exceed_limit);
  size_t first = source_index_;
  size_t end = source_index_ + 1;
  if (const Entry& entry = archive.entry(source_index_);
      entry.is_compressed() && (!source_->has_had_pass || entry.has(GUNRAR_ENTRY_SOLID))) {
    first = start_of_solid_run(archive, source_index_, 0);
    // No reference that has been planned can refer to a later entry than the last planned.
    const size_t limit = setting_.results[setting_.results.size() - 1].entry_index;
    while (end < limit && !starts_solid_run(archive.entry(end))) {
      ++end;
    }
  }
  const bool is_first_pass = known_->runs_with_pass.insert(first).second;
  Status refusal;
  for (size_t index = first; index < end; ++index) {
    const auto found = known_->sources.find(index);
    if (found == known_->sources.end() ||
        (index != source_index_ &&
         (!archive.entry(index).is_compressed() || !is_worth_spooling(index, is_first_pass)))) {
      continue;
    }
    // Once the limits refuse one, they would refuse all that come after it in the run.
    refusal = refusal.ok() ? add_to_pass(*pass, index, is_first_pass) : refusal;
    found->second.failure = refusal;
  }
  GUNRAR_TRY(source_->failure);
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(owner, pass);
  pass->start(both);
  pass_ = std::move(pass);
  return {};
}

bool References::is_worth_spooling(size_t index, bool is_first_pass) const {
  const Source& source = known_->sources.at(index);
  const Entry& entry = job_.archive->entry(index);
  if (source.uses_left == 0 || source.spooled || !source.failure.ok() || !entry.fault.ok()) {
    return false;
  }
  // A file on disk, or a verdict where no bytes are wanted, will probably serve the other uses. If
  // the run needs a second pass, that has proved wrong.
  const bool has_slot = index == source_index_ || setting_.results.find(index).has_value();
  if (!job_.destination->wants_bytes()) {
    return !has_slot && !source.size;
  }
  return is_costly(entry) && !(setting_.writes_files && has_slot && is_first_pass);
}

// Each reference has paid for its source. The members before it in the run are free once, if the
// job's own streams have paid for them: so a limit that covers the output always suffices, and the
// work is at most twice what was paid for.
Status References::add_to_pass(ReferencePass& pass, size_t index, bool is_first_pass) {
  const Archive& archive = *job_.archive;
  pass.plan.approach(index, archive.entry(index));
  GUNRAR_TRY(setting_.limits.check_dictionary(pass.plan.dictionary_size()));
  uint64_t bytes = 0;
  for (const size_t earlier : pass.plan.additions().first(pass.plan.additions().size() - 1)) {
    if (known_->decoded_by_pass.insert(earlier).second &&
        setting_.plan.compressed.contains(earlier)) {
      pass.exempt(earlier);
    } else {
      bytes = saturating_add(bytes, archive.entry(earlier).size);
    }
  }
  GUNRAR_TRY(setting_.limits.charge(bytes));
  const bool is_target = index == source_index_;
  if (is_target && is_paid_) {
    pass.exempt(index);
  }
  pass.add(
      {.entry_index = index,
       .is_target = is_target,
       .is_spooled = job_.destination->wants_bytes() && is_worth_spooling(index, is_first_pass)});
  return {};
}

Result<Step> References::end_pass() {
  if (!pass_->has_ended()) {
    return Step::kWait;
  }
  const std::shared_ptr<ReferencePass> pass = std::move(pass_);
  for (ReferencePass::Source& decoded : pass->finish_sources()) {
    Source& source = known_->sources.at(decoded.entry_index);
    source.has_had_pass = true;
    source.failure = decoded.outcome;
    source.is_prepaid = !decoded.is_target;
    size_ = decoded.is_target ? decoded.size : size_;
    if (decoded.outcome.ok()) {
      source.size = decoded.size;
    }
    if (decoded.outcome.ok() && decoded.is_spooled) {
      source.spooled = std::move(decoded.ranges);
    }
  }
  GUNRAR_TRY(source_->failure);
  GUNRAR_TRY(pass->target_failure());
  return Step::kDone;
}

}  // namespace gunrar
