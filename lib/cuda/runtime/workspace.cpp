#include "cuda/runtime/workspace.hpp"

#include <zlib.h>

#include <algorithm>

namespace gunrar::gpu {
namespace {

// What the heap keeps of the dictionaries of streams that have ended.
constexpr uint64_t kKeptHeapBytes = 256 * kMiB;

void fill_crc_factor(CrcFactor& factor, z_off_t bytes) {
  for (uint32_t place = 0; place < CrcFactor::kPlaces; ++place) {
    auto& products = factor.products[place];
    products[0] = 0;
    for (uint32_t digit = 1; digit < std::size(products); ++digit) {
      const uint32_t low_bit = digit & -digit;
      products[digit] = digit == low_bit
                            ? crc32_combine(digit << (CrcFactor::kDigitBits * place), 0, bytes)
                            : products[low_bit] ^ products[digit - low_bit];
    }
  }
}

void fill_crc_tables(CrcTables& tables) {
  for (uint32_t power = 0; power < kCrcPowers; ++power) {
    fill_crc_factor(tables.forward[power], z_off_t{1} << power);
  }
  // The polynomial is primitive, so x^(2^32 - 1) is 1.
  fill_crc_factor(tables.back, z_off_t{UINT32_MAX} - kCrcBackBytes);
}

}  // namespace

void Workspace::lay_out(Arena& arena, size_t scan_bytes) {
  constexpr size_t kMaxTiles = kMaxSlabBytes / kMinTileBytes + 1;
  waves.resize(plan.wave_count);
  counts.resize(plan.counted_wave_count);
  slabs.resize(plan.slab_count);
  DeviceSpan<uint32_t> cells;
  arena.on_device(cells, plan.slab_bytes + kMaxTileBytes);
  shared_cells.cells = cells.data();
  arena.on_device(carries_, kStreamStates);
  arena.on_device(scan_scratch.for_cub, scan_bytes);
  arena.on_device(scan_scratch.ordered_effects, kMaxWaveStretches + 1);
  arena.mirrored(crc_tables, 1);
  for (const auto& front_end : front_ends) {
    front_end->lay_out(arena, plan.lister_count);
  }
  for (Wave& wave : waves) {
    arena.on_device(wave.device_input, kWaveBytes + lz::kInputPadding);
    arena.mirrored(wave.blocks, kMaxWaveBlocks);
  }
  for (WaveCounts& each : counts) {
    arena.on_device(each.table_sets, kMaxWaveBlocks + 1);
    arena.mirrored(each.block_ends, kMaxWaveBlocks);
    arena.on_device(each.stretches, kMaxWaveStretches);
    arena.on_device(each.kept, plan.kept_sequences);
    arena.on_device(each.effects, kMaxWaveStretches + 1);
    arena.mirrored(each.totals, kMaxWaveStretches + 1);
  }
  for (Slab& slab : slabs) {
    arena.on_device(slab.bytes, plan.slab_bytes + kMaxTileBytes, lz::kMaxFilterLength);
    arena.on_device(slab.tokens, plan.slab_tokens);
    arena.on_device(slab.tile_starts, kMaxTiles);
    arena.mirrored(slab.plans, kMaxWaveParts);
    arena.mirrored(slab.ranges, kMaxWaveParts + kMaxWaveFrames);
    arena.mirrored(slab.results, kMaxWaveParts + kMaxWaveFrames);
    arena.mirrored(slab.copies, kMaxWaveParts);
    arena.pinned(slab.hash_tasks, kMaxWaveParts);
    arena.mirrored(slab.declared_filters, kMaxSlabFilters);
    arena.mirrored(slab.filter_tasks, kMaxSlabFilters + lz::FilterQueue::kMaxWaiting + 1);
  }
}

MemoryPlan::Sizes Workspace::measure(const MemoryPlan& plan, size_t scan_bytes) {
  Workspace model;
  model.plan = plan;
  Arena arena;
  model.lay_out(arena, scan_bytes);
  return {arena.device_end, arena.pinned_end};
}

Result<std::unique_ptr<Workspace>> Workspace::create(const Config& config) {
  // Loading kernels takes memory too, so it comes before the look at what is free.
  GUNRAR_TRY(check(load_kernels()));
  auto space = std::make_unique<Workspace>();
  for (const auto& front_end : space->front_ends) {
    GUNRAR_TRY(front_end->open());
  }
  size_t scan_bytes = 0;
  GUNRAR_TRY(check(scan_scratch_bytes(kMaxWaveStretches, scan_bytes)));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  GUNRAR_TRY(check(cudaMemGetInfo(&free_bytes, &total_bytes)));

  // Half of what is free stays for the dictionaries and for the caller. Another program may take
  // memory at any moment, and the host does not tell how much it would pin, so a failure is tried
  // again with less.
  Config granted = config;
  granted.workspace_bytes =
      std::clamp<uint64_t>(free_bytes / 2, kMinWorkspace, config.workspace_bytes);
  while (true) {
    const Status allocated = space->allocate(granted, scan_bytes);
    if (allocated.ok()) {
      break;
    }
    if (granted.workspace_bytes == kMinWorkspace && granted.pinned_bytes == kMinPinnedMemory) {
      return allocated;
    }
    granted.workspace_bytes = std::max(granted.workspace_bytes / 2, kMinWorkspace);
    granted.pinned_bytes = std::max(granted.pinned_bytes / 2, kMinPinnedMemory);
  }
  GUNRAR_TRY(space->create_handles());
  GUNRAR_TRY(space->initialise(config));
  return space;
}

Status Workspace::allocate(const Config& config, size_t scan_bytes) {
  plan = MemoryPlan::within(config,
                            [&](const MemoryPlan& so_far) { return measure(so_far, scan_bytes); });
  GUNRAR_ASSERT(plan.slab_bytes >= kMaxStretchBytes);
  const MemoryPlan::Sizes sizes = measure(plan, scan_bytes);
  GUNRAR_TRY(gpu::create(device_memory_, sizes.device));
  GUNRAR_TRY(gpu::create(pinned_memory_, sizes.pinned));
  Arena arena(device_memory_.get(), pinned_memory_.get());
  lay_out(arena, scan_bytes);
  return {};
}

Status Workspace::create_handles() {
  for (Queue* queue : {&queues.download, &queues.staging}) {
    GUNRAR_TRY(gpu::create(*queue));
  }
  // The packer waits for the front ends' searches, which run on this queue.
  GUNRAR_TRY(gpu::create(queues.upload, 3));
  GUNRAR_TRY(gpu::create(queues.emit, 2));
  GUNRAR_TRY(gpu::create(queues.resolve, 2));
  GUNRAR_TRY(gpu::create(queues.finish, 3));
  GUNRAR_TRY(gpu::create(scan_scratch.released, EventUse::kOrdering));
  for (DownloadBuffer& buffer : download_buffers) {
    GUNRAR_TRY(gpu::create(buffer.filled, EventUse::kOrdering));
  }
  for (Wave& wave : waves) {
    GUNRAR_TRY(gpu::create(wave.uploaded, EventUse::kOrdering));
    GUNRAR_TRY(gpu::create(wave.emitted, EventUse::kOrdering));
    wave.parts.reserve(kMaxWaveParts);
    wave.frame_ends.reserve(kMaxWaveFrames);
    wave.abandoned.reserve(kStreamStates);
  }
  for (WaveCounts& each : counts) {
    GUNRAR_TRY(gpu::create(each.queue, 1));
    GUNRAR_TRY(gpu::create(each.started, EventUse::kTiming));
    GUNRAR_TRY(gpu::create(each.finished, EventUse::kTiming));
    GUNRAR_TRY(gpu::create(each.drained, EventUse::kOrdering));
  }
  for (Slab& slab : slabs) {
    for (Event& mark : slab.marks) {
      GUNRAR_TRY(gpu::create(mark, EventUse::kTiming));
    }
    GUNRAR_TRY(gpu::create(slab.own_queue, 3));
    slab.parts.reserve(kMaxWaveParts);
    slab.frame_ends.reserve(kMaxWaveFrames);
  }
  return {};
}

Status Workspace::initialise(const Config& config) {
  const Queue& queue = queues.resolve;
  GUNRAR_TRY(check(prepare_resolving(config.tile_bytes, shared_cells)));
  GUNRAR_TRY(heap.open(config.device, std::min(config.dictionary_bytes, kKeptHeapBytes)));
  states.resize(kStreamStates);
  for (size_t index = 0; index < kStreamStates; ++index) {
    states[index].carry = carries_.address_of(index);
  }
  GUNRAR_TRY(
      check(cudaMemsetAsync(carries_.data(), 0, kStreamStates * sizeof(Carry), queue.get())));
  fill_crc_tables(crc_tables.host[0]);
  GUNRAR_TRY(crc_tables.upload(1, queue));

  // CUB's kernels cannot be named, so they are loaded by scanning a wave with no stretches.
  Wave wave;
  wave.counts = &counts.front();
  GUNRAR_TRY(check(cudaMemsetAsync(wave.counts->effects.data(), 0, sizeof(Effect), queue.get())));
  GUNRAR_TRY(check(scan_effects(wave.view(), nullptr, scan_scratch.for_cub.data(),
                                scan_scratch.for_cub.size(), queue.get())));
  return check(cudaStreamSynchronize(queue.get()));
}

void Workspace::quiesce() const {
  for (const WaveCounts& each : counts) {
    cudaStreamSynchronize(each.queue.get());
  }
  for (const Slab& slab : slabs) {
    cudaStreamSynchronize(slab.own_queue.get());
  }
  for (const Queue* queue : {&queues.upload, &queues.emit, &queues.resolve, &queues.finish,
                             &queues.download, &queues.staging}) {
    cudaStreamSynchronize(queue->get());
  }
  cudaGetLastError();
}

}  // namespace gunrar::gpu
