#include "cuda/decode/wave_counter.hpp"

namespace gunrar::gpu {

// The Carry comes from the stream of the first part and goes to that of the last. A stream that
// starts in the wave makes no use of what it is given.
Status queue_count(const Workspace& space, const Wave& wave) {
  const WaveCounts& counts = *wave.counts;
  const CountScratch& scratch = space.count_scratch;
  const Queue& queue = counts.queue;
  const WaveView view = wave.view();
  GUNRAR_TRY(make_wait(queue, wave.uploaded));
  // On the queue of uploads, the blocks would wait behind the waves that are read ahead.
  GUNRAR_TRY(wave.blocks.upload(wave.block_count, queue));
  GUNRAR_TRY(record(counts.started, queue));
  // Only RAR5 reads its tables on the GPU.
  if (wave.has_rar5) {
    GUNRAR_TRY(check(read_table_sets(view, queue.get())));
    GUNRAR_TRY(make_wait(queue, scratch.tables_carried));
    GUNRAR_TRY(copy_by_kernel(counts.table_sets.address_of(BlockRecord::kCarriedTables),
                              &wave.parts.front().state->carry->tables, 1, queue));
    GUNRAR_TRY(copy_by_kernel(&wave.parts.back().state->carry->tables,
                              counts.table_sets.address_of(wave.last_table_set), 1, queue));
    GUNRAR_TRY(record(scratch.tables_carried, queue));
  }
  return check(count_stretches(view, 0, queue.get()));
}

Status queue_scan(const Workspace& space, const Wave& wave) {
  const WaveCounts& counts = *wave.counts;
  const CountScratch& scratch = space.count_scratch;
  const Queue& queue = counts.queue;
  const WaveView view = wave.view();
  const Carry* from = wave.parts.front().state->carry;
  Carry* to = wave.parts.back().state->carry;
  // This also gives the scan's scratch to one wave at a time.
  GUNRAR_TRY(make_wait(queue, scratch.effect_carried));
  GUNRAR_TRY(copy_by_kernel(counts.effects.data(), &from->effect, 1, queue));
  GUNRAR_TRY(check(scan_effects(view, scratch.scan.data(), scratch.scan.size(), queue.get())));
  GUNRAR_TRY(copy_by_kernel(&to->effect.recent,
                            &counts.effects.address_of(wave.stretch_count)->recent, 1, queue));
  GUNRAR_TRY(record(scratch.effect_carried, queue));
  GUNRAR_TRY(counts.totals.download(wave.stretch_count + 1, queue));
  return record(counts.finished, queue);
}

}  // namespace gunrar::gpu
