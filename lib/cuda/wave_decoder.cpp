#include "cuda/wave_decoder.hpp"

#include <algorithm>
#include <utility>

#include "base/bisect.hpp"
#include "cuda/wave_counter.hpp"

namespace gunrar::gpu {
namespace {

// Smaller slabs start their download sooner.
constexpr uint64_t kHostSlabBytes = 32 * kMiB;

}  // namespace

void WaveDecoder::decode(Wave& wave) noexcept {
  for (StreamState* state : wave.abandoned) {
    state->history = {};
  }
  if (wave.parts.empty()) {
    return;
  }
  double count_ns = await_count(wave);
  SlabPlanner planner(wave);
  if (wave.metering) {
    meter(wave, planner);
  }

  const WaveView view = wave.view();
  const SlabPlanner::Limits limits{
      .bytes = std::min({space_.plan.slab_bytes, config_.slab_bytes,
                         wave.bound_for_host ? kHostSlabBytes : UINT64_MAX}),
      .tokens = space_.plan.slab_tokens};
  while (!planner.is_done()) {
    Slab& slab = *free_slabs_.receive();
    const std::optional<SlabPlanner::OpenEnd> open_end = planner.cut(slab, limits);
    const Status launched = guarded([&]() -> Status {
      GUNRAR_TRY(emit(view, slab));
      return resolve(wave, slab, open_end);
    });
    if (!launched.ok()) {
      space_.quiesce();
      slab.fail(launched);
    }
    slab.launched = launched.ok();
    slab.count_ns = std::exchange(count_ns, 0);
    decoded_slabs_.send(slab);
  }
  // The last emit is the last to read the wave and its counts, so their next uses wait for it.
  const Status fenced = guarded([&]() -> Status {
    GUNRAR_TRY(record(wave.emitted, space_.queues.emit));
    return make_wait(wave.counts->queue, wave.emitted);
  });
  if (!fenced.ok()) {
    space_.quiesce();
  }
}

// Returns how long the count took. If it failed, the parts are left with nothing in them.
double WaveDecoder::await_count(Wave& wave) noexcept {
  const WaveCounts& counts = *wave.counts;
  const Status counted = guarded([&]() -> Status {
    GUNRAR_TRY(wave.count_failure);
    return synchronize(counts.finished);
  });
  if (counted.ok()) {
    return elapsed_ns(counts.started, counts.finished);
  }
  space_.quiesce();
  for (WavePart& part : wave.parts) {
    part.feed->fail(counted);
    part.first_block = part.end_block = 0;
    part.first_stretch = part.end_stretch = 0;
  }
  counts.totals.host[0] = {};
  return 0;
}

// The stream goes on in a later wave from the start of the block in which it is cut. That block is
// counted again, which gives the same stretches, and those that are out already are passed over.
void WaveDecoder::meter(Wave& wave, const SlabPlanner& planner) noexcept {
  WavePart& part = wave.parts.back();
  const uint32_t end_stretch = planner.end_of_metered_part(wave.metering->most_bytes);
  if (end_stretch == part.end_stretch) {
    return part.feed->report_metered(std::nullopt);
  }
  part.end_stretch = end_stretch;
  part.ends_member = false;
  part.ends_stream = false;

  const std::span<const BlockRecord> blocks = wave.blocks.host;
  const uint32_t index = first_where_not(part.first_block, part.end_block, [&](uint32_t each) {
    return blocks[each].first_stretch + blocks[each].stretches <= end_stretch;
  });
  const BlockRecord& block = blocks[index];
  Cursor resumption = wave.metering->start;
  if (index != part.first_block) {
    resumption.packed_offset += divide_up(blocks[index - 1].end_bit, 8) - part.input_offset;
    resumption.needed_bytes = rar5::kMaxBlockHeaderBytes;
  }
  resumption.done_stretches = end_stretch - block.first_stretch;
  resumption.has_parts = true;
  resumption.has_blocks = !block.starts_stream;
  resumption.has_tables = block.table_set != BlockRecord::kNoTables;
  if (const Status carried = guarded([&] { return carry_from_block(wave, block); });
      !carried.ok()) {
    part.feed->fail(carried);
  }
  part.feed->report_metered(resumption);
}

Status WaveDecoder::emit(const WaveView& wave, Slab& slab) {
  const Queue& queue = space_.queues.emit;
  GUNRAR_TRY(slab.plans.upload(slab.parts.size(), queue));
  GUNRAR_TRY(check(cudaMemsetAsync(slab.results.device.data(), 0,
                                   slab.parts.size() * sizeof(PartResult), queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kEmitStart], queue));
  GUNRAR_TRY(check(emit_tokens(wave, slab.view, queue.get())));
  GUNRAR_TRY(slab.declared_filters.download(slab.filter_count, queue));
  return record(slab.marks[Slab::kEmitted], queue);
}

Status WaveDecoder::resolve(const Wave& wave, Slab& slab,
                            const std::optional<SlabPlanner::OpenEnd>& open_end) {
  const SlabView& view = slab.view;
  const SlabPart& first = slab.parts.front();
  const SlabPart& last = slab.parts.back();
  const Queue& queue = space_.queues.resolve;
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kResolve));
  GUNRAR_TRY(make_wait(queue, slab.marks[Slab::kEmitted]));
  GUNRAR_TRY(record(slab.marks[Slab::kResolveStart], queue));
  // A download wants its bytes early. Without one, the GPU is fuller if this fills the gaps that
  // decoding leaves: on the H100, by a tenth.
  const bool yields = !wave.bound_for_host;
  const HistoryView history = first.starts_stream ? HistoryView() : first.state->history.view();
  GUNRAR_TRY(check(resolve_matches(view, history, space_.shared_cells, yields, queue.get())));

  // A history is freed as soon as its stream is over, since the next may need the budget.
  if (!open_end || open_end->starts_here) {
    first.state->history = {};
    last.state->history = {};
  }
  // The history takes its bytes before the filters change them.
  if (open_end) {
    const Status kept = last.state->history.append(slab.bytes.data() + open_end->first_byte,
                                                   view.size - open_end->first_byte,
                                                   open_end->reach, space_.heap, queue);
    if (!kept.ok()) {
      last.feed->fail(kept);
    }
  }
  return record(slab.marks[Slab::kResolved], queue);
}

}  // namespace gunrar::gpu
