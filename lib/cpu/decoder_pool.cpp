#include "cpu/decoder_pool.hpp"

#include <algorithm>

#include "cpu/legacy/legacy_decoder.hpp"
#include "cpu/lz/lz_decoder.hpp"
#include "cpu/stored/stored_decoder.hpp"

namespace gunrar::cpu {
namespace {

// A decoder that is larger than this is rarely wanted again, and would be wasted on a small stream.
constexpr uint64_t kMostKeptBytes = 160 * kMiB;
// Reservations are rounded up, so that a run of small streams does not ask the budget for each.
constexpr uint64_t kGranuleBytes = kMiB;

}  // namespace

DecoderPool::DecoderPool(const Tuning& tuning, unsigned threads, MemoryBudget& budget)
    : tuning_(tuning), threads_(threads), budget_(budget) {}

DecoderPool::Kind DecoderPool::kind_of(const Stream& stream) {
  if (has_parallel_path(stream.codec)) {
    return is_rar5(stream.codec) ? kRar5 : kRar29;
  }
  return stream.codec == Codec::kStored ? kStored : kLegacy;
}

Status DecoderPool::check_fits(const Stream& stream) const {
  return has_parallel_path(stream.codec)
             ? budget_.check_fits("the dictionary", LzDecoder::window_bytes(stream))
             : Status();
}

// A stored member takes nothing of the budget. It may be the one that all others of its job wait
// for, and so must always be able to run.
uint64_t DecoderPool::bytes_for(const Stream& stream) const {
  switch (kind_of(stream)) {
    case kRar5:
    case kRar29:
      return round_up(LzDecoder::window_bytes(stream) + LzDecoder::buffer_bytes(stream, threads_) +
                          stream.model_bytes,
                      kGranuleBytes);
    case kLegacy:
      return legacy::kDecoderBytes;
    default:
      return 0;
  }
}

Result<bool> DecoderPool::try_equip(Lease& lease, const Stream& stream,
                                    MemoryBudget::Waiter& waiter) {
  GUNRAR_TRY(check_fits(stream));
  const Kind kind = kind_of(stream);
  const uint64_t bytes = bytes_for(stream);
  // While others wait for memory, a job of many streams gives its own back after each.
  if (lease && (lease.get_deleter().kind != kind || budget_.has_waiters())) {
    lease.reset();
  }
  std::unique_ptr<StreamDecoder> decoder(lease.release());
  if (!decoder) {
    decoder = take(kind);
  }
  if (!budget_.try_reserve(decoder->reservation, bytes, &waiter)) {
    if (const Status refusal = waiter.take_refusal(); !refusal.ok()) {
      stream.job().interrupt(refusal);
    }
    return false;
  }
  decoder->reservation.note_use(stream.job().dependent_queue());
  lease = Lease(decoder.release(), {this, kind});
  return true;
}

std::unique_ptr<StreamDecoder> DecoderPool::take(Kind kind) {
  if (const std::lock_guard lock(mutex_); !idle_[kind].empty()) {
    std::unique_ptr<StreamDecoder> decoder = std::move(idle_[kind].back().decoder);
    idle_[kind].pop_back();
    return decoder;
  }
  switch (kind) {
    case kRar5:
      return std::make_unique<LzDecoder>(Codec::kRar50, tuning_, budget_);
    case kRar29:
      return std::make_unique<LzDecoder>(Codec::kRar29, tuning_, budget_);
    case kLegacy:
      return std::make_unique<LegacyDecoder>();
    default:
      return std::make_unique<StoredDecoder>(budget_);
  }
}

void DecoderPool::keep(Kind kind, StreamDecoder* decoder) noexcept {
  std::unique_ptr<StreamDecoder> owned(decoder);
  if (owned->reservation.bytes() > kMostKeptBytes || owned->reservation.is_over_limit()) {
    return;
  }
  static_cast<void>(guarded([&] {
    const std::lock_guard lock(mutex_);
    idle_[kind].push_back({std::move(owned), now_ns()});
    return Status();
  }));
  // A waiter joins the line before it has the idle decoders freed, so one of the two sees the
  // other.
  if (kind != kStored && budget_.has_waiters()) {
    free_idle(UINT64_MAX);
  }
}

bool DecoderPool::free_idle(uint64_t time_ns) noexcept {
  bool any_left = false;
  for (std::vector<Idle>& idle : idle_) {
    while (true) {
      std::unique_ptr<StreamDecoder> freed_after_unlocking;
      const std::lock_guard lock(mutex_);
      if (idle.empty() || idle.front().since_ns >= time_ns) {
        any_left |= !idle.empty();
        break;
      }
      freed_after_unlocking = std::move(idle.front().decoder);
      idle.erase(idle.begin());
    }
  }
  return any_left;
}

}  // namespace gunrar::cpu
