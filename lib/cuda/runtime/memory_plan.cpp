#include "cuda/runtime/memory_plan.hpp"

#include <algorithm>

#include "cuda/wave.hpp"

namespace gunrar::gpu {
namespace {

static_assert(kWaveBytes + lz::kInputPadding + kMaxWaveBlocks * sizeof(BlockRecord) <= kWaveCost);
static_assert(kMaxStretchBits <= kMaxSlabFilters &&
              stretch_count(kWaveBytes * 8) <=
                  std::min(kMaxWaveStretches / 2, uint32_t{UINT16_MAX}));

// How many are in flight if the budgets allow.
constexpr size_t kMaxCountedWaves = 3;
constexpr size_t kMaxSlabs = 5;
constexpr size_t kMaxDownloadBytes = 8 * kMiB;
constexpr size_t kMaxUploadBytes = 32 * kMiB;
// Downloads and uploads each get a quarter of the pinned memory beyond this, which the first two
// waves need.
constexpr size_t kPinnedForWaves = kMinPinnedMemory * 7 / 8;
// Typical data needs a token for every 8 to 30 bytes.
constexpr size_t kBytesPerToken = 8;
constexpr size_t kSlabCostPerByte = 1 + sizeof(Token) / kBytesPerToken;
// Enough for a full wave of short blocks, and for a few blocks in the smallest workspace.
constexpr size_t kMostKept =
    kWaveBytes * 8 / kGoodStretchBits * kept_rows(kGoodStretchBits) * 3 / 2;
constexpr size_t kLeastKept = 128 * kKiB;

uint64_t left_of(uint64_t budget, uint64_t used) {
  return budget - std::min(budget, used);
}

}  // namespace

uint64_t MemoryPlan::upload_bytes(const Config& config) {
  return std::min(kMaxUploadBytes, (config.pinned_bytes - kPinnedForWaves) / 4);
}

// The fixed parts come first, then the waves and their sequences, and the slabs get the rest.
MemoryPlan MemoryPlan::within(const Config& config, const Measure& measure) {
  MemoryPlan plan;
  const bool roomy = config.workspace_bytes >= kGiB && config.pinned_bytes >= 2 * kMinPinnedMemory;
  plan.counted_wave_count =
      std::min<size_t>(config.workspace_bytes / kMinWorkspace, roomy ? kMaxCountedWaves : 2);
  // Each takes about 8 MiB of pinned memory. H100, `tiny` and `tiny4`: five are 10% faster than
  // three.
  const size_t most_listers = config.pinned_bytes >= 4 * kMinPinnedMemory ? kMaxWaves - 1 : 3;
  plan.lister_count = roomy || config.wave_count == kMaxWaves ? most_listers : 1;
  plan.slab_count = roomy ? kMaxSlabs : 2;
  const uint64_t for_sequences = left_of(config.workspace_bytes, kMinWorkspace) / 3;
  plan.kept_sequences = std::clamp(for_sequences / plan.counted_wave_count / sizeof(KeptSequence),
                                   kLeastKept, kMostKept);

  // A staging buffer that has outgrown its small allocation keeps it.
  plan.download_bytes =
      std::min(kMaxDownloadBytes, (config.pinned_bytes - kPinnedForWaves) / 4 / kDownloadBuffers);
  const uint64_t for_downloads =
      kDownloadBuffers *
      (plan.download_bytes +
       (plan.download_bytes > StagingBuffer::kSmallBytes ? StagingBuffer::kSmallBytes : 0));
  const uint64_t for_waves =
      left_of(config.pinned_bytes, measure(plan).pinned + for_downloads + upload_bytes(config));
  const size_t affordable_waves = std::clamp<size_t>(
      for_waves / (kWaveCost + StagingBuffer::kSmallBytes), 2, roomy ? kMaxWaves : 2);
  plan.wave_count = config.wave_count != 0 ? config.wave_count : affordable_waves;

  // Besides its own memory, each byte of the largest slab has one of the cells that all share. The
  // mebibyte is for alignment.
  const uint64_t for_slabs = left_of(config.workspace_bytes, measure(plan).device + kMiB);
  plan.slab_bytes =
      std::min({for_slabs / (plan.slab_count * kSlabCostPerByte + sizeof(uint32_t)),
                uint64_t{kMaxSlabBytes}, std::max<uint64_t>(config.slab_bytes, kMaxStretchBytes)});
  plan.slab_tokens = plan.slab_bytes / kBytesPerToken;
  return plan;
}

}  // namespace gunrar::gpu
