#include "cuda/wave_decoder.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

constexpr uint64_t kHostSlabBytes = 32 * kMiB;

bool is_pinned(const void* address) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) {
    cudaGetLastError();
    return false;
  }
  return attributes.type == cudaMemoryTypeHost;
}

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
    const SlabView view = planner_.cut(slab, limits);
    const Status launched = guarded([&]() -> Status {
      GUNRAR_TRY(emit(wave_view, slab, view));
      GUNRAR_TRY(resolve(wave, slab, view));
      return finalise(slab, view);
    });
    if (!launched.ok()) {
      space_.quiesce();
      planner_.fail_slab(slab, launched);
    }
    slab.launched = launched.ok();
    slab.count_ns = std::exchange(count_ns, 0);
    space_.decoded_slabs.send(slab);
  }
  // The last emit is the last to read the wave. A failure here shows in the slab as well.
  static_cast<void>(cudaStreamSynchronize(space_.emit_queue.get()));
}

Status WaveDecoder::emit(const WaveView& wave, Slab& slab, const SlabView& view) {
  const Queue& queue = space_.emit_queue;
  GUNRAR_TRY(slab.plans.upload(slab.pieces.size(), queue));
  GUNRAR_TRY(check(cudaMemsetAsync(slab.results.device, 0, slab.pieces.size() * sizeof(PartResult),
                                   queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kEmitStart], queue));
  GUNRAR_TRY(check(emit_tokens(wave, view, queue.get())));
  GUNRAR_TRY(slab.declared_filters.download(planner_.filter_count(), queue));
  return record(slab.marks[Slab::kEmitted], queue);
}

Status WaveDecoder::resolve(const Wave& wave, Slab& slab, const SlabView& view) {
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

// Filters, checksums and delivers. The host checks the filters while the GPU resolves.
Status WaveDecoder::finalise(Slab& slab, const SlabView& view) {
  if (planner_.filter_count() != 0) {
    GUNRAR_TRY(synchronize(slab.marks[Slab::kEmitted]));
  }
  const SlabPlanner::Release release = planner_.release(slab, view);
  const auto pieces = static_cast<uint32_t>(slab.pieces.size());
  const Queue& queue = space_.finish_queue;
  GUNRAR_TRY(make_wait(queue, slab.marks[Slab::kResolved]));
  GUNRAR_TRY(copy_by_kernel(slab.bytes - release.held_before, space_.held_bytes,
                            release.held_before, queue));
  GUNRAR_TRY(copy_by_kernel(space_.held_bytes, slab.bytes + view.size - release.held_after,
                            release.held_after, queue));
  GUNRAR_TRY(slab.filter_tasks.upload(release.filter_tasks, queue));
  GUNRAR_TRY(
      check(apply_filters(view, slab.filter_tasks.device, release.filter_tasks, queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kFiltered], queue));
  GUNRAR_TRY(make_wait(space_.download_queue, slab.marks[Slab::kFiltered]));
  download_to_pinned(slab);
  GUNRAR_TRY(gather_to_device(slab));
  GUNRAR_TRY(record(slab.marks[Slab::kDownloaded], space_.download_queue));

  const ByteRange extent{slab.pieces.front().range.begin, slab.pieces.back().range.end};
  GUNRAR_TRY(slab.ranges.upload(pieces, queue));
  GUNRAR_TRY(check(compute_crcs(view, slab.ranges.device, pieces, extent, space_.crc_tables.device,
                                queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kChecked], queue));
  GUNRAR_TRY(slab.results.download(pieces, queue));
  return record(slab.marks[Slab::kDone], queue);
}

Status WaveDecoder::gather_to_device(Slab& slab) {
  uint32_t count = 0;
  uint64_t total = 0;
  const uint8_t* from_end = nullptr;
  const uint8_t* to_end = nullptr;
  for (Piece& piece : slab.pieces) {
    if (!piece.placement.on_device) {
      continue;
    }
    const uint8_t* from = slab.bytes + piece.range.begin;
    if (count == 0 || from != from_end || piece.placement.address != to_end) {
      slab.copies.host[count++] = {from, piece.placement.address, 0};
    }
    total += piece.size();
    slab.copies.host[count - 1].end = total;
    from_end = from + piece.size();
    to_end = piece.placement.address + piece.size();
    piece.placed = true;
  }
  GUNRAR_TRY(slab.copies.upload(count, space_.download_queue));
  return check(gather_runs(slab.copies.device, count, total, space_.download_queue.get()));
}

// Neighbouring members that are neighbours in the caller's pinned memory travel as one.
void WaveDecoder::download_to_pinned(Slab& slab) {
  const auto to_host = [](const Piece& piece) {
    return piece.placement.address && !piece.placement.on_device;
  };
  for (auto first = slab.pieces.begin(); first != slab.pieces.end();) {
    uint8_t* to = first->placement.address;
    size_t size = 0;
    auto end = first;
    for (; end != slab.pieces.end() && to_host(*end) && end->placement.address == to + size;
         ++end) {
      size += end->size();
    }
    if (size != 0 && is_pinned(to) && is_pinned(to + size - 1)) {
      // The run may span two allocations, which CUDA refuses; it is staged then.
      const Status copied = copy(to, slab.bytes + first->range.begin, size, space_.download_queue);
      std::for_each(first, end, [&](Piece& piece) { piece.placed = copied.ok(); });
    }
    first = std::max(end, first + 1);
  }
}

}  // namespace gunrar::gpu
