// Brings the bytes that the host needs to see of each slab through a ring of pinned buffers.
#pragma once

#include <vector>

#include "cuda/runtime/workspace.hpp"

namespace gunrar::gpu {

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

class SlabDownloader {
 public:
  explicit SlabDownloader(Workspace& space) : space_(space) {}

  // Plans the slab's transfers, and starts the first. Each transfer of the slab before has been
  // awaited by then, or the workspace has been quiesced.
  Status begin(const Slab& slab);
  [[nodiscard]] std::span<const Transfer> transfers() const { return transfers_; }
  [[nodiscard]] std::span<const TransferPart> parts() const { return parts_; }
  // Returns the bytes of one transfer after another. They are valid until the next call.
  Result<const uint8_t*> await(size_t index);

 private:
  void add(uint32_t index, ByteRange range);
  Status start_transfers(size_t first_unused);

  Workspace& space_;
  const Slab* slab_ = nullptr;
  std::vector<TransferPart> parts_;
  std::vector<Transfer> transfers_;  // number i takes buffer i % kDownloadBuffers
  size_t started_count_ = 0;
};

}  // namespace gunrar::gpu
