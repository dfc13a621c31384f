#include "cuda/deliver/slab_finisher.hpp"

#include <algorithm>

namespace gunrar::gpu {
namespace {

// Cuts the final bytes of the part numbered `index` where its frames end.
void list_ranges(Slab& slab, size_t index) {
  const SlabPart& part = slab.parts[index];
  int32_t begin = part.range.begin;
  for (uint32_t frame = part.first_frame; frame < part.end_frame; ++frame) {
    const int32_t end = std::max(begin, static_cast<int32_t>(slab.frame_ends[frame].place));
    slab.ranges.host[index + frame] = {std::exchange(begin, end), end};
  }
  slab.ranges.host[index + part.end_frame] = {begin, part.range.end};
}

// Makes the part's placement that of its final bytes, which start at `offset` in its member.
void place(SlabPart& part, uint64_t offset) {
  if (part.is_dropped) {
    part.place_at({});
  } else if (part.address != nullptr) {
    part.address += offset;
  } else if (part.is_placed_late && part.size() != 0) {
    part.place_at(part.feed->job.destination->place(part.member->slot(), offset, part.size()));
  }
}

}  // namespace

void SlabFinisher::finish(Slab& slab) noexcept {
  slab.note_dropped_parts();
  if (slab.launched) {
    if (const Status queued = guarded([&] { return queue_kernels(slab); }); !queued.ok()) {
      space_.quiesce();
      slab.launched = false;
      slab.fail(queued);
    }
  }
}

Status SlabFinisher::queue_kernels(Slab& slab) {
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kFinish));
  const SlabView& view = slab.view;
  if (slab.filter_count != 0) {
    GUNRAR_TRY(synchronize(slab.marks[Slab::kEmitted]));
  }
  const Release release = release_final_bytes(slab);
  const uint32_t ranges = slab.range_count();
  GUNRAR_TRY(make_wait(space_.queues.finish, slab.marks[Slab::kResolved]));
  GUNRAR_TRY(move_held_bytes(slab, release));
  const Queue& queue = release.predicts ? slab.own_queue : space_.queues.finish;
  const FilterTask* tasks = slab.filter_tasks.device.data();
  GUNRAR_TRY(slab.filter_tasks.upload(release.filter_tasks, space_.queues.finish));
  if (release.predicts) {
    GUNRAR_TRY(record(slab.marks[Slab::kJoined], space_.queues.finish));
    GUNRAR_TRY(make_wait(queue, slab.marks[Slab::kJoined]));
    GUNRAR_TRY(check(undo_predictions(view, tasks, release.filter_tasks, queue.get())));
  }
  GUNRAR_TRY(check(apply_filters(view, tasks, release.filter_tasks, queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kFiltered], queue));
  GUNRAR_TRY(hash_whole_members(slab));
  GUNRAR_TRY(make_wait(space_.queues.download, slab.marks[Slab::kFiltered]));
  download_to_pinned(slab);
  GUNRAR_TRY(gather_to_device(slab));
  GUNRAR_TRY(record(slab.marks[Slab::kDownloaded], space_.queues.download));

  const ByteRange extent{slab.parts.front().range.begin, slab.parts.back().range.end};
  GUNRAR_TRY(slab.ranges.upload(ranges, queue));
  GUNRAR_TRY(check(compute_crcs(view, slab.ranges.device.data(), ranges, extent,
                                space_.crc_tables.device.data(), queue.get())));
  GUNRAR_TRY(record(slab.marks[Slab::kChecked], queue));
  GUNRAR_TRY(slab.results.download(ranges, queue));
  return record(slab.marks[Slab::kDone], queue);
}

// A filter needs all its bytes at once. Those that one slab ends with are saved, still unfiltered,
// and put back just before the start of the stream's next slab.
Status SlabFinisher::move_held_bytes(const Slab& slab, const Release& release) const {
  const Queue& queue = space_.queues.finish;
  GUNRAR_TRY(copy_by_kernel(slab.bytes.data() - release.held_before,
                            slab.parts.front().state->held.get(), release.held_before, queue));
  DeviceHeap::Allocation& held = slab.parts.back().state->held;
  if (release.held_after != 0 && held == nullptr) {
    Result<DeviceHeap::Allocation> allocation = space_.heap.allocate(lz::kMaxFilterLength, queue);
    GUNRAR_TRY(allocation);
    held = std::move(*allocation);
  }
  return copy_by_kernel(held.get(), slab.bytes.data() + slab.view.size - release.held_after,
                        release.held_after, queue);
}

// A byte is final once no filter is still to change it. Given slab.declared_filters, this fills
// slab.filter_tasks, slab.ranges and each part's range.
SlabFinisher::Release SlabFinisher::release_final_bytes(Slab& slab) {
  Release release;
  uint32_t next_filter = 0;
  for (size_t i = 0; i < slab.parts.size(); ++i) {
    SlabPart& part = slab.parts[i];
    lz::FilterQueue& filters = part.state->filters;
    uint32_t& held_bytes = part.state->held_bytes;
    if (part.starts_stream || part.is_dropped) {
      filters.clear();
      part.state->filter_state.reset();
      held_bytes = 0;
    }
    // Every part but the last ends its member, so only the first can have bytes held for it.
    GUNRAR_ASSERT(i == 0 || held_bytes == 0);
    release.held_before += held_bytes;
    const uint32_t end = i + 1 < slab.parts.size() ? slab.parts[i + 1].begin : slab.view.size;
    // Add this to a position in the slab to get one in the member.
    const uint64_t shift = part.member_offset - part.begin;
    for (; next_filter < part.end_filter; ++next_filter) {
      const DeclaredFilter& declared = slab.declared_filters.host[next_filter];
      if (!part.is_dropped) {
        part.filter_fault.update(slab.front_end->declare_filter(
            slab, *part.state, declared.position + shift, declared.code));
      }
    }
    ready_filters_.clear();
    auto final_end = static_cast<int32_t>(
        filters.has_waiting() ? filters.release(end + shift, ready_filters_) - shift : end);
    if (part.ends_member || part.is_dropped) {
      if (final_end != static_cast<int32_t>(end) ||
          (filters.has_waiting() && has_strict_bounds(part.codec))) {
        part.filter_fault.update(invalid_data());
      }
      filters.clear();
      final_end = static_cast<int32_t>(end);
    }
    if (part.wanted) {
      for (const lz::Filter& filter : ready_filters_) {
        slab.filter_tasks.host[release.filter_tasks++] = {
            .start = static_cast<int32_t>(filter.start - shift),
            .length = filter.length,
            .member_position = static_cast<uint32_t>(filter.start),
            .settings = filter.settings};
        release.predicts |= filter.settings.predicts();
      }
    }
    // What the CPU delivered before it handed the stream over is neither delivered nor checked
    // again.
    const uint64_t first_final = part.member_offset - held_bytes;
    part.range = {static_cast<int32_t>(part.begin - held_bytes), final_end};
    const uint64_t resumes_at = part.is_resumed ? part.member->resumes_at() : 0;
    const uint64_t repeated =
        std::min<uint64_t>(part.size(), resumes_at - std::min(resumes_at, first_final));
    part.range.begin += static_cast<int32_t>(repeated);
    list_ranges(slab, i);
    place(part, first_final + repeated);
    held_bytes = end - final_end;
    release.held_after = held_bytes;
  }
  return release;
}

// BLAKE2sp of one member takes the GPU several times as long as it takes a core. So the GPU hashes
// the members of which the slab could hold more than five, all at once, and the host the rest.
Status SlabFinisher::hash_whole_members(Slab& slab) const {
  constexpr size_t kLeastMembers = 6;
  const auto is_whole = [](const SlabPart& part) {
    return part.may_have_blake2 && part.wanted && !part.is_dropped && part.ends_member &&
           part.member_offset == 0 && !part.is_resumed;
  };
  size_t total_bytes = 0;
  for (const SlabPart& part : slab.parts) {
    total_bytes += is_whole(part) ? part.size() : 0;
  }
  // Such a member is downloaded in one transfer, so a failure of the GPU cannot leave the CPU with
  // a part of it, which the digest would not cover.
  const size_t most_bytes = std::min(
      {std::max<size_t>(total_bytes / kLeastMembers, 64 * kKiB), space_.plan.download_bytes});
  slab.hash_count = 0;
  for (SlabPart& part : slab.parts) {
    if (is_whole(part) && part.size() <= most_bytes) {
      part.hash = static_cast<uint16_t>(slab.hash_count++);
      slab.hash_tasks[part.hash].range = part.range;
    }
  }
  if (slab.hash_count == 0) {
    return {};
  }
  const Queue& queue = slab.own_queue;
  GUNRAR_TRY(make_wait(queue, slab.marks[Slab::kFiltered]));
  GUNRAR_TRY(
      check(compute_blake2sp(slab.view, slab.hash_tasks.data(), slab.hash_count, queue.get())));
  return record(slab.marks[Slab::kHashed], queue);
}

Status SlabFinisher::gather_to_device(Slab& slab) const {
  uint32_t count = 0;
  uint64_t total = 0;
  const uint8_t* from_end = nullptr;
  const uint8_t* to_end = nullptr;
  for (SlabPart& part : slab.parts) {
    if (!part.is_on_device) {
      continue;
    }
    const uint8_t* from = slab.bytes.data() + part.range.begin;
    if (count == 0 || from != from_end || part.address != to_end) {
      slab.copies.host[count++] = {from, part.address, 0};
    }
    total += part.size();
    slab.copies.host[count - 1].end = total;
    from_end = from + part.size();
    to_end = part.address + part.size();
    part.placed = true;
  }
  GUNRAR_TRY(slab.copies.upload(count, space_.queues.download));
  return check(gather_runs(slab.copies.device.data(), count, total, space_.queues.download.get()));
}

// Neighbouring members that are neighbours in the caller's pinned memory travel as one.
void SlabFinisher::download_to_pinned(Slab& slab) const {
  const auto to_host = [](const SlabPart& part) { return part.address && !part.is_on_device; };
  const auto is_pinned = [](const void* at) {
    return attributes_of(at).type == cudaMemoryTypeHost;
  };
  for (auto first = slab.parts.begin(); first != slab.parts.end();) {
    uint8_t* to = first->address;
    size_t size = 0;
    auto end = first;
    for (; end != slab.parts.end() && to_host(*end) && end->address == to + size; ++end) {
      size += end->size();
    }
    if (size != 0 && is_pinned(to) && is_pinned(to + size - 1)) {
      // The run may span two allocations, which CUDA refuses; it is staged then.
      const Status copied =
          copy(to, slab.bytes.data() + first->range.begin, size, space_.queues.download);
      std::for_each(first, end, [&](SlabPart& part) { part.placed = copied.ok(); });
    }
    first = std::max(end, first + 1);
  }
}

}  // namespace gunrar::gpu
