// A context's decoders, with the memory that they may use.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "cpu/stream_decoder.hpp"

namespace gunrar::cpu {

// Faulting a window in costs more than decoding a small stream, so idle decoders are kept. They go
// when the budget runs short, or when nobody has wanted them for a while. Thread-safe.
class DecoderPool {
 public:
  struct GiveBack {
    DecoderPool* pool = nullptr;
    Codec family = Codec::kStored;
    void operator()(StreamDecoder* decoder) const noexcept { pool->keep(family, decoder); }
  };
  // The decoder must be stopped before it is let go.
  using Lease = std::unique_ptr<StreamDecoder, GiveBack>;

  DecoderPool(const Tuning& tuning, unsigned threads, MemoryBudget& budget);

  [[nodiscard]] const Tuning& tuning() const { return tuning_; }
  [[nodiscard]] MemoryBudget& budget() const { return budget_; }
  // Puts a decoder for `stream` in `lease`, with its memory reserved, and reuses the decoder that
  // `lease` has if the codec allows. Returns false if the memory is not free: `lease` is then empty
  // and `waiter` is woken later. Fails, with `lease` empty, if the stream can never fit the budget.
  Result<bool> try_equip(Lease& lease, const Stream& stream, MemoryBudget::Waiter& waiter);

  // Frees the decoders that have been idle since before `time_ns`, and says whether any are left.
  bool free_idle(uint64_t time_ns) noexcept;

 private:
  struct Idle {
    std::unique_ptr<StreamDecoder> decoder;
    uint64_t since_ns;
  };

  std::vector<Idle>& idle_of(Codec family) { return idle_[static_cast<size_t>(family)]; }
  std::unique_ptr<StreamDecoder> take(Codec family);
  void keep(Codec family, StreamDecoder* decoder) noexcept;

  const Tuning tuning_;
  const unsigned threads_;
  MemoryBudget& budget_;
  std::mutex mutex_;
  std::array<std::vector<Idle>, kCodecCount> idle_;  // by CodecTraits::family, the oldest first
};

}  // namespace gunrar::cpu
