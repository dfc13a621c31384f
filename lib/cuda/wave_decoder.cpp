#include "cuda/wave_decoder.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

constexpr uint64_t kHostSlabBytes = 32 * kMiB;

}  // namespace

void WaveDecoder::decode(Wave& wave) noexcept {
  const WaveView wave_view = wave.view();
  const Tally& tally = *wave.tally;
  const Status counted = guarded([&]() -> Status {
    GUNRAR_TRY(wave.count_failure);
    return synchronize(tally.finished);
  });
  double count_ns = 0;
  if (counted.ok()) {
    count_ns = elapsed_ns(tally.started, tally.finished);
  } else {
    space_.quiesce();
    for (Part& part : wave.parts) {
      part = {Share(part)};
      part.failure.update(counted);
    }
    tally.totals.host[0] = {};
  }

  const SlabPlanner::Limits limits{std::min({space_.slab_capacity, config_.slab_bytes,
                                             wave.bound_for_host ? kHostSlabBytes : UINT64_MAX}),
                                   space_.slab_token_capacity};
  for (planner_.start_wave(wave); !planner_.wave_done();) {
    Slab& slab = *space_.free_slabs.receive();
    planner_.cut(slab, limits);
    const Status launched = guarded([&]() -> Status {
      GUNRAR_TRY(emit(wave_view, slab));
      return resolve(wave, slab);
    });
    if (!launched.ok()) {
      space_.quiesce();
      planner_.fail_slab(slab, launched);
    }
    slab.launched = launched.ok();
    slab.count_ns = std::exchange(count_ns, 0);
    space_.decoded_slabs.send(slab);
  }
  // The last emit is the last to read the wave and its tally, so their next uses wait for it.
  const Status fenced = guarded([&]() -> Status {
    GUNRAR_TRY(record(wave.emitted, space_.emit_queue));
    return make_wait(tally.queue, wave.emitted);
  });
  if (!fenced.ok()) {
    space_.quiesce();
  }
}

Status WaveDecoder::emit(const WaveView& wave, Slab& slab) {
  const Queue& queue = space_.emit_queue;
  GUNRAR_TRY(slab.plans.upload(slab.pieces.size(), queue));
  GUNRAR_TRY(check(cudaMemsetAsync(slab.results.device, 0, slab.pieces.size() * sizeof(PartResult),
                                   queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kEmitStart], queue));
  GUNRAR_TRY(check(emit_tokens(wave, slab.view, queue.get())));
  GUNRAR_TRY(slab.declared_filters.download(slab.filter_count, queue));
  return record(slab.marks[Slab::kEmitted], queue);
}

Status WaveDecoder::resolve(const Wave& wave, Slab& slab) {
  const SlabView& view = slab.view;
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kResolve));
  const Queue& queue = space_.resolve_queue;
  GUNRAR_TRY(make_wait(queue, slab.marks[Slab::kEmitted]));
  GUNRAR_TRY(record(slab.marks[Slab::kResolveStart], queue));
  if (slab.pieces.front().starts_stream) {
    history_.restart();
  }
  // A download wants its bytes early. Without one, the GPU is fuller if this fills the gaps that
  // decoding leaves: on the H100, by a tenth.
  const bool yields = !wave.bound_for_host;
  GUNRAR_TRY(
      check(resolve_matches(view, history_.view(), space_.shared_cells, yields, queue.get())));
  // The history takes its bytes before the filters change them.
  if (const SlabPlanner::OpenEnd& open = planner_.open_end(); open.exists) {
    if (open.starts_here) {
      history_.restart();
    }
    const Status kept =
        history_.append(slab.bytes + open.first_byte, view.size - open.first_byte, open.reach);
    if (!kept.ok()) {
      planner_.fail_open_end(slab, kept);
    }
  }
  return record(slab.marks[Slab::kResolved], queue);
}

}  // namespace gunrar::gpu
