#include "cuda/decode/wave_counter.hpp"

namespace gunrar::gpu {

Status queue_count(const Wave& wave) {
  const Queue& queue = wave.counts->queue;
  GUNRAR_TRY(make_wait(queue, wave.uploaded));
  // On the queue of uploads, the blocks would wait behind the waves that are read ahead.
  GUNRAR_TRY(wave.blocks.upload(wave.block_count, queue));
  GUNRAR_TRY(record(wave.counts->started, queue));
  return wave.front_end->queue_count(wave);
}

// The Carry comes from the stream of the first part and goes to that of the last. A stream that
// starts in the wave makes no use of what it is given.
Status queue_scan(const Workspace& space, const Wave& wave) {
  const WaveCounts& counts = *wave.counts;
  const ScanScratch& scratch = space.scan_scratch;
  const Queue& queue = counts.queue;
  const Carry* from = wave.parts.front().state->carry;
  Carry* to = wave.parts.back().state->carry;
  GUNRAR_TRY(wave.is_mended ? wave.blocks.upload(wave.block_count, queue) : Status());
  GUNRAR_TRY(make_wait(queue, scratch.released));
  GUNRAR_TRY(copy_by_kernel(counts.effects.data(), &from->effect, 1, queue));
  GUNRAR_TRY(
      check(scan_effects(wave.view(), wave.is_mended ? scratch.ordered_effects.data() : nullptr,
                         scratch.for_cub.data(), scratch.for_cub.size(), queue.get())));
  GUNRAR_TRY(copy_by_kernel(&to->effect.recent,
                            &counts.effects.address_of(wave.stretch_count)->recent, 1, queue));
  GUNRAR_TRY(record(scratch.released, queue));
  GUNRAR_TRY(counts.totals.download(wave.stretch_count + 1, queue));
  return record(counts.finished, queue);
}

}  // namespace gunrar::gpu
