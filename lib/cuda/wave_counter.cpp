#include "cuda/wave_counter.hpp"

namespace gunrar::gpu {

Status queue_count(const Config& config, const Workspace& space, const Wave& wave) {
  GUNRAR_TRY(config.checkpoint(Checkpoint::kDecode));
  const Tally& tally = *wave.tally;
  const Queue& queue = tally.queue;
  const WaveView view = wave.view();
  Carry& carry = *space.carry;
  GUNRAR_TRY(make_wait(queue, wave.uploaded));
  GUNRAR_TRY(record(tally.started, queue));
  GUNRAR_TRY(check(read_table_sets(view, queue.get())));

  GUNRAR_TRY(make_wait(queue, space.tables_carried));
  GUNRAR_TRY(
      copy_by_kernel(tally.table_sets + BlockRecord::kCarriedTables, &carry.tables, 1, queue));
  GUNRAR_TRY(copy_by_kernel(&carry.tables, tally.table_sets + wave.last_table_set, 1, queue));
  GUNRAR_TRY(record(space.tables_carried, queue));
  GUNRAR_TRY(check(count_stretches(view, queue.get())));

  // This also gives the scan's scratch to one wave at a time.
  GUNRAR_TRY(make_wait(queue, space.effect_carried));
  GUNRAR_TRY(copy_by_kernel(tally.effects, &carry.effect, 1, queue));
  GUNRAR_TRY(check(scan_effects(view, space.scan_scratch, space.scan_scratch_size, queue.get())));
  GUNRAR_TRY(
      copy_by_kernel(&carry.effect.recent, &tally.effects[wave.stretch_count].recent, 1, queue));
  GUNRAR_TRY(record(space.effect_carried, queue));
  GUNRAR_TRY(tally.totals.download(wave.stretch_count + 1, queue));
  return record(tally.finished, queue);
}

}  // namespace gunrar::gpu
