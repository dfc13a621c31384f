#include "engine/stream_plan.hpp"

#include <algorithm>

namespace gunrar {

bool continues_from(Codec previous, const Entry& entry) {
  const auto family = [](Codec codec) { return codec == Codec::kRar70 ? Codec::kRar50 : codec; };
  return entry.has(GUNRAR_ENTRY_SOLID) && family(previous) == family(entry.codec);
}

void StreamPlan::reserve(size_t members) {
  compressed_.reserve(members);
  streams_.reserve(members);
}

void StreamPlan::visit(const Entry& entry) {
  if (!is_compressed(entry)) {
    return;
  }
  if (!continues_from(run_codec_, entry)) {
    run_taken_ = false;
    passed_.clear();
    passed_bytes_ = 0;
    run_dictionary_ = 0;
  }
  run_codec_ = entry.codec;
  run_dictionary_ = std::max(run_dictionary_, entry.dictionary_size);
}

Status StreamPlan::charge(const Entry& entry, Limits& limits) const {
  if (!is_compressed(entry)) {
    return limits.charge(entry.size);
  }
  GUNRAR_TRY(limits.check_dictionary(run_dictionary_));
  return limits.charge(saturating_add(entry.size, passed_bytes_));
}

void StreamPlan::take(size_t index, const Entry& entry, size_t slot) {
  announced_bytes_ = saturating_add(announced_bytes_, entry.size);
  if (!is_compressed(entry)) {
    stored_.emplace_back(job_, index, entry, slot);
    return;
  }
  if (!run_taken_) {
    stream_starts_.push_back(compressed_.size());
    streams_.push_back({.codec = entry.codec});
    run_taken_ = true;
  }
  Stream& stream = streams_.back();
  for (const size_t passed : passed_) {
    stream.count(
        compressed_.emplace_back(job_, passed, job_.archive->entry(passed), Member::kNoSlot));
  }
  announced_bytes_ = saturating_add(announced_bytes_, passed_bytes_);
  passed_.clear();
  passed_bytes_ = 0;
  stream.count(compressed_.emplace_back(job_, index, entry, slot));
}

void StreamPlan::pass(size_t index, const Entry& entry) {
  if (is_compressed(entry) && entry.fault.ok()) {
    passed_.push_back(index);
    passed_bytes_ = saturating_add(passed_bytes_, entry.size);
  }
}

std::pmr::vector<Stream> StreamPlan::take_streams() {
  for (size_t i = 0; i < stream_starts_.size(); ++i) {
    const size_t end = i + 1 < stream_starts_.size() ? stream_starts_[i + 1] : compressed_.size();
    streams_[i].members = {&compressed_[stream_starts_[i]], end - stream_starts_[i]};
  }
  for (Member& member : stored_) {
    streams_.push_back(Stream::of(member));
  }
  return std::move(streams_);
}

void StreamPlan::clear() {
  compressed_ = std::pmr::vector<Member>(large_blocks());
  stored_ = std::pmr::vector<Member>(large_blocks());
  stream_starts_ = std::vector<size_t>();
  passed_ = std::vector<size_t>();
}

}  // namespace gunrar
