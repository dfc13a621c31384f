// Cuts a counted wave into slabs, and works out which of a slab's bytes are final. Host only.
#pragma once

#include <vector>

#include "codec/rar5/filter_queue.hpp"
#include "cuda/workspace.hpp"

namespace gunrar::gpu {

class SlabPlanner {
 public:
  struct Limits {
    uint64_t bytes;
    uint64_t tokens;
  };
  // The slab's last stream, if it goes on in the next slab.
  struct OpenEnd {
    bool exists = false;
    bool starts_here = false;
    uint32_t first_byte = 0;
    uint64_t reach = 0;
  };
  struct Release {
    uint32_t filter_tasks = 0;
    uint32_t held_before = 0;  // bytes that the previous slab held back
    uint32_t held_after = 0;   // bytes at this slab's end that wait for the rest of a filter
  };

  SlabPlanner();

  void start_wave(const Wave& wave);
  [[nodiscard]] bool wave_done() const { return next_part_ == wave_->parts.size(); }

  // Fills slab.pieces and slab.plans with as much as fits, and at least one stretch.
  SlabView cut(Slab& slab, const Limits& limits) noexcept;
  [[nodiscard]] uint32_t filter_count() const { return filter_count_; }
  [[nodiscard]] const OpenEnd& open_end() const { return open_end_; }

  // Given slab.declared_filters, fills slab.filter_tasks, slab.ranges and each piece's range.
  Release release(Slab& slab, const SlabView& view);

  // Gives up on every stream in `slab`, or on its last.
  void fail_slab(Slab& slab, const Status& cause) noexcept;
  void fail_open_end(Slab& slab, const Status& cause) noexcept;

 private:
  // What release() needs to know of a piece.
  struct Extent {
    uint32_t begin;
    uint32_t end_filter;
    uint64_t member_offset;  // of `begin`
  };

  void enter(const Part& part);
  void set_blocks(SlabView& view, const Part& first, const Part& last) const;

  const Wave* wave_ = nullptr;
  const Totals* totals_ = nullptr;
  size_t next_part_ = 0;
  uint32_t next_stretch_ = 0;
  bool inside_part_ = false;

  // The stream and member at the cursor.
  Status stream_failure_;
  uint64_t stream_bytes_ = 0;
  uint64_t member_bytes_ = 0;

  std::vector<Extent> extents_;
  uint32_t filter_count_ = 0;
  OpenEnd open_end_;
  rar5::FilterQueue filters_;
  std::vector<rar5::Filter> ready_filters_;
  uint32_t held_bytes_ = 0;
};

}  // namespace gunrar::gpu
