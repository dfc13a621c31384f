// The memory and the CUDA handles of the GPU backend, taken once and reused by every job.
#pragma once

#include <array>
#include <deque>

#include "cuda/front_end.hpp"
#include "cuda/runtime/memory_plan.hpp"

namespace gunrar::gpu {

// Counting, emitting and resolving work on different waves at once, and overlap the transfers.
struct Queues {
  Queue upload, emit, resolve, finish, download, staging;
};

// What the scan needs, for one wave at a time.
struct ScanScratch {
  DeviceSpan<uint8_t> for_cub;
  DeviceSpan<Effect> ordered_effects;  // of a mended wave
  // Orders the uses of this scratch and of Carry::effect from wave to wave.
  Event released;
};

struct DownloadBuffer {
  StagingBuffer memory;
  Event filled;
};

class Workspace {
  // Declared first, so that they are freed after all that lies in them.
  DeviceAllocation device_memory_;
  PinnedAllocation pinned_memory_;

 public:
  // Takes less than the budgets if less is free. The device must be current, and `config`
  // must outlive the workspace.
  static Result<std::unique_ptr<Workspace>> create(const Config& config);
  // What the two allocations come to.
  static MemoryPlan::Sizes measure(const MemoryPlan& plan, size_t scan_bytes);

  // Waits for everything queued, so that no write to a caller's buffer is outstanding.
  void quiesce() const;

  MemoryPlan plan;
  Queues queues;
  DeviceHeap heap;
  std::deque<Wave> waves;
  std::deque<WaveCounts> counts;
  std::deque<Slab> slabs;
  std::deque<StreamState> states;
  FrontEnds front_ends = make_front_ends();
  ScanScratch scan_scratch;
  SharedCells shared_cells;
  Mirrored<CrcTables> crc_tables;
  std::array<DownloadBuffer, kDownloadBuffers> download_buffers;

 private:
  Status allocate(const Config& config, size_t scan_bytes);
  void lay_out(Arena& arena, size_t scan_bytes);
  Status create_handles();
  Status initialise(const Config& config);

  DeviceSpan<Carry> carries_;
};

}  // namespace gunrar::gpu
