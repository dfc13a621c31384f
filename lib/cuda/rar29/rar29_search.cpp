#include "cuda/rar29/rar29_search.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kPrefetchSpans = 32;
constexpr size_t kPrefetchHeaders = 12;

}  // namespace

Rar29Search::Rar29Search(const Queue& queue, const SearchScratch& scratch)
    : queue_(queue),
      finished_(scratch.finished),
      view_{.lines = nullptr,
            .size = 0,
            .candidate_count = scratch.candidate_count.data(),
            .candidates = scratch.candidates.data(),
            .spans = scratch.spans.data(),
            .verdicts = scratch.verdicts.data(),
            .headers = scratch.headers.data()} {
  headers_.reserve(kMaxWaveCandidates);
}

// The search knows nothing of parts. What it finds in those of other codecs is passed over, and a
// header that reaches past the end of its part is refused by the splitter.
Status Rar29Search::start(const Wave& wave) {
  view_.lines = reinterpret_cast<const uint4*>(wave.device_input.data());
  view_.size = wave.planned_bytes;
  GUNRAR_TRY(check(search_headers(view_, queue_.get())));
  return record(finished_, queue_);
}

Status Rar29Search::wait() {
  GUNRAR_TRY(synchronize(finished_));
  headers_.clear();
  taken_count_ = 0;
  const std::span spans(view_.spans, view_.span_count());
  for (size_t span = 0; span < spans.size(); ++span) {
    if (span + kPrefetchSpans < spans.size()) {
      __builtin_prefetch(view_.verdicts + spans[span + kPrefetchSpans].first_candidate);
    }
    const auto [first, count] = spans[span];
    for (size_t index = first; index < size_t{first} + count; ++index) {
      if (const SearchView::Verdict verdict = view_.verdicts[index]; verdict.is_likely) {
        headers_.push_back({verdict.offset, verdict.offset * 8 + verdict.bit_count,
                            verdict.is_relative, &view_.headers[index]});
      }
    }
  }
  return {};
}

FoundHeaders Rar29Search::take_headers(const WavePart& part) {
  size_t first = taken_count_;
  for (; taken_count_ < headers_.size(); ++taken_count_) {
    FoundHeader& header = headers_[taken_count_];
    if (header.offset >= part.input_offset + part.input_size) {
      break;
    }
    if (header.offset < part.input_offset) {
      ++first;
      continue;
    }
    header.offset -= part.input_offset;
    header.end_bit -= part.input_offset * 8;
    // The splitter will apply a relative one, most likely to the lengths of the one before.
    if (const size_t coming = taken_count_ + kPrefetchHeaders;
        coming + 1 < headers_.size() &&
        (headers_[coming].is_relative || headers_[coming + 1].is_relative)) {
      prefetch_object(*headers_[coming].whole);
    }
  }
  const bool is_crowded =
      part.input_size != 0 &&
      view_.spans[part.input_offset / kSearchSpanBytes].candidate_count == kMaxSpanCandidates;
  return {std::span(headers_).subspan(first, taken_count_ - first), is_crowded};
}

}  // namespace gunrar::gpu
