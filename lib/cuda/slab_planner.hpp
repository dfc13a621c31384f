// Cuts a counted wave into slabs. Host only.
#pragma once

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

  void start_wave(const Wave& wave);
  [[nodiscard]] bool wave_done() const { return next_part_ == wave_->parts.size(); }

  // Gives the slab as much as fits, and at least one stretch.
  void cut(Slab& slab, const Limits& limits) noexcept;
  [[nodiscard]] const OpenEnd& open_end() const { return open_end_; }

  // Gives up on every stream in `slab`, or on its last.
  void fail_slab(Slab& slab, const Status& cause) noexcept;
  void fail_open_end(Slab& slab, const Status& cause) noexcept;

 private:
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

  OpenEnd open_end_;
};

}  // namespace gunrar::gpu
