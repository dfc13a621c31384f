#include "cuda/slab_delivery.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gunrar::gpu {
namespace {

// Bytes that nobody wants are downloaded too, if the gap is no longer than this.
constexpr int32_t kMaxGapBytes = 256 * kKiB;
constexpr size_t kTaskBytes = 256 * kKiB;
// Finishing a member costs about as much as copying this many bytes.
constexpr size_t kFinishCostBytes = 1 * kKiB;

}  // namespace

SlabDelivery::SlabDelivery(const Config& config, Workspace& space, ThreadPool& pool)
    : config_(config), space_(space), pool_(pool) {
  progress_.reserve(kMaxWaveParts);
}

void SlabDelivery::deliver(Slab& slab) noexcept {
  progress_.assign(slab.pieces.size(), Progress::kWaiting);
  if (!slab.pieces.front().starts_stream) {
    slab.pieces.front().failure.update(open_failure_);
  }
  spread_failures(slab);
  const Status delivered = guarded([&]() -> Status {
    plan_transfers(slab);
    if (slab.launched) {
      GUNRAR_TRY(synchronize(slab.marks[Slab::kDone]));
      GUNRAR_TRY(synchronize(slab.marks[Slab::kDownloaded]));
      book_time(slab);
    }
    return run_transfers(slab);
  });
  if (!delivered.ok()) {
    space_.quiesce();
    for (size_t i = 0; i < slab.pieces.size(); ++i) {
      if (progress_[i] == Progress::kWaiting) {
        slab.pieces[i].failure.update(delivered);
      }
    }
    spread_failures(slab);
    for (uint32_t i = 0; i < slab.pieces.size(); ++i) {
      if (!slab.pieces[i].failure.ok() && progress_[i] != Progress::kHandedBack) {
        end_piece(slab, i);
      }
    }
  }
  open_failure_ = slab.pieces.back().failure;
  report_streams(slab);
}

// A stream that is handed back must have no other piece in progress beside it.
void SlabDelivery::spread_failures(Slab& slab) {
  std::vector<Piece>& pieces = slab.pieces;
  for (size_t i = 1; i < pieces.size(); ++i) {
    if (!pieces[i].starts_stream && !pieces[i - 1].failure.ok()) {
      pieces[i].failure.update(pieces[i - 1].failure);
    }
  }
  for (size_t i = pieces.size() - 1; i > 0; --i) {
    if (!pieces[i].starts_stream && !pieces[i].failure.ok()) {
      pieces[i - 1].failure.update(pieces[i].failure);
    }
  }
}

// Each job gets the share of the slab's time that it has of its bytes.
void SlabDelivery::book_time(const Slab& slab) const {
  const auto between = [&](Slab::Mark from, Slab::Mark to) {
    return elapsed_ns(slab.marks[from], slab.marks[to]);
  };
  const double decode_ns = slab.count_ns + between(Slab::kEmitStart, Slab::kEmitted);
  const double resolve_ns = between(Slab::kResolveStart, Slab::kResolved);
  const double filter_ns = between(Slab::kResolved, Slab::kFiltered);
  const double checksum_ns = between(Slab::kFiltered, Slab::kChecked);
  const double deliver_ns = between(Slab::kFiltered, Slab::kDownloaded);
  const double total = slab.pieces.back().range.end - slab.pieces.front().range.begin;
  for (auto first = slab.pieces.begin(); total > 0 && first != slab.pieces.end();) {
    JobLink& job = *first->job;
    const auto end = std::find_if(first, slab.pieces.end(),
                                  [&](const Piece& piece) { return piece.job != &job; });
    const double share = ((end - 1)->range.end - first->range.begin) / total;
    job.counters.decode_ns += static_cast<uint64_t>(share * decode_ns);
    job.counters.resolve_ns += static_cast<uint64_t>(share * resolve_ns);
    job.counters.filter_ns += static_cast<uint64_t>(share * filter_ns);
    job.counters.checksum_ns += static_cast<uint64_t>(share * checksum_ns);
    job.counters.deliver_ns += static_cast<uint64_t>(share * deliver_ns);
    first = end;
  }
}

void SlabDelivery::plan_transfers(const Slab& slab) {
  fragments_.clear();
  transfers_.assign(1, {});
  const auto capacity = static_cast<int32_t>(space_.download_capacity);
  for (uint32_t i = 0; i < slab.pieces.size(); ++i) {
    const Piece& piece = slab.pieces[i];
    const bool staged =
        piece.failure.ok() && piece.size() != 0 && piece.member->needs_bytes(piece.placed);
    ByteRange left = staged ? piece.range : ByteRange{};
    do {
      ByteRange taken{};
      if (staged) {
        // A piece is split only if no buffer could hold it, so few files are half written at a
        // time.
        const ByteRange held = transfers_.back().range;
        if (held.begin != held.end &&
            (left.begin - held.end > kMaxGapBytes || left.end - held.begin > capacity)) {
          transfers_.push_back({{}, fragments_.size(), 0});
        }
        ByteRange& range = transfers_.back().range;
        range.begin = range.begin == range.end ? left.begin : range.begin;
        range.end = std::min(left.end, range.begin + capacity);
        taken = {left.begin, range.end};
        left.begin = range.end;
      }
      fragments_.push_back({i, taken, left.begin == left.end});
      transfers_.back().end_fragment = fragments_.size();
    } while (left.begin != left.end);
  }
}

Status SlabDelivery::run_transfers(Slab& slab) {
  constexpr size_t kBuffers = Workspace::kDownloadBuffers;
  size_t started = 0;
  for (size_t index = 0; index < transfers_.size(); ++index) {
    for (; started < std::min(index + kBuffers, transfers_.size()); ++started) {
      GUNRAR_TRY(start_transfer(slab, started));
    }
    const Transfer& transfer = transfers_[index];
    if (transfer.range.begin != transfer.range.end) {
      GUNRAR_TRY(synchronize(space_.download_events[index % kBuffers]));
    }
    GUNRAR_TRY(config_.checkpoint(Checkpoint::kDownload));
    consume(slab, transfer, space_.download_buffers[index % kBuffers].data());
  }
  return {};
}

Status SlabDelivery::start_transfer(const Slab& slab, size_t index) {
  const ByteRange range = transfers_[index].range;
  const size_t size = range.end - range.begin;
  if (size == 0) {
    return {};
  }
  const size_t place = index % Workspace::kDownloadBuffers;
  StagingBuffer& buffer = space_.download_buffers[place];
  GUNRAR_TRY(buffer.reserve(size, space_.download_capacity));
  GUNRAR_TRY(copy(buffer.data(), slab.bytes + range.begin, size, space_.staging_queue));
  return record(space_.download_events[place], space_.staging_queue);
}

void SlabDelivery::consume(Slab& slab, const Transfer& transfer, const uint8_t* staged) {
  task_starts_.clear();
  size_t cost = kTaskBytes;
  for (size_t i = transfer.first_fragment; i < transfer.end_fragment; ++i) {
    if (cost >= kTaskBytes) {
      task_starts_.push_back(i);
      cost = 0;
    }
    cost += fragments_[i].range.end - fragments_[i].range.begin + kFinishCostBytes;
  }
  task_starts_.push_back(transfer.end_fragment);
  pool_.for_each(task_starts_.size() - 1, [&](size_t task) {
    // Threads would fight over a job's counter if each piece added to it.
    JobLink* job = nullptr;
    uint64_t bytes = 0;
    const auto book_bytes = [&] {
      if (bytes != 0) {
        job->counters.gpu_bytes += std::exchange(bytes, 0);
      }
    };
    for (size_t i = task_starts_[task]; i < task_starts_[task + 1]; ++i) {
      const Fragment& fragment = fragments_[i];
      Piece& piece = slab.pieces[fragment.piece];
      if (fragment.range.begin != fragment.range.end) {
        show(piece, fragment.range, staged + (fragment.range.begin - transfer.range.begin));
      }
      if (fragment.ends_piece) {
        if (piece.failure.ok()) {
          if (job != piece.job) {
            book_bytes();
            job = piece.job;
          }
          bytes += piece.size();
        }
        end_piece(slab, fragment.piece);
      }
    }
    book_bytes();
  });
}

void SlabDelivery::show(Piece& piece, ByteRange range, const uint8_t* bytes) {
  const size_t size = range.end - range.begin;
  // One thread cannot copy as fast as PCIe delivers.
  const bool copied_here =
      !piece.placed && piece.placement.address != nullptr && size > 2 * kTaskBytes;
  if (copied_here) {
    const StageTimer timer(piece.job->counters.deliver_ns);
    uint8_t* to = piece.placement.address + (range.begin - piece.range.begin);
    pool_.for_each(divide_up(size, kTaskBytes), [&](size_t task) {
      const size_t offset = task * kTaskBytes;
      std::memcpy(to + offset, bytes + offset, std::min(kTaskBytes, size - offset));
    });
  }
  piece.member->show({bytes, size}, piece.placed || copied_here);
}

void SlabDelivery::end_piece(Slab& slab, uint32_t index) {
  const Piece& piece = slab.pieces[index];
  if (!piece.failure.ok()) {
    if (piece.ends_stream) {
      progress_[index] = Progress::kHandedBack;
      piece.job->stream_returned(*piece.stream, piece.failure);
    }
    return;
  }
  Member& member = *piece.member;
  const PartResult& result = slab.results.host[index];
  if (result.faulty != 0 || piece.bad_filter) {
    member.fail_decoding();
  }
  if (piece.size() != 0) {
    member.account(piece.size(), ~result.crc_register);
  }
  progress_[index] = Progress::kDelivered;
  if (piece.ends_member) {
    member.finish();
  }
}

void SlabDelivery::report_streams(const Slab& slab) const {
  JobLink* job = nullptr;
  size_t count = 0;
  for (const Piece& piece : slab.pieces) {
    if (!piece.ends_stream || !piece.failure.ok()) {
      continue;
    }
    if (piece.job != job) {
      if (count != 0) {
        job->streams_finished(std::exchange(count, 0));
      }
      job = piece.job;
    }
    ++count;
  }
  if (count != 0) {
    job->streams_finished(count);
  }
}

}  // namespace gunrar::gpu
