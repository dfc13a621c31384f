// The last stage: brings a slab's bytes to the host where they are needed, and finishes its
// members.
#pragma once

#include <vector>

#include "cuda/workspace.hpp"

namespace gunrar::gpu {

class SlabDelivery {
 public:
  SlabDelivery(const Config& config, Workspace& space, ThreadPool& pool);

  // The slab is free afterwards, and every stream that ends in it has been reported to its job.
  void deliver(Slab& slab) noexcept;

 private:
  // A piece, or as much of it as one transfer holds. Pieces that the host need not see are empty.
  struct Fragment {
    uint32_t piece;
    ByteRange range;
    bool ends_piece;
  };
  // What one download buffer holds at a time.
  struct Transfer {
    ByteRange range;
    size_t first_fragment, end_fragment;
  };
  // How far a piece has got.
  enum class Progress : uint8_t { kWaiting, kDelivered, kHandedBack };

  void spread_failures(Slab& slab);
  void book_time(const Slab& slab) const;
  void plan_transfers(const Slab& slab);
  Status run_transfers(Slab& slab);
  Status start_transfer(const Slab& slab, size_t index);
  void consume(Slab& slab, const Transfer& transfer, const uint8_t* staged);
  void show(Piece& piece, ByteRange range, const uint8_t* bytes);
  void end_piece(Slab& slab, uint32_t index);
  void report_streams(const Slab& slab) const;

  const Config& config_;
  Workspace& space_;
  ThreadPool& pool_;
  std::vector<Fragment> fragments_;
  std::vector<Transfer> transfers_;
  std::vector<size_t> task_starts_;
  std::vector<Progress> progress_;
  // The failure of the stream that was open at the end of the previous slab.
  Status open_failure_;
};

}  // namespace gunrar::gpu
