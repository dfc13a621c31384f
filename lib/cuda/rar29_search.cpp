#include "cuda/rar29_search.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kPrefetchHeaders = 6;

}  // namespace

Rar29Search::Rar29Search(const Queue& queue, const SearchScratch& scratch)
    : queue_(queue),
      finished_(scratch.finished),
      view_{.lines = nullptr,
            .size = 0,
            .candidate_count = scratch.candidate_count.data(),
            .candidates = scratch.candidates.data(),
            .spans = scratch.spans.data(),
            .is_likely = scratch.is_likely.data(),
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
  for (const auto [first, count] : std::span(view_.spans, view_.span_count())) {
    for (size_t index = first; index < size_t{first} + count; ++index) {
      if (view_.is_likely[index]) {
        headers_.push_back(&view_.headers[index]);
      }
    }
  }
  return {};
}

std::span<rar29::BlockHeader* const> Rar29Search::take_headers(const WavePart& part) {
  size_t first = taken_count_;
  for (; taken_count_ < headers_.size(); ++taken_count_) {
    rar29::BlockHeader& header = *headers_[taken_count_];
    if (header.offset >= part.input_offset + part.input_size) {
      break;
    }
    // The GPU wrote them, so none is in this core's cache.
    if (taken_count_ + kPrefetchHeaders < headers_.size()) {
      prefetch_object(*headers_[taken_count_ + kPrefetchHeaders]);
    }
    if (header.offset < part.input_offset) {
      ++first;
    } else {
      header.offset -= part.input_offset;
      header.end_bit -= part.input_offset * 8;
    }
  }
  return std::span(headers_).subspan(first, taken_count_ - first);
}

}  // namespace gunrar::gpu
