// What passes from stage to stage: waves of packed bytes, and slabs of their output. A part is as
// much of one member as lies in one of them. docs/architecture.md has the picture.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "cuda/feed.hpp"
#include "cuda/rar29/rar29_guesses.hpp"
#include "cuda/runtime/device_span.hpp"
#include "cuda/stream_state.hpp"

namespace gunrar::gpu {

// A wave must hold the largest block, and gains nothing from holding more.
inline constexpr size_t kWaveBytes = rar5::kMaxBlockBytes + kKiB;
static_assert((kWaveBytes + lz::kInputPadding) * 8 < 1U << StretchRecord::kRepeatsAt);
inline constexpr uint32_t kMaxWaveParts = 8 * 1024;
inline constexpr uint32_t kMaxWaveBlocks = 16 * 1024;
inline constexpr uint32_t kMaxGivenTableSets = kMaxWaveParts;
inline constexpr uint32_t kMaxWaveStretches = 256 * 1024;
inline constexpr uint32_t kMaxSlabFilters = 16 * 1024;

// Pinning is slow, so the large buffers are pinned on first need, and small while that will do.
class StagingBuffer {
 public:
  static constexpr size_t kSmallBytes = 2 * kMiB;

  Status reserve(size_t size, size_t max_size);
  [[nodiscard]] bool is_large() const { return large_ != nullptr; }
  [[nodiscard]] uint8_t* data() const {
    return static_cast<uint8_t*>((large_ ? large_ : small_).get());
  }

 private:
  // The small one stays, because freeing pinned memory waits for every kernel, the caller's too.
  PinnedAllocation small_, large_;
};

struct MemberPart {
  Member* member = nullptr;
  Feed* feed = nullptr;
  StreamState* state = nullptr;
  // These repeat what the member knows. With thousands of small ones in a wave, a cache miss for
  // each would leave the GPU waiting for the host.
  bool wanted = false;
  bool has_blake2 = false;
  Codec codec = Codec::kUnknown;
  uint64_t resumes_at = 0;  // the CPU has delivered the member's bytes before this
  Placement placement{};    // of the member's first byte; in a finished slab, of the part's

  bool starts_stream = false;
  bool ends_member = false;
  bool ends_stream = false;
  // The feed's last part in a wave has the wave's hold on it, and what the wave promised.
  bool releases_feed = false;
  uint64_t promised_bytes = 0;
};

struct WavePart : MemberPart {
  uint64_t room = 0;
  uint64_t dictionary_size = 0;
  uint64_t reach = 0;
  // The packed bytes that were planned for it, not all of which may end up in its blocks.
  uint64_t packed_offset = 0;  // in the member
  uint32_t input_offset = 0;   // in the wave
  uint32_t input_size = 0;
  bool has_last_input = false;
  uint32_t first_block = 0, end_block = 0;
  uint32_t first_stretch = 0, end_stretch = 0;
};

// What counting a wave finds out, and emitting it needs.
struct WaveCounts {
  DeviceSpan<TableSet> table_sets;
  Mirrored<rar29::Lengths> given_lengths;
  // Where the GPU is to fetch each of those from: a header that it has found, or else the host's
  // own copy. The packer would take longer to copy them all than to do the rest of its work.
  std::span<const rar29::Lengths*> length_sources;  // pinned
  Mirrored<BlockEnd> block_ends;
  DeviceSpan<StretchRecord> stretches;
  DeviceSpan<KeptSequence> kept;
  DeviceSpan<Effect> effects;
  Mirrored<Totals> totals;
  // One wave is too little to fill the GPU, so each is counted beside the others.
  Queue queue;
  Event started, finished;
  Event drained;  // for whichever stage has the wave, to wait for the queue
  WaveCounts* next = nullptr;
};

// Only its first part can continue a stream, and only its last can leave one open.
struct Wave {
  // How much output packed bytes hold is known only once they are counted. Where too much would
  // overrun a queue or hold up other jobs, the last part is metered: the decoder cuts it short, and
  // tells the packer where to go on.
  struct Metering {
    uint64_t most_bytes;
    Cursor start;  // of the part
  };

  [[nodiscard]] WaveView view() const;

  StagingBuffer host_input;
  DeviceSpan<uint8_t> device_input;
  Mirrored<BlockRecord> blocks;
  Event uploaded, emitted;

  std::vector<WavePart> parts;
  std::optional<Metering> metering;
  // The states of streams that ended without a last part since the previous wave.
  std::vector<StreamState*> abandoned;
  uint32_t planned_bytes = 0;
  uint32_t block_count = 0;
  uint32_t stretch_count = 0;
  uint32_t last_table_set = BlockRecord::kCarriedTables;
  bool short_blocks_apart = false;
  bool wide_distances = false;
  bool has_rar29_parts = false;
  bool has_rar5 = false, has_rar29 = false;  // among its blocks
  bool bound_for_host = false;
  // The packer itself has a wave with RAR 2.9 blocks counted, since only that shows where it ends.
  WaveCounts* counts = nullptr;
  Rar29Guesses guesses;
  Status count_failure;
  Wave* next = nullptr;
};

struct SlabPart : MemberPart {
  // Where it was decoded to, and what that place is in the member.
  uint32_t begin = 0;
  uint64_t member_offset = 0;
  uint32_t end_filter = 0;  // in Slab::declared_filters

  // The bytes that are final. They lag behind the decoded ones while a filter is incomplete.
  ByteRange range{};
  bool placed = false;             // they get there without passing through the staging buffers
  const HashTask* hash = nullptr;  // if the GPU computes the member's BLAKE2sp
  Status filter_fault{};
  bool is_dropped = false;  // whether its feed was, when the current stage looked
  bool has_released_feed = false;

  [[nodiscard]] size_t size() const { return range.end - range.begin; }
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
    kHashed,
    kMarks
  };

  // Calls `visit` with the parts of each feed. They lie together, so the first and the last are
  // found without touching the thousands between them.
  template <class Visit>
  void for_each_feed(Visit visit) {
    for (auto first = parts.begin(); first != parts.end();) {
      const auto end = std::partition_point(
          first, parts.end(), [&](const SlabPart& part) { return part.feed == first->feed; });
      visit(std::span(std::exchange(first, end), end));
    }
  }
  // Fails every job that has a part here.
  void fail(const Status& cause) noexcept;
  void note_dropped_parts() noexcept;

  // With lz::kMaxFilterLength of room before it, for the bytes that an earlier slab held back.
  DeviceSpan<uint8_t> bytes;
  DeviceSpan<Token> tokens;
  DeviceSpan<TileStart> tile_starts;
  // One of each for each part.
  Mirrored<PartPlan> plans;
  Mirrored<ByteRange> ranges;
  Mirrored<PartResult> results;
  Mirrored<CopyRun> copies;
  std::span<HashTask> hash_tasks;  // pinned
  Mirrored<DeclaredFilter> declared_filters;
  Mirrored<FilterTask> filter_tasks;
  // Hashing takes as long as the longest member does, and leaves the GPU nearly empty meanwhile. So
  // it goes on beside that of the other slabs.
  Queue hash_queue;
  std::array<Event, kMarks> marks;

  SlabView view{};
  std::vector<SlabPart> parts;
  uint32_t filter_count = 0, hash_count = 0;
  std::vector<uint8_t> records;  // of RAR 2.9's filters, whose gap and length say where in here
  bool launched = false;         // whether the marks were recorded
  double count_ns = 0;
  Slab* next = nullptr;
};

}  // namespace gunrar::gpu
