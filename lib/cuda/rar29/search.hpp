// RAR 2.9's scratch for one wave: the headers that the GPU finds in it, and its blocks' code
// lengths.
#pragma once

#include <vector>

#include "cuda/rar29/rar29_kernels.hpp"
#include "cuda/runtime/arena.hpp"
#include "cuda/wave.hpp"

namespace gunrar::gpu {

// The GPU fetches code lengths from pinned memory: from a header that it has found, or from a copy
// that keep() has made. The host would take longer to gather them than to do the rest of a pass.
class Rar29Search {
 public:
  // A likely header. Bits count from the start of the wave.
  struct Header {
    uint32_t first_bit, end_bit;
    bool is_relative;
    const rar29::BlockHeader* whole;
    // The latest call of lengths_after(): its argument and its result.
    const rar29::Lengths* before = nullptr;
    const rar29::Lengths* after = nullptr;
  };

  void lay_out(Arena& arena);
  // The wave's upload must be on `queue` already.
  Status start(const Wave& wave, const Queue& queue);
  Status wait() const;

  // In the order of their bits. The search knows nothing of parts, so one may straddle two.
  [[nodiscard]] std::span<Header> headers();
  // Whether there were too many candidates around that bit to keep them all.
  [[nodiscard]] bool is_crowded_at(uint32_t bit) const {
    return spans_[bit / 8 / kSearchSpanBytes].candidate_count == kMaxSpanCandidates;
  }
  // The lengths that `header` gives, in pinned memory. Null if they are not such as RAR writes, or
  // there is no room for them. `is_constant` says that `before` will not change during this wave.
  const rar29::Lengths* lengths_after(Header& header, const rar29::Lengths& before,
                                      bool is_constant);

  // A copy in pinned memory, or null if there is no room.
  const rar29::Lengths* keep(const rar29::Lengths& lengths);
  [[nodiscard]] bool has_room_for_table_set() const {
    return table_set_count_ < table_sources_.size();
  }
  // Returns the number of a new table set. `lengths` lie in pinned memory.
  uint32_t add_table_set(const rar29::Lengths& lengths);
  [[nodiscard]] const rar29::Lengths& lengths_of(uint32_t table_set) const {
    return *table_sources_[table_set];
  }
  // Queues the copying of the table sets that are new since the last call.
  Status collect_table_sets(const WaveCounts& counts);

  // Whether the wave's passes have guessed nothing but where blocks end, and have left nothing for
  // a later pass to decide.
  bool has_guessed_only_ends = true;

 private:
  // SearchView explains these.
  DeviceSpan<uint32_t> candidate_count_, candidates_;
  std::span<SearchView::Span> spans_;
  std::span<SearchView::Verdict> verdicts_;
  std::span<rar29::BlockHeader> whole_headers_;
  uint32_t span_count_ = 0;
  Event finished_;
  std::vector<Header> headers_;
  bool has_listed_headers_ = false;

  std::span<rar29::Lengths> kept_;
  std::span<const rar29::Lengths*> table_sources_;
  uint32_t kept_count_ = 0, table_set_count_ = 0, collected_count_ = 0;
};

}  // namespace gunrar::gpu
