#include "cuda/deliver/slab_delivery.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "crypto/blake2s.hpp"
#include "cuda/in_groups.hpp"
#include "scheduling/fault_in.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kDeliveryTaskBytes = 256 * kKiB;
// Finishing a member costs about as much as copying this many bytes.
constexpr size_t kFinishCostBytes = 1 * kKiB;

}  // namespace

void SlabDelivery::deliver(Slab& slab) noexcept {
  const Status delivered = guarded([&]() -> Status {
    if (!slab.launched) {
      return {};  // all its parts are dropped
    }
    GUNRAR_TRY(downloader_.begin(slab));
    fault_in_placements(slab);
    // Even a job that has been dropped must not end while the GPU may still write to its buffers.
    GUNRAR_TRY(synchronize(slab.marks[Slab::kDone]));
    GUNRAR_TRY(synchronize(slab.marks[Slab::kDownloaded]));
    GUNRAR_TRY(slab.hash_count != 0 ? synchronize(slab.marks[Slab::kHashed]) : Status());
    record_time(slab);
    slab.note_dropped_parts();
    for (size_t index = 0; index < downloader_.transfers().size(); ++index) {
      const Result<const uint8_t*> staged = downloader_.await(index);
      GUNRAR_TRY(staged);
      GUNRAR_TRY(config_.checkpoint(Checkpoint::kDownload));
      consume(slab, downloader_.transfers()[index], *staged);
    }
    return {};
  });
  if (!delivered.ok()) {
    space_.quiesce();
    slab.fail(delivered);
  }
  // A release may end the feed, and with it the job.
  for (const SlabPart& part : slab.parts) {
    if (part.needs_cpu && part.ends_member && !part.is_dropped) {
      part.feed->give_to_cpu(part.stream_index);
    }
    if (part.releases_feed) {
      if (part.promised_bytes != 0) {
        part.feed->promised_bytes -= part.promised_bytes;
        part.feed->wake();
      }
      part.feed->release();
    }
  }
}

// Members that follow each other in the caller's memory count as one buffer, with their padding.
void SlabDelivery::fault_in_placements(const Slab& slab) {
  constexpr uintptr_t kMostPaddingBytes = 4 * kKiB;
  uint8_t *begin = nullptr, *end = nullptr;
  for (const TransferPart& piece : downloader_.parts()) {
    if (piece.range.begin == piece.range.end || !piece.ends_part) {
      continue;
    }
    const SlabPart& part = slab.parts[piece.part];
    uint8_t* const address = part.address;
    if (part.placed || address == nullptr) {
      continue;
    }
    if (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(end) >=
        kMostPaddingBytes) {
      fault_in({begin, end}, workers_);
      begin = address;
    }
    end = address + part.size();
  }
  fault_in({begin, end}, workers_);
}

// Each job gets the share of the slab's time that it has of its bytes.
void SlabDelivery::record_time(Slab& slab) const {
  const auto between = [&](Slab::Mark from, Slab::Mark to) {
    return elapsed_ns(slab.marks[from], slab.marks[to]);
  };
  const double decode_ns = slab.count_ns + between(Slab::kEmitStart, Slab::kEmitted);
  const double resolve_ns = between(Slab::kResolveStart, Slab::kResolved);
  const double filter_ns = between(Slab::kResolved, Slab::kFiltered);
  const double checksum_ns = between(Slab::kFiltered, Slab::kChecked);
  const double deliver_ns = between(Slab::kFiltered, Slab::kDownloaded);
  const double total = slab.parts.back().range.end - slab.parts.front().range.begin;
  slab.for_each_feed([&](std::span<const SlabPart> own) {
    JobLink& job = own.front().feed->job;
    const double share = (own.back().range.end - own.front().range.begin) / std::max(total, 1.0);
    job.counters->decode_ns += static_cast<uint64_t>(share * decode_ns);
    job.counters->resolve_ns += static_cast<uint64_t>(share * resolve_ns);
    job.counters->filter_ns += static_cast<uint64_t>(share * filter_ns);
    job.counters->checksum_ns += static_cast<uint64_t>(share * checksum_ns);
    job.counters->deliver_ns += static_cast<uint64_t>(share * deliver_ns);
  });
}

void SlabDelivery::consume(Slab& slab, const Transfer& transfer, const uint8_t* staged) {
  const auto cost_of = [](const TransferPart& part) {
    return part.range.end - part.range.begin + kFinishCostBytes;
  };
  const std::span parts =
      downloader_.parts().subspan(transfer.first_part, transfer.end_part - transfer.first_part);
  for_each_group(workers_, parts, kDeliveryTaskBytes, cost_of, [&](auto group) {
    // Threads would contend for a job's counter if each part added to it.
    uint64_t bytes = 0;
    for (const TransferPart& piece : group) {
      const auto [index, range, ends_part] = piece;
      SlabPart& part = slab.parts[index];
      if (part.is_dropped) {
        continue;
      }
      if (part.hash != SlabPart::kNoHash) {
        part.member->take_digest(
            {.blake2 = std::bit_cast<Blake2s::Value>(slab.hash_tasks[part.hash].digest)});
      }
      if (range.begin != range.end) {
        show(part, range, staged + (range.begin - transfer.range.begin));
      }
      if (ends_part) {
        bytes += part.size();
        end_part(slab, index);
      }
      if (&piece == &group.back() || slab.parts[index + 1].feed != part.feed) {
        part.feed->job.counters->gpu_bytes += std::exchange(bytes, 0);
      }
    }
  });
}

void SlabDelivery::show(SlabPart& part, ByteRange range, const uint8_t* bytes) {
  const size_t size = range.end - range.begin;
  // One thread cannot copy as fast as PCIe delivers.
  const bool copied_here = !part.placed && part.address != nullptr && size > 2 * kDeliveryTaskBytes;
  if (copied_here) {
    const StageTimer timer(part.feed->job.counters->deliver_ns);
    uint8_t* to = part.address + (range.begin - part.range.begin);
    workers_.for_each(divide_up(size, kDeliveryTaskBytes), [&](size_t task) {
      const size_t offset = task * kDeliveryTaskBytes;
      std::memcpy(to + offset, bytes + offset, std::min(kDeliveryTaskBytes, size - offset));
    });
  }
  part.member->show({bytes, size}, part.placed || copied_here);
}

void SlabDelivery::end_part(Slab& slab, uint32_t index) {
  const SlabPart& part = slab.parts[index];
  Member& member = *part.member;
  member.fail_decoding(part.filter_fault);
  if (slab.results.host[index + part.first_frame].faulty != 0 && has_strict_bounds(part.codec)) {
    member.fail_decoding();
  }
  for (uint32_t frame = part.first_frame; frame <= part.end_frame; ++frame) {
    if (const auto [begin, end] = slab.ranges.host[index + frame]; begin != end) {
      member.account(end - begin, ~slab.results.host[index + frame].crc_register);
    }
    if (frame != part.end_frame) {
      member.end_frame(slab.frame_ends[frame].check);
    }
  }
  if (!part.ends_member || part.needs_cpu) {
    return;
  }
  if (part.feed->is_staged()) {
    part.feed->stager->finish_later(member);
  } else {
    member.finish();
  }
}

}  // namespace gunrar::gpu
