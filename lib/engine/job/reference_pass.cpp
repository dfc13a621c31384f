#include "engine/job/reference_pass.hpp"

namespace gunrar {

ReferencePass::ReferencePass(JobLink& job, size_t target_slot, Spool& spool,
                             cpu::DecoderPool& decoders, bool may_exceed_limit)
    : job_(job),
      target_slot_(target_slot),
      spool_(spool),
      compressed_lanes_(*this, plan.compressed, decoders, may_exceed_limit),
      stored_lanes_(*this, plan.stored, decoders) {
  archive = job.archive;
  destination = this;
  workers = job.workers;
  budget = job.budget;
  counters = job.counters;
  max_key_rounds = job.max_key_rounds;
  priority = job.priority;
}

void ReferencePass::add(Source source) {
  is_stored_ = !archive->entry(source.entry_index).is_compressed();
  sources_.push_back(std::move(source));
  plan.take({.slot = sources_.size() - 1, .is_wanted = true});
}

void ReferencePass::start(const std::shared_ptr<void>& owner) {
  plan.publish(true);
  lanes().add_lanes(owner);
}

std::vector<ReferencePass::Source>& ReferencePass::finish_sources() {
  if (const Status cause = interruption(); !cause.ok()) {
    plan.interrupt(cause);
  }
  return sources_;
}

Status ReferencePass::charge_unannounced(const Member& member, uint64_t bytes) {
  return exempt_.contains(member.entry_index()) ? Status() : job_.charge_unannounced(member, bytes);
}

void ReferencePass::member_finished(Member& member, Status outcome) noexcept {
  if (member.wanted()) {
    sources_[member.slot()].size = member.delivered_bytes();
    sources_[member.slot()].outcome = std::move(outcome);
  }
}

uint64_t ReferencePass::room_for(size_t slot) {
  return sources_[slot].is_target ? job_.destination->room_for(target_slot_) : kEndlessRoom;
}

// It never fails, so every source is decoded to its end. The verdict on it then holds for all its
// copies, and a damaged one is not decoded again for each.
Status ReferencePass::write(size_t slot, uint64_t offset, Bytes bytes) {
  Source& source = sources_[slot];
  if (source.is_target && target_failure_.ok()) {
    target_failure_ = guarded([&] { return job_.destination->write(target_slot_, offset, bytes); });
  }
  if (source.is_spooled) {
    const std::lock_guard lock(spool_mutex_);
    source.is_spooled = guarded([&] {
                          source.ranges.push_back({spool_.size(), bytes.size()});
                          return spool_.append(bytes);
                        }).ok();
  }
  return {};
}

}  // namespace gunrar
