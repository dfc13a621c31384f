#include "engine/plan/planner.hpp"

#include <algorithm>

namespace gunrar {

// On the GPU, a stream that is published before it is sealed reserves its whole dictionary, and
// cannot take a later member with a larger one. Members of unknown size are charged as they are
// decoded, so a limit would fall on other members than it does once the whole plan is charged.
bool Planner::may_plan_in_batches(const gpu::Config& gpu) const {
  const EntrySummary all = setting_.job.archive->summary();
  return !all.has_any(GUNRAR_ENTRY_SIZE_UNKNOWN) &&
         (!all.has_any(GUNRAR_ENTRY_SOLID) || all.least_dictionary == all.largest_dictionary) &&
         std::max(all.largest_dictionary, largest_of_any_codec(&CodecTraits::min_dictionary)) <=
             gpu.dictionary_bytes;
}

void Planner::close() {
  setting_.plan.publish(true);
  setting_.results.close();
}

Step Planner::plan_batch(Selection& selection, size_t most_entries, bool is_drained) {
  may_streams_grow_ = most_entries != kOneBatch;
  Archive& archive = *setting_.job.archive;
  is_sequential_ = archive.is_sequential();
  takes_paths_ = setting_.job.destination->takes_paths();
  // In this order, an archive with nothing unread has its final count.
  const Archive::Unread unread = archive.unread();
  const size_t count = archive.entry_count();
  const bool is_whole = unread == Archive::Unread::kNothing;
  // The last entry may go on in a volume that has not been opened.
  const bool ends_split =
      !is_whole && count != 0 && archive.entry(count - 1).has(GUNRAR_ENTRY_SPLIT_AFTER);
  const size_t settled_count = count - (ends_split ? 1 : 0);

  for (size_t planned = 0; planned < most_entries; ++planned) {
    std::optional<size_t> next = selection.next_candidate();
    if (!next && is_verified_at_end(archive)) {
      next = SIZE_MAX;  // no member, but the reading has to go on
    }
    if (!next || (is_whole && *next >= count)) {
      close();
      return Step::kDone;
    }
    if (*next < settled_count) {
      if (const std::optional<Selected> selected = selection.decide()) {
        add_slot(*selected);
      }
      continue;
    }
    if (planned != 0) {
      break;
    }
    if (unread == Archive::Unread::kHeaders) {
      failed_read_ = archive.read_more();
      break;
    }
    // What comes next asks for a volume: the reading of a split member, or of further headers.
    if (take_solid_run_before(settled_count)) {
      break;
    }
    if (!is_drained) {
      return Step::kWait;
    }
    if (*next < count) {
      if (const std::optional<Selected> selected = selection.decide()) {
        add_slot(*selected);
      }
    } else if (!take_solid_run_before(count)) {
      failed_read_ = archive.read_more();
    }
    break;
  }
  if (!failed_read_.ok()) {
    close();
    return Step::kDone;
  }
  // No member is solid, so the last stream is whole, and may keep its true sizes.
  if (is_whole && !archive.summary().has_any(GUNRAR_ENTRY_SOLID)) {
    setting_.plan.compressed.seal_stream();
  }
  setting_.plan.publish(false);
  return Step::kMore;
}

// A later volume may hold a wanted member that depends on the unwanted ones so far. Their volumes
// may be gone by then, so they are decoded now. Returns whether there were any.
bool Planner::take_solid_run_before(size_t end) {
  const Archive& archive = *setting_.job.archive;
  StreamPlan& plan = setting_.plan;
  if ((archive.info().flags & GUNRAR_ARCHIVE_SOLID) == 0) {
    return false;
  }
  const size_t floor = std::max<size_t>(plan.next_index(), 1) - 1;
  while (end > floor && !archive.entry(end - 1).is_compressed()) {
    --end;
  }
  if (end <= floor) {
    return false;
  }
  const Entry& last = archive.entry(end - 1);
  plan.approach(end - 1, last);
  if (plan.additions().empty() || !check_stream(last).ok()) {
    return false;
  }
  if (setting_.job.interrupt_if_failed(setting_.limits.charge(plan.added_bytes()))) {
    plan.take({.slot = setting_.results.size(), .is_wanted = false});
  }
  return true;
}

// Slot::is_ready stays false exactly if a stream, the Fetcher or References is to make its bytes.
void Planner::add_slot(const Selected& selected) {
  const Archive& archive = *setting_.job.archive;
  const Entry& entry = archive.entry_in_loop(selected.index, Archive::Fields::kForPlanning);
  Slot& slot = setting_.results.add(selected.index);
  slot.has_data = entry.has_data;
  slot.is_fetched = selected.is_fetched;
  slot.outcome = guarded([&] { return admit(slot, entry, selected.path); });
  if (slot.outcome.code() == GUNRAR_BUFFER_TOO_SMALL) {
    slot.size = entry.size;
  }
  if (slot.outcome.ok() && (entry.is_reference() || slot.is_fetched)) {
    slot.is_made_in_turn = true;
  } else if (slot.outcome.ok() && entry.has_data) {
    if (is_sequential_ && entry.is_compressed()) {
      setting_.on_arriving(selected.index);
    }
    setting_.plan.take({.slot = setting_.results.size() - 1, .is_wanted = true});
    // A stream's sizes decide whether it fits the memory limit. They must not depend on how many of
    // the following headers happen to have arrived, so they are fixed here.
    if (is_sequential_) {
      const bool is_solid = (archive.info().flags & GUNRAR_ARCHIVE_SOLID) != 0;
      setting_.plan.publish(false, !is_solid && forced_gpu_ == nullptr);
    }
  } else {
    // The reporter runs only in the job's own steps, which never overlap with planning.
    slot.is_ready.store(true, std::memory_order_relaxed);
  }
}

Status Planner::admit(Slot& slot, const Entry& entry, const char* renamed) {
  Limits& limits = setting_.limits;
  GUNRAR_TRY(limits.check_member_count(setting_.results.size()));
  GUNRAR_TRY(entry.fault);
  std::optional<Referent> referent;
  uint64_t bytes = 0;
  Status allowed;
  if (entry.is_reference()) {
    referent = setting_.job.archive->find_referent(slot.entry_index);
    bytes = referent ? setting_.job.archive->entry(referent->source).size : 0;
  } else if (slot.is_fetched) {
    bytes = entry.size;
  } else if (entry.has_data) {
    setting_.plan.approach(slot.entry_index, entry);
    bytes = setting_.plan.added_bytes();
    allowed = check_stream(entry);
  }
  allowed.update(limits.check(bytes));

  // The name lies in a cache line of its own. An empty one from on_select would mean the
  // destination itself, and "." is refused in the same way.
  const std::string_view path = !takes_paths_        ? ""
                                : renamed == nullptr ? std::string_view(entry.name)
                                : *renamed == '\0'   ? "."
                                                     : renamed;
  // A member that the destination leaves out costs nothing, and so passes no limit.
  Status admitted = setting_.job.destination->admit(setting_.results.size() - 1, entry, path);
  slot.admitted = admitted.ok();
  slot.offered = allowed.ok() || admitted.code() == GUNRAR_SKIPPED;
  if (!slot.offered) {
    return allowed;
  }
  // The destination's refusal comes first, so that a reference that points outside is called
  // unsafe.
  GUNRAR_TRY(admitted);
  if (entry.is_reference() && !referent) {
    return refers_to_nothing();
  }
  GUNRAR_TRY(limits.charge(bytes));
  if (referent) {
    setting_.references.expect(referent->source);
  }
  return {};
}

// For the entry that the plan has just approached.
Status Planner::check_stream(const Entry& entry) const {
  const StreamPlan& plan = setting_.plan;
  if (forced_gpu_ != nullptr && entry.is_compressed()) {
    if (!has_parallel_path(entry.codec)) {
      return gpu::no_path_for(traits_of(entry.codec).name);
    }
    GUNRAR_TRY(setting_.limits.check_dictionary(plan.dictionary_size()));
    // A stream that may yet grow needs its whole dictionary.
    return forced_gpu_->check_dictionary(
        std::min(plan.dictionary_size(), may_streams_grow_ ? UINT64_MAX : plan.most_output()));
  }
  return setting_.limits.check_dictionary(plan.dictionary_size());
}

}  // namespace gunrar
