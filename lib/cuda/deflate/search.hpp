// Deflate's scratch for one wave: the headers that the GPU finds in it.
#pragma once

#include <vector>

#include "cuda/deflate/deflate_kernels.hpp"
#include "cuda/runtime/arena.hpp"
#include "cuda/wave.hpp"

namespace gunrar::gpu {

class DeflateSearch {
 public:
  void lay_out(Arena& arena) {
    arena.on_device(header_count_, 1);
    arena.pinned(spans_, divide_up(kWaveBytes, kDeflateSpanBytes));
    arena.pinned(by_span_, kMaxDeflateHeaders);
  }

  Status start(const Wave& wave, const Queue& queue) {
    const DeflateSearchView view{
        .words = reinterpret_cast<const uint32_t*>(wave.device_input.data()),
        .size = wave.planned_bytes,
        .header_count = header_count_.data(),
        .spans = spans_.data(),
        .headers = by_span_.data()};
    span_count_ = view.span_count();
    GUNRAR_TRY(finished_ ? Status() : create(finished_, EventUse::kOrdering));
    GUNRAR_TRY(check(search_deflate_headers(view, queue.get())));
    return record(finished_, queue);
  }

  Status wait() {
    GUNRAR_TRY(synchronize(finished_));
    in_order_.clear();
    for (const auto [first, count] : spans_.first(span_count_)) {
      const std::span found = by_span_.subspan(first, count);
      in_order_.insert(in_order_.end(), found.begin(), found.end());
    }
    return {};
  }

  // In the order of their bits. The search knows nothing of parts.
  [[nodiscard]] std::span<const DeflateSearchView::Header> headers() const { return in_order_; }

 private:
  DeviceSpan<uint32_t> header_count_;
  std::span<DeflateSearchView::Span> spans_;
  std::span<DeflateSearchView::Header> by_span_;
  uint32_t span_count_ = 0;
  Event finished_;
  std::vector<DeflateSearchView::Header> in_order_;
};

}  // namespace gunrar::gpu
