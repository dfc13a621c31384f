#include "cuda/wave_counter.hpp"

namespace gunrar::gpu {

Status queue_count(const Config& config, const Workspace& space, const Wave& wave) {
  GUNRAR_TRY(config.checkpoint(Checkpoint::kDecode));
  const Queue& queue = space.count_queue;
  const Tally& tally = *wave.tally;
  const WaveView view = wave.view();
  GUNRAR_TRY(copy_by_kernel(tally.effects, &space.carry->effect, 1, queue));
  GUNRAR_TRY(copy_by_kernel(tally.table_sets + BlockRecord::kCarriedTables, &space.carry->tables, 1,
                            queue));
  GUNRAR_TRY(make_wait(queue, wave.uploaded));
  GUNRAR_TRY(record(tally.started, queue));
  GUNRAR_TRY(check(read_table_sets(view, queue.get())));
  GUNRAR_TRY(check(count_stretches(view, queue.get())));
  GUNRAR_TRY(check(scan_effects(view, space.scan_scratch, space.scan_scratch_size, queue.get())));
  GUNRAR_TRY(tally.totals.download(wave.stretch_count + 1, queue));
  GUNRAR_TRY(record(tally.finished, queue));
  GUNRAR_TRY(copy_by_kernel(&space.carry->effect.recent, &tally.effects[wave.stretch_count].recent,
                            1, queue));
  return copy_by_kernel(&space.carry->tables, tally.table_sets + wave.last_table_set, 1, queue);
}

}  // namespace gunrar::gpu
