#include "cuda/slab_finisher.hpp"

#include <algorithm>

namespace gunrar::gpu {
namespace {

bool is_pinned(const void* address) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess) {
    cudaGetLastError();
    return false;
  }
  return attributes.type == cudaMemoryTypeHost;
}

}  // namespace

void SlabFinisher::finish(Slab& slab) noexcept {
  // The bytes held over from a slab that failed here are lost.
  if (!slab.pieces.front().starts_stream) {
    slab.pieces.front().failure.update(open_failure_);
  }
  if (slab.launched) {
    if (const Status queued = guarded([&] { return queue_kernels(slab); }); !queued.ok()) {
      space_.quiesce();
      slab.launched = false;
      for (Piece& piece : slab.pieces) {
        piece.failure.update(queued);
      }
    }
  }
  open_failure_ = slab.pieces.back().failure;
}

Status SlabFinisher::queue_kernels(Slab& slab) {
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kFinish));
  const SlabView& view = slab.view;
  if (slab.filter_count != 0) {
    GUNRAR_TRY(synchronize(slab.marks[Slab::kEmitted]));
  }
  const Release release = release_final_bytes(slab);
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

// Given slab.declared_filters, fills slab.filter_tasks, slab.ranges and each piece's range.
SlabFinisher::Release SlabFinisher::release_final_bytes(Slab& slab) {
  const Piece& first = slab.pieces.front();
  if (first.starts_stream || !first.failure.ok()) {
    static_cast<void>(filters_.finish());
    held_bytes_ = 0;
  }
  Release release{0, held_bytes_, 0};
  uint32_t next_filter = 0;
  for (size_t i = 0; i < slab.pieces.size(); ++i) {
    Piece& piece = slab.pieces[i];
    const Extent& extent = slab.extents[i];
    const uint32_t end = i + 1 < slab.extents.size() ? slab.extents[i + 1].begin : slab.view.size;
    // Add this to a position in the slab to get one in the member.
    const uint64_t shift = extent.member_offset - extent.begin;
    for (; next_filter < extent.end_filter; ++next_filter) {
      const DeclaredFilter& declared = slab.declared_filters.host[next_filter];
      piece.bad_filter |=
          piece.failure.ok() && !filters_.declare(declared.position + shift, declared.code);
    }
    ready_filters_.clear();
    auto final_end = static_cast<int32_t>(filters_.release(end + shift, ready_filters_) - shift);
    if (piece.ends_member || !piece.failure.ok()) {
      piece.bad_filter |= !filters_.finish();
      final_end = static_cast<int32_t>(end);
    }
    if (piece.wanted) {
      for (const rar5::Filter& filter : ready_filters_) {
        slab.filter_tasks.host[release.filter_tasks++] = {
            static_cast<int32_t>(filter.start - shift), filter.length,
            static_cast<uint32_t>(filter.start), filter.type, filter.channels};
      }
    }
    piece.range = {static_cast<int32_t>(extent.begin - held_bytes_), final_end};
    slab.ranges.host[i] = piece.range;
    if (piece.failure.ok() && piece.placement.address != nullptr) {
      piece.placement.address += extent.member_offset - held_bytes_;
    } else {
      piece.placement = {};
    }
    held_bytes_ = end - final_end;
  }
  release.held_after = held_bytes_;
  return release;
}

Status SlabFinisher::gather_to_device(Slab& slab) const {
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
void SlabFinisher::download_to_pinned(Slab& slab) const {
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
