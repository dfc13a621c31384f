// All the memory of the GPU backend, sized once from the budgets and reused by every job.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "base/channel.hpp"
#include "cuda/backend.hpp"
#include "cuda/kernels/stages.hpp"
#include "cuda/runtime.hpp"

namespace gunrar::gpu {

// A wave must hold the largest block, and gains nothing from holding more.
inline constexpr size_t kWaveBytes = rar5::kMaxBlockBytes + kKiB;
inline constexpr uint32_t kMaxWaveParts = 8 * 1024;
inline constexpr uint32_t kMaxWaveBlocks = 16 * 1024;
inline constexpr uint32_t kMaxWaveStretches = 256 * 1024;
inline constexpr uint32_t kMaxSlabFilters = 16 * 1024;

template <class T>
Status copy_by_kernel(T* to, const T* from, size_t count, const Queue& queue) {
  return check(copy_run(to, from, count * sizeof(T), queue.get()));
}

// An array in pinned memory with a twin on the device.
template <class T>
struct Mirrored {
  T* host = nullptr;
  T* device = nullptr;

  Status upload(size_t count, const Queue& queue) const {
    return copy_by_kernel(device, host, count, queue);
  }
  Status download(size_t count, const Queue& queue) const {
    return copy_by_kernel(host, device, count, queue);
  }
};

// Pinning is slow, so the large buffers are pinned on first need, and small while that will do.
class StagingBuffer {
 public:
  Status reserve(size_t size, size_t max_size);
  [[nodiscard]] uint8_t* data() const { return static_cast<uint8_t*>(memory_.get()); }

 private:
  PinnedAllocation memory_;
  size_t capacity_ = 0;
};

// A member's share of a wave or of a slab.
struct Share {
  Member* member = nullptr;
  Stream* stream = nullptr;
  // These repeat what the member knows. With thousands of small ones in a wave, a cache miss for
  // each would leave the GPU waiting for the host.
  JobLink* job = nullptr;
  bool wanted = false;
  Placement placement{};  // of the member's first byte, or of a piece's once it is released
  // Why the GPU gives up on the stream. The share that ends the stream hands it back.
  Status failure{};
  bool starts_stream = false;
  bool ends_member = false;
  bool ends_stream = false;
};

struct Part : Share {
  uint64_t room = 0;
  uint64_t dictionary_size = 0;
  uint32_t first_block = 0, end_block = 0;
  uint32_t first_stretch = 0, end_stretch = 0;
};

// What counting a wave finds out, and emitting it needs.
struct Tally {
  TableSet* table_sets = nullptr;
  StretchRecord* stretches = nullptr;
  KeptSequence* kept = nullptr;
  Effect* effects = nullptr;
  Mirrored<Totals> totals;
  // One wave is too little to fill the GPU, so each is counted beside the others.
  Queue queue;
  Event started, finished;
  Tally* next = nullptr;
};

// The state of the open stream after the latest wave. All zeros is a valid state with no tables.
struct Carry {
  TableSet tables;
  Effect effect;  // only `recent` is ever set
};

struct Wave {
  [[nodiscard]] WaveView view() const;

  StagingBuffer host_input;
  uint8_t* device_input = nullptr;
  Mirrored<BlockRecord> blocks;
  Event uploaded, emitted;

  std::vector<Part> parts;
  uint32_t block_count = 0;
  uint32_t stretch_count = 0;
  uint32_t last_table_set = BlockRecord::kCarriedTables;
  bool short_blocks_apart = false;
  bool wide_distances = false;
  bool bound_for_host = false;
  Tally* tally = nullptr;
  Status count_failure;
  Wave* next = nullptr;
};

struct Piece : Share {
  explicit Piece(Share share) : Share(std::move(share)) {}

  ByteRange range{};    // the bytes that are final
  bool placed = false;  // they get there without passing through the staging buffers
  bool bad_filter = false;

  [[nodiscard]] size_t size() const { return range.end - range.begin; }
};

// Where a piece was decoded to.
struct Extent {
  uint32_t begin;
  uint32_t end_filter;
  uint64_t member_offset;  // of `begin`
};

struct Slab {
  enum Mark {
    kEmitStart,
    kEmitted,
    kResolveStart,
    kResolved,
    kFiltered,
    kChecked,
    kDone,
    kDownloaded,
    kMarks
  };

  uint8_t* bytes = nullptr;
  Token* tokens = nullptr;
  TileStart* tile_starts = nullptr;
  // One of each for each piece.
  Mirrored<PartPlan> plans;
  Mirrored<ByteRange> ranges;
  Mirrored<PartResult> results;
  Mirrored<CopyRun> copies;
  Mirrored<DeclaredFilter> declared_filters;
  Mirrored<FilterTask> filter_tasks;
  std::array<Event, kMarks> marks;

  SlabView view{};
  std::vector<Piece> pieces;
  std::vector<Extent> extents;
  uint32_t filter_count = 0;
  bool launched = false;  // whether the marks were recorded
  double count_ns = 0;
  Slab* next = nullptr;
};

struct Workspace {
  static constexpr size_t kDownloadBuffers = 4;

  // The device must be current.
  static Result<std::unique_ptr<Workspace>> create(const Config& config);
  // Waits for everything queued, so that no write to a caller's buffer is outstanding.
  void quiesce() const;

  size_t kept_capacity = 0;
  size_t slab_capacity = 0;
  size_t slab_token_capacity = 0;
  size_t download_capacity = 0;

  // Counting, emitting and resolving work on different waves at once, and overlap the transfers.
  Queue upload_queue, emit_queue, resolve_queue, finish_queue;
  Queue download_queue, staging_queue;
  std::deque<Wave> waves;
  std::deque<Tally> tallies;
  std::deque<Slab> slabs;
  Channel<Wave> free_waves, packed_waves, counted_waves;
  Channel<Tally> free_tallies;
  Channel<Slab> free_slabs, decoded_slabs, finished_slabs;

  Carry* carry = nullptr;
  Event tables_carried, effect_carried;
  uint8_t* scan_scratch = nullptr;
  size_t scan_scratch_size = 0;
  SharedCells shared_cells;
  uint8_t* held_bytes = nullptr;
  Mirrored<CrcTables> crc_tables;
  std::array<StagingBuffer, kDownloadBuffers> download_buffers;
  std::array<Event, kDownloadBuffers> download_events;

 private:
  class Carver;

  void carve(Carver& carver);
  Status create_handles();
  Status initialise();

  DeviceAllocation device_memory_;
  PinnedAllocation pinned_memory_;
};

}  // namespace gunrar::gpu
