// The last stage: brings a slab's bytes to the host where they are needed, and finishes its
// members.
#pragma once

#include <vector>

#include "cuda/workspace.hpp"

namespace gunrar::gpu {

class SlabDelivery {
 public:
  SlabDelivery(const Config& config, Workspace& space, WorkQueue& workers)
      : config_(config), space_(space), workers_(workers) {}

  // The slab is free afterwards, and the holds that it carried are released.
  void deliver(Slab& slab) noexcept;

 private:
  // A slab's part, or as much of it as one transfer holds. Parts that the host need not see are
  // empty.
  struct TransferPart {
    uint32_t part;
    ByteRange range;
    bool ends_part;
  };
  // What one download buffer holds at a time.
  struct Transfer {
    ByteRange range;
    size_t first_part, end_part;
  };

  void record_time(const Slab& slab) const;
  void plan_transfers(const Slab& slab);
  Status run_transfers(Slab& slab);
  Status start_transfer(const Slab& slab, size_t index);
  void consume(Slab& slab, const Transfer& transfer, const uint8_t* staged);
  void show(SlabPart& part, ByteRange range, const uint8_t* bytes);
  static void end_part(Slab& slab, uint32_t index);

  const Config& config_;
  Workspace& space_;
  WorkQueue& workers_;
  std::vector<TransferPart> transfer_parts_;
  std::vector<Transfer> transfers_;
  std::vector<size_t> task_starts_;
};

}  // namespace gunrar::gpu
