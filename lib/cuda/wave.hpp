// What passes from stage to stage: waves of packed bytes, and slabs of their output. A part is as
// much of one member as lies in one of them. docs/gpu.md has the picture.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "cuda/feed.hpp"
#include "cuda/runtime/device_span.hpp"
#include "cuda/stream_state.hpp"
#include "os/large_blocks.hpp"

namespace gunrar::gpu {

class FrontEnd;
class Lister;

// A wave must hold the largest block of any codec, and gains nothing from holding more.
inline constexpr size_t kWaveBytes = 16 * kMiB + kKiB;
static_assert((kWaveBytes + lz::kInputPadding) * 8 < 1U << StretchRecord::kContextAt);
inline constexpr uint32_t kMaxWaveParts = 8 * 1024;
inline constexpr uint32_t kMaxWaveBlocks = 16 * 1024;
inline constexpr uint32_t kMaxWaveStretches = 256 * 1024;
inline constexpr uint32_t kMaxWaveFrames = 8 * 1024;
inline constexpr uint32_t kMaxSlabFilters = 16 * 1024;
static_assert(std::max({kMaxWaveParts, kMaxWaveBlocks, kMaxWaveFrames}) < UINT16_MAX);

// Pinning is slow, so the large buffers are pinned on first need, and small while that will do.
// H100: a context's first small job takes 4 ms instead of 13.
class StagingBuffer {
 public:
  static constexpr size_t kSmallBytes = 2 * kMiB;

  Status reserve(size_t size, size_t max_size);
  [[nodiscard]] uint8_t* data() const {
    return static_cast<uint8_t*>((large_ ? large_ : small_).get());
  }

 private:
  // The small one stays, because freeing pinned memory waits for every kernel, the caller's too.
  PinnedAllocation small_, large_;
};

// With thousands of small members in a wave, each stage has to fetch their parts from the cache of
// the stage before. So parts are small.
struct MemberPart {
  Member* member = nullptr;
  Feed* feed = nullptr;
  StreamState* state = nullptr;
  size_t stream_index = 0;  // as in StreamPosition
  // A feed's last part in a wave carries the wave's hold on the feed, and the wave's share of
  // Feed::promised_bytes. Delivery gives both back.
  uint64_t promised_bytes = 0;
  // The placement of the member's first byte, if it has one; in a finished slab, of the part's.
  uint8_t* address = nullptr;
  bool is_on_device = false;
  bool is_placed_late = false;  // it has no `address` yet, but Destination::place() may give one
  bool releases_feed = false;

  // Copies of the member's fields, which spare every stage a cache miss.
  bool wanted = false;
  bool may_have_blake2 = false;
  bool is_resumed = false;  // Member::resumes_at() is not 0
  Codec codec = Codec::kUnknown;

  bool starts_stream = false;
  bool ends_member = false;
  bool ends_stream = false;
  bool needs_cpu = false;  // where it ends its member, the stream goes to the CPU unfinished

  void place_at(const Placement& placement) {
    address = placement.address;
    is_on_device = placement.on_device;
  }
  [[nodiscard]] const Stream& stream() const { return feed->streams[stream_index]; }
};

struct WavePart : MemberPart {
  // With the default constructor, a vector would clear the whole part first, by an instruction that
  // is slow to start.
  WavePart() {}  // NOLINT(modernize-use-equals-default)

  // These two know nothing of blocks or of the codec's state. `bit` counts from the wave's start.
  [[nodiscard]] StreamPosition position_at(uint32_t bit) const {
    return {.stream = stream_index,
            .member = member_index,
            .bit = packed_offset * 8 + (bit - input_offset * 8),
            .has_parts = true};
  }
  [[nodiscard]] StreamPosition position_after() const {
    return ends_stream ? StreamPosition{.stream = stream_index + 1}
                       : StreamPosition{
                             .stream = stream_index, .member = member_index + 1, .has_parts = true};
  }

  // The packed bytes that were planned for it, not all of which may end up in its blocks.
  bool has_last_input = false;  // the member has no packed bytes after these
  uint32_t input_offset = 0;    // in the wave
  uint64_t packed_offset = 0;   // in the member
  uint32_t input_size = 0;

  uint16_t first_block = 0, end_block = 0;
  uint32_t first_stretch = 0, end_stretch = 0;
  size_t member_index = 0;  // as in StreamPosition
  uint64_t room = 0;        // Member::room()
  uint64_t dictionary_size = 0;
};

// The end of a frame, which lies between two blocks.
struct FrameEnd {
  uint32_t part;
  uint32_t place;  // in a wave, the stretch after it; in a slab, the position
  FrameCheck check;
};

// What counting a wave finds out, and emitting it needs.
struct WaveCounts {
  DeviceSpan<TableSet> table_sets;
  Mirrored<BlockEnd> block_ends;
  DeviceSpan<StretchRecord> stretches;
  DeviceSpan<KeptSequence> kept;
  DeviceSpan<Effect> effects;
  Mirrored<Totals> totals;
  // One wave is too little to fill the GPU, so each is counted beside the others.
  Queue queue;
  Event started, finished;
  Event drained;               // for whichever stage has the wave, to wait for the queue
  WaveCounts* next = nullptr;  // for Channel, as in Wave and Slab
};

// Only its first part can continue a stream, and only its last can leave one open.
struct Wave {
  [[nodiscard]] WaveView view() const;

  StagingBuffer host_input;
  DeviceSpan<uint8_t> device_input;
  Mirrored<BlockRecord> blocks;
  Event uploaded, emitted;

  // The planner sets these.
  FrontEnd* front_end = nullptr;
  std::pmr::vector<WavePart> parts{large_blocks()};
  // Of the first part's feed and of the last part's. Until the packer has settled them, both may
  // be predictions.
  StreamPosition start, end;
  // How much output packed bytes hold is known only once they are counted. Where too much would
  // overrun a queue or hold up other jobs, the last part is metered: the decoder cuts it short
  // after about this much output, and tells the packer where to go on.
  std::optional<uint64_t> metered_bytes;
  // The states of streams that ended without a last part since the previous wave.
  std::vector<StreamState*> abandoned;
  uint32_t planned_bytes = 0;
  uint64_t most_reach = 0;      // of the streams that start in it
  bool has_promises = false;    // whether any part has promised_bytes
  bool wide_distances = false;  // whether any dictionary is over 2 GiB
  bool bound_for_host = false;  // whether any output will be downloaded

  // The packer sets these.
  Lister* lister = nullptr;  // one of its front end's, until the last pass is over
  uint32_t block_count = 0;
  uint32_t stretch_count = 0;
  std::vector<FrameEnd> frame_ends;
  bool is_mended = false;  // whether its blocks may differ from those first counted

  // The counter claims these, unless the packer has needed them already.
  WaveCounts* counts = nullptr;
  Status count_failure;
  Wave* next = nullptr;
};

struct SlabPart : MemberPart {
  static constexpr uint16_t kNoHash = UINT16_MAX;

  explicit SlabPart(const MemberPart& whole) : MemberPart(whole) {}

  bool placed = false;      // the GPU copies its final bytes straight to `address`
  bool is_dropped = false;  // whether its feed was, when the current stage looked
  uint16_t hash = kNoHash;  // in Slab::hash_tasks, if the GPU computes the member's BLAKE2sp
  // Where it was decoded to, and what that place is in the member.
  uint64_t member_offset = 0;
  uint32_t begin = 0;
  uint32_t end_filter = 0;  // in Slab::declared_filters
  // In Slab::frame_ends. Each ends one of the part's ranges, of which it has one more.
  uint16_t first_frame = 0, end_frame = 0;
  // The bytes that are final. They lag behind the decoded ones while a filter is incomplete.
  ByteRange range{};
  Status filter_fault{};

  [[nodiscard]] size_t size() const { return range.end - range.begin; }
};

struct Slab {
  // Events on the slab's way, which order its kernels across queues and time them.
  enum Mark {
    kEmitStart,
    kEmitted,
    kResolveStart,
    kResolved,
    kJoined,  // with the bytes that the slab before held back
    kFiltered,
    kChecked,
    kDone,
    kDownloaded,
    kHashed,
    kMarks
  };

  // Calls `visit` with the parts of each feed. A feed's parts lie together, so the first and the
  // last are found without touching the thousands between them.
  template <class Visit>
  void for_each_feed(Visit visit) {
    for (auto first = parts.begin(); first != parts.end();) {
      const auto end = std::partition_point(
          first, parts.end(), [&](const SlabPart& part) { return part.feed == first->feed; });
      visit(std::span(std::exchange(first, end), end));
    }
  }
  [[nodiscard]] uint32_t range_count() const {
    return static_cast<uint32_t>(parts.size() + frame_ends.size());
  }
  // Fails every job that has a part here.
  void fail(const Status& cause) noexcept;
  void note_dropped_parts() noexcept;

  // With lz::kMaxFilterLength of room before it, for the bytes that an earlier slab held back.
  DeviceSpan<uint8_t> bytes;
  DeviceSpan<Token> tokens;
  DeviceSpan<TileStart> tile_starts;
  // One of each for each range.
  Mirrored<ByteRange> ranges;
  Mirrored<RangeResult> results;
  // One of each for each part.
  Mirrored<PartPlan> plans;
  Mirrored<CopyRun> copies;
  std::span<HashTask> hash_tasks;  // pinned
  Mirrored<DeclaredFilter> declared_filters;
  Mirrored<FilterTask> filter_tasks;
  // BLAKE2sp and the filters that predict are serial, and leave the GPU nearly empty for
  // milliseconds. So they go on here, beside those of the other slabs.
  Queue own_queue;
  std::array<Event, kMarks> marks;

  SlabView view{};
  std::pmr::vector<SlabPart> parts{large_blocks()};
  std::vector<FrameEnd> frame_ends;
  uint32_t filter_count = 0, hash_count = 0;
  const FrontEnd* front_end = nullptr;
  std::vector<uint8_t> filter_records;  // see FrontEnd::keep_filter_records()
  bool launched = false;                // whether the marks were recorded
  double count_ns = 0;
  Slab* next = nullptr;
};

}  // namespace gunrar::gpu
