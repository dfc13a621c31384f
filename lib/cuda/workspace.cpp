#include "cuda/workspace.hpp"

#include <zlib.h>

#include <algorithm>

#include "codec/rar5/filter_queue.hpp"

namespace gunrar::gpu {
namespace {

static_assert(kWaveBytes + rar5::kInputPadding + kMaxWaveBlocks * sizeof(BlockRecord) <= kWaveCost);
constexpr size_t kAlignment = 512;
constexpr size_t kSmallStagingBytes = 2 * kMiB;
// How many are in flight if the budgets allow.
constexpr size_t kMaxTallies = 3;
constexpr size_t kMaxSlabs = 5;
constexpr size_t kMaxDownloadBytes = 8 * kMiB;
// Typical data needs a token for every 8 to 30 bytes.
constexpr size_t kBytesPerToken = 8;
constexpr size_t kSlabCostPerByte = 1 + sizeof(Token) / kBytesPerToken;
// Enough for a full wave of short blocks, and for a few blocks in the smallest workspace.
constexpr size_t kMostKept =
    kWaveBytes * 8 / kGoodStretchBits * kept_rows(kGoodStretchBits) * 3 / 2;
constexpr size_t kLeastKept = 128 * kKiB;
static_assert(kMaxStretchBits <= kMaxSlabFilters &&
              stretch_count(rar5::kMaxBlockBytes * 8) <=
                  std::min(kMaxWaveStretches, uint32_t{UINT16_MAX}));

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

Status StagingBuffer::reserve(size_t size, size_t max_size) {
  if (size > capacity_) {
    const size_t capacity =
        size <= kSmallStagingBytes ? std::min(kSmallStagingBytes, max_size) : max_size;
    capacity_ = 0;
    GUNRAR_TRY(create(memory_, capacity));
    capacity_ = capacity;
  }
  return {};
}

WaveView Wave::view() const {
  return {reinterpret_cast<const uint4*>(device_input),
          blocks.device,
          block_count,
          stretch_count,
          short_blocks_apart,
          wide_distances,
          tally->table_sets,
          tally->stretches,
          tally->kept,
          tally->effects,
          tally->totals.device};
}

// Hands out consecutive pieces of the two allocations. Starting from null, it measures them.
class Workspace::Carver {
 public:
  Carver() = default;
  Carver(void* device, void* pinned)
      : device_end(reinterpret_cast<uintptr_t>(device)),
        pinned_end(reinterpret_cast<uintptr_t>(pinned)) {}

  template <class T>
  void on_device(T*& pointer, size_t count) {
    pointer = take<T>(device_end, count);
  }
  template <class T>
  void pinned(T*& pointer, size_t count) {
    pointer = take<T>(pinned_end, count);
  }
  template <class T>
  void mirrored(Mirrored<T>& array, size_t count) {
    on_device(array.device, count);
    pinned(array.host, count);
  }

  uintptr_t device_end = 0, pinned_end = 0;

 private:
  template <class T>
  static T* take(uintptr_t& end, size_t count) {
    const uintptr_t start = end;
    end += round_up(count * sizeof(T), kAlignment);
    return reinterpret_cast<T*>(start);
  }
};

void Workspace::carve(Carver& carver) {
  constexpr size_t kMaxTiles = kMaxSlabBytes / kMinTileBytes + 1;
  carver.on_device(carry, 1);
  carver.on_device(scan_scratch, scan_scratch_size);
  carver.on_device(shared_cells.cells, slab_capacity + kMaxTileBytes);
  carver.on_device(held_bytes, rar5::kMaxFilterLength);
  carver.mirrored(crc_tables, 1);
  for (Wave& wave : waves) {
    carver.on_device(wave.device_input, kWaveBytes + rar5::kInputPadding);
    carver.mirrored(wave.blocks, kMaxWaveBlocks);
  }
  for (Tally& tally : tallies) {
    carver.on_device(tally.table_sets, kMaxWaveBlocks + 1);
    carver.on_device(tally.stretches, kMaxWaveStretches);
    carver.on_device(tally.kept, kept_capacity);
    carver.on_device(tally.effects, kMaxWaveStretches + 1);
    carver.mirrored(tally.totals, kMaxWaveStretches + 1);
  }
  for (Slab& slab : slabs) {
    uint8_t* margin = nullptr;
    carver.on_device(margin, rar5::kMaxFilterLength);
    carver.on_device(slab.bytes, slab_capacity + kMaxTileBytes);
    carver.on_device(slab.tokens, slab_token_capacity);
    carver.on_device(slab.tile_starts, kMaxTiles);
    carver.mirrored(slab.plans, kMaxWaveParts);
    carver.mirrored(slab.ranges, kMaxWaveParts);
    carver.mirrored(slab.results, kMaxWaveParts);
    carver.mirrored(slab.copies, kMaxWaveParts);
    carver.mirrored(slab.declared_filters, kMaxSlabFilters);
    carver.mirrored(slab.filter_tasks, kMaxSlabFilters + rar5::FilterQueue::kMaxWaiting + 1);
  }
}

Result<std::unique_ptr<Workspace>> Workspace::create(const Config& config) {
  auto space = std::make_unique<Workspace>();
  const bool roomy = config.workspace_bytes >= kGiB && config.pinned_bytes >= 2 * kMinPinnedMemory;
  space->tallies.resize(
      std::min<size_t>(config.workspace_bytes / kMinWorkspace, roomy ? kMaxTallies : 2));
  space->slabs.resize(roomy ? kMaxSlabs : 2);
  GUNRAR_TRY(check(scan_scratch_bytes(kMaxWaveStretches, space->scan_scratch_size)));
  const auto measure = [&] {
    Carver carver;
    space->carve(carver);
    return carver;
  };
  const auto left_of = [](uint64_t budget, uint64_t used) {
    return budget - std::min(budget, used);
  };

  // The fixed parts come first, then the waves and their sequences, and the slabs get the rest.
  const uint64_t for_sequences = left_of(config.workspace_bytes, kMinWorkspace) / 3;
  space->kept_capacity = std::clamp(for_sequences / space->tallies.size() / sizeof(KeptSequence),
                                    kLeastKept, kMostKept);
  space->download_capacity =
      std::min(kMaxDownloadBytes, config.pinned_bytes / 4 / kDownloadBuffers);
  const uint64_t pinned_for_waves = left_of(
      config.pinned_bytes, measure().pinned_end + kDownloadBuffers * space->download_capacity);
  const size_t affordable_waves =
      std::clamp<size_t>(pinned_for_waves / kWaveCost, 2, roomy ? kMaxWaves : 2);
  space->waves.resize(config.wave_count != 0 ? config.wave_count : affordable_waves);
  const uint64_t for_slabs = left_of(config.workspace_bytes, measure().device_end + kMiB);
  space->slab_capacity =
      std::min({for_slabs / (space->slabs.size() * kSlabCostPerByte + sizeof(uint32_t)),
                uint64_t{kMaxSlabBytes}, std::max<uint64_t>(config.slab_bytes, kMaxStretchBytes)});
  space->slab_token_capacity = space->slab_capacity / kBytesPerToken;
  if (space->slab_capacity < kMaxStretchBytes) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the device workspace is too small");
  }

  const Carver sizes = measure();
  GUNRAR_TRY(gpu::create(space->device_memory_, sizes.device_end));
  GUNRAR_TRY(gpu::create(space->pinned_memory_, sizes.pinned_end));
  Carver carver(space->device_memory_.get(), space->pinned_memory_.get());
  space->carve(carver);
  GUNRAR_TRY(space->create_handles());
  GUNRAR_TRY(check(prepare_resolving(config.tile_bytes, space->shared_cells)));
  GUNRAR_TRY(space->initialise());
  return space;
}

Status Workspace::create_handles() {
  for (Queue* queue : {&upload_queue, &download_queue, &staging_queue}) {
    GUNRAR_TRY(gpu::create(*queue));
  }
  GUNRAR_TRY(gpu::create(tables_carried));
  GUNRAR_TRY(gpu::create(effect_carried));
  GUNRAR_TRY(gpu::create(emit_queue, 2));
  GUNRAR_TRY(gpu::create(resolve_queue, 2));
  GUNRAR_TRY(gpu::create(finish_queue, 3));
  for (Event& event : download_events) {
    GUNRAR_TRY(gpu::create(event));
  }
  for (Wave& wave : waves) {
    GUNRAR_TRY(gpu::create(wave.uploaded));
    GUNRAR_TRY(gpu::create(wave.emitted));
    wave.parts.reserve(kMaxWaveParts);
    free_waves.send(wave);
  }
  for (Tally& tally : tallies) {
    GUNRAR_TRY(gpu::create(tally.queue, 1));
    GUNRAR_TRY(gpu::create(tally.started));
    GUNRAR_TRY(gpu::create(tally.finished));
    free_tallies.send(tally);
  }
  for (Slab& slab : slabs) {
    for (Event& mark : slab.marks) {
      GUNRAR_TRY(gpu::create(mark));
    }
    slab.pieces.reserve(kMaxWaveParts);
    slab.extents.reserve(kMaxWaveParts);
    free_slabs.send(slab);
  }
  return {};
}

Status Workspace::initialise() {
  GUNRAR_TRY(check(cudaMemsetAsync(carry, 0, sizeof(Carry), resolve_queue.get())));
  fill_crc_tables(*crc_tables.host);
  GUNRAR_TRY(crc_tables.upload(1, resolve_queue));
  return check(cudaStreamSynchronize(resolve_queue.get()));
}

void Workspace::quiesce() const {
  for (const Tally& tally : tallies) {
    cudaStreamSynchronize(tally.queue.get());
  }
  for (const Queue* queue : {&upload_queue, &emit_queue, &resolve_queue, &finish_queue,
                             &download_queue, &staging_queue}) {
    cudaStreamSynchronize(queue->get());
  }
  cudaGetLastError();
}

}  // namespace gunrar::gpu
