// Brings the bytes that the host needs to see of each slab through a ring of pinned buffers.
#pragma once

#include <vector>

#include "cuda/runtime/workspace.hpp"
#include "scheduling/channel.hpp"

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

// Buffers that the current slab has no use for go to the one that waits behind it. Otherwise the
// link would be idle at the end of every slab, and the workers at the start of the next.
class SlabDownloader {
 public:
  SlabDownloader(Workspace& space, Channel<Slab>& waiting_slabs)
      : space_(space), waiting_slabs_(waiting_slabs) {}

  // To be called for every slab that was launched, as it is received. Each transfer of the slab
  // before has been awaited by then, or the workspace has been quiesced.
  Status begin(const Slab& slab);
  [[nodiscard]] std::span<const Transfer> transfers() const { return current_.transfers; }
  [[nodiscard]] std::span<const TransferPart> parts() const { return current_.parts; }
  // Returns the bytes of one transfer after another. They are valid until the next call.
  Result<const uint8_t*> await(size_t index);

 private:
  struct Download {
    void plan(const Slab& from, size_t number, int32_t buffer_bytes);
    [[nodiscard]] size_t end_number() const { return first_number + transfers.size(); }

    const Slab* slab = nullptr;
    std::vector<TransferPart> parts;
    std::vector<Transfer> transfers;
    // Transfers are numbered across slabs, and take the buffers in that order.
    size_t first_number = 0;
    size_t started_count = 0;
  };

  Status fill_buffers(size_t first_number);
  Status start_transfers(Download& download, size_t end_number);

  Workspace& space_;
  Channel<Slab>& waiting_slabs_;
  Download current_, next_;
};

}  // namespace gunrar::gpu
