// The last stage: brings a slab's bytes to the host where they are needed, and finishes its
// members.
#pragma once

#include "cuda/deliver/slab_downloader.hpp"

namespace gunrar::gpu {

class SlabDelivery {
 public:
  SlabDelivery(const Config& config, Workspace& space, WorkQueue& workers)
      : config_(config), space_(space), workers_(workers), downloader_(space) {}

  // The slab is free afterwards, and the holds that it carried are released.
  void deliver(Slab& slab) noexcept;

 private:
  void fault_in_placements(const Slab& slab);
  void record_time(Slab& slab) const;
  void consume(Slab& slab, const Transfer& transfer, const uint8_t* staged);
  void show(SlabPart& part, ByteRange range, const uint8_t* bytes);
  static void end_part(Slab& slab, uint32_t index);

  const Config& config_;
  Workspace& space_;
  WorkQueue& workers_;
  SlabDownloader downloader_;
};

}  // namespace gunrar::gpu
