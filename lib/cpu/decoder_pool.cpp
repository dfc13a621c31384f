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

Status DecoderPool::check_fits(const Stream& stream) const {
  return has_parallel_path(stream.codec)
             ? budget_.check_fits("the dictionary", LzDecoder::window_bytes(stream))
             : Status();
}

// A stored member takes nothing of the budget. It may be the one that all others of its job wait
// for, and so must always be able to run.
uint64_t DecoderPool::bytes_for(const Stream& stream) const {
  if (stream.codec == Codec::kStored) {
    return 0;
  }
  if (!has_parallel_path(stream.codec)) {
    return legacy::kDecoderBytes;
  }
  return round_up(LzDecoder::window_bytes(stream) + LzDecoder::buffer_bytes(stream, threads_) +
                      stream.codec_state_bytes,
                  kGranuleBytes);
}

Result<bool> DecoderPool::try_equip(Lease& lease, const Stream& stream,
                                    MemoryBudget::Waiter& waiter) {
  GUNRAR_TRY(check_fits(stream));
  const Codec family = traits_of(stream.codec).family;
  const uint64_t bytes = bytes_for(stream);
  // While others wait for memory, a job of many streams gives its own back after each.
  if (lease && (lease.get_deleter().family != family || budget_.has_waiters())) {
    lease.reset();
  }
  std::unique_ptr<StreamDecoder> decoder(lease.release());
  if (!decoder) {
    decoder = take(family);
  }
  if (!budget_.try_reserve(decoder->reservation, bytes, &waiter)) {
    if (const Status refusal = waiter.take_refusal(); !refusal.ok()) {
      stream.job().interrupt(refusal);
    }
    return false;
  }
  decoder->reservation.note_use(stream.job().dependent_queue());
  lease = Lease(decoder.release(), {this, family});
  return true;
}

std::unique_ptr<StreamDecoder> DecoderPool::take(Codec family) {
  if (const std::lock_guard lock(mutex_); !idle_of(family).empty()) {
    std::unique_ptr<StreamDecoder> decoder = std::move(idle_of(family).back().decoder);
    idle_of(family).pop_back();
    return decoder;
  }
  if (family == Codec::kStored) {
    return std::make_unique<StoredDecoder>(budget_);
  }
  if (!has_parallel_path(family)) {
    return std::make_unique<LegacyDecoder>();
  }
  return std::make_unique<LzDecoder>(family, tuning_, budget_);
}

void DecoderPool::keep(Codec family, StreamDecoder* decoder) noexcept {
  std::unique_ptr<StreamDecoder> owned(decoder);
  if (owned->reservation.bytes() > kMostKeptBytes || owned->reservation.is_over_limit()) {
    return;
  }
  static_cast<void>(guarded([&] {
    const std::lock_guard lock(mutex_);
    idle_of(family).push_back({std::move(owned), now_ns()});
    return Status();
  }));
  // A waiter joins the line before it has the idle decoders freed, so one of the two sees the
  // other.
  if (family != Codec::kStored && budget_.has_waiters()) {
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
