#include "cuda/rar29/search.hpp"

#include <utility>

#include "base/prefetch.hpp"
#include "codec/rar29/block_finder.hpp"

namespace gunrar::gpu {

void Rar29Search::lay_out(Arena& arena) {
  arena.on_device(candidate_count_, 1);
  arena.on_device(candidates_, kMaxWaveCandidates);
  arena.pinned(spans_, divide_up(kWaveBytes, kSearchSpanBytes));
  arena.pinned(verdicts_, kMaxWaveCandidates);
  arena.pinned(whole_headers_, kMaxWaveCandidates);
  arena.pinned(kept_, kMaxWaveParts);
  arena.pinned(table_sources_, kMaxWaveBlocks);
}

Status Rar29Search::start(const Wave& wave, const Queue& queue) {
  const SearchView view{.lines = reinterpret_cast<const uint4*>(wave.device_input.data()),
                        .size = wave.planned_bytes,
                        .candidate_count = candidate_count_.data(),
                        .candidates = candidates_.data(),
                        .spans = spans_.data(),
                        .verdicts = verdicts_.data(),
                        .headers = whole_headers_.data()};
  span_count_ = view.span_count();
  kept_count_ = table_set_count_ = collected_count_ = 0;
  has_listed_headers_ = false;
  has_guessed_only_ends = true;
  GUNRAR_TRY(finished_ ? Status() : create(finished_, EventUse::kOrdering));
  GUNRAR_TRY(check(search_headers(view, queue.get())));
  return record(finished_, queue);
}

Status Rar29Search::wait() const {
  return synchronize(finished_);
}

std::span<Rar29Search::Header> Rar29Search::headers() {
  if (std::exchange(has_listed_headers_, true)) {
    return headers_;
  }
  headers_.clear();
  for (uint32_t span = 0; span < span_count_; ++span) {
    // The GPU has written these, in the order in which its warps finished.
    if (constexpr uint32_t kPrefetchSpans = 16; span + kPrefetchSpans < span_count_) {
      prefetch_line(verdicts_.data() + spans_[span + kPrefetchSpans].first_candidate);
    }
    const auto [first, count] = spans_[span];
    for (size_t index = first; index < size_t{first} + count; ++index) {
      if (const SearchView::Verdict verdict = verdicts_[index]; verdict.is_likely) {
        headers_.push_back({verdict.offset * 8, verdict.offset * 8 + verdict.bit_count,
                            verdict.is_relative, &whole_headers_[index]});
      }
    }
  }
  return headers_;
}

// The search has judged a header that gives its lengths outright, as most of RAR's do, and the host
// never reads it. A relative one is applied once, unless a later pass has other lengths before it.
const rar29::Lengths* Rar29Search::lengths_after(Header& header, const rar29::Lengths& before,
                                                 bool is_constant) {
  if (!header.is_relative) {
    return &header.whole->changes;
  }
  if (header.before != &before) {
    rar29::Lengths applied;
    header.before = is_constant ? &before : nullptr;
    header.after = rar29::apply_if_likely(*header.whole, before, applied) ? keep(applied) : nullptr;
  }
  return header.after;
}

const rar29::Lengths* Rar29Search::keep(const rar29::Lengths& lengths) {
  if (constexpr uint32_t kPrefetchSets = 3; kept_count_ + kPrefetchSets < kept_.size()) {
    prefetch_for_writing(&kept_[kept_count_ + kPrefetchSets], sizeof lengths);
  }
  return kept_count_ < kept_.size() ? &(kept_[kept_count_++] = lengths) : nullptr;
}

uint32_t Rar29Search::add_table_set(const rar29::Lengths& lengths) {
  GUNRAR_ASSERT(table_set_count_ < table_sources_.size());
  if (constexpr uint32_t kPrefetchSets = 32; table_set_count_ + kPrefetchSets < kMaxWaveBlocks) {
    prefetch_for_writing(&table_sources_[table_set_count_ + kPrefetchSets], 1);
  }
  table_sources_[table_set_count_] = &lengths;
  return table_set_count_++;
}

Status Rar29Search::collect_table_sets(const WaveCounts& counts) {
  const uint32_t first = std::exchange(collected_count_, table_set_count_);
  return check(collect_lengths(table_sources_.data() + first, table_set_count_ - first,
                               counts.table_sets.address_of(first), counts.queue.get()));
}

}  // namespace gunrar::gpu
