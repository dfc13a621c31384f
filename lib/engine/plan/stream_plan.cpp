#include "engine/plan/stream_plan.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"

namespace gunrar {

size_t start_of_solid_run(const Archive& archive, size_t index, size_t floor) {
  while (index > floor && !starts_solid_run(archive.entry(index))) {
    --index;
  }
  return index;
}

void StreamPlan::approach(size_t index, const Entry& entry) {
  entry_ = &entry;
  index_ = index;
  is_stored_ = !entry.is_compressed();
  stored_bytes_ = entry.size;
  if (is_stored_ || index < next_index_) {
    return;
  }
  if (entry.has(GUNRAR_ENTRY_SOLID) && index != next_index_) {
    const Archive& archive = *job_.archive;
    for (size_t earlier = start_of_solid_run(archive, index, next_index_); earlier < index;
         ++earlier) {
      visit(earlier, archive.entry(earlier));
    }
  }
  visit(index, entry);
  next_index_ = index + 1;
}

void StreamPlan::visit(size_t index, const Entry& entry) {
  if (!entry.is_compressed()) {
    return;
  }
  if (!entry.has(GUNRAR_ENTRY_SOLID) || !can_share_stream(entry.codec, run_.codec)) {
    run_ = {.codec = entry.codec};
    untaken_.clear();
  }
  run_.dictionary_size = std::max(run_.dictionary_size, entry.dictionary_size);
  if (entry.fault.ok()) {
    untaken_.push_back(index);
    run_.untaken_bytes = saturating_add(run_.untaken_bytes, entry.size);
    run_.most_output = saturating_add(run_.most_output, entry.room());
  }
}

std::span<const size_t> StreamPlan::additions() const {
  return is_stored_ ? std::span(&index_, 1) : std::span(untaken_);
}

void StreamPlan::take(Member::Place place) {
  GUNRAR_ASSERT(!place.is_wanted || additions().back() == index_);
  unpublished_bytes_ += added_bytes();
  member_count_ += additions().size();
  const bool is_set_apart =
      sets_apart_ && !is_stored_ && (entry_->starts_with_ppmd || !has_parallel_path(entry_->codec));
  if (is_stored_ || is_set_apart) {
    cpu_only.start_stream(is_stored_ ? Codec::kStored : entry_->codec);
    cpu_only.add_member(job_, index_, *entry_, place);
    cpu_only.seal_stream();
    if (is_set_apart) {
      method_set_apart_ = entry_->starts_with_ppmd ? "PPMd" : traits_of(entry_->codec).name;
    }
    return;
  }
  if (!std::exchange(run_.has_stream, true)) {
    compressed.start_stream(run_.codec);
  }
  for (const size_t index : untaken_) {
    if (index == index_) {
      compressed.add_member(job_, index, *entry_, place);
    } else {
      compressed.add_member(job_, index, job_.archive->entry(index), {place.slot, false});
    }
  }
  untaken_.clear();
  run_.untaken_bytes = 0;
}

void StreamPlan::publish(bool is_complete, bool keeps_sizes) {
  job_.counters->bytes_total += std::exchange(unpublished_bytes_, 0);
  compressed.publish(is_complete, keeps_sizes);
  cpu_only.publish(is_complete);
}

void StreamPlan::interrupt(const Status& cause) noexcept {
  compressed.interrupt(cause);
  cpu_only.interrupt(cause);
}

}  // namespace gunrar
