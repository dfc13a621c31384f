// The CPU backend: decodes a stream of any codec, on the calling thread and idle workers.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "codec/legacy/decoder.hpp"
#include "cpu/rar5_decoder.hpp"

namespace gunrar::cpu {

// Holds the buffers of one stream at a time, and keeps them for the next.
class StreamDecoder {
 public:
  explicit StreamDecoder(const Tuning& tuning) : rar5_(tuning) {}

  // Finishes every member of the stream, one way or another.
  void run(const Stream& stream) noexcept;

  // For a solid stream whose members become known one by one. Finishes the member.
  void run_next(Member& member, bool continues) noexcept;
  // Ends the stream, so that no later member can continue from it.
  void forget() noexcept;

 private:
  Status decode(const Stream& stream, bool continues);
  void copy_stored(Member& member);
  void decode_legacy(Member& member, bool continues);

  Rar5Decoder rar5_;
  bool rar5_stream_open_ = false;
  std::array<std::unique_ptr<legacy::Decoder>, 3> legacy_;
  Codec legacy_in_use_ = Codec::kUnknown;
  std::array<Pages, 2> stored_buffers_;
};

// A context's idle decoders.
class DecoderShelf {
 public:
  struct Return {
    DecoderShelf* shelf;
    void operator()(StreamDecoder* decoder) const noexcept;
  };
  using Lease = std::unique_ptr<StreamDecoder, Return>;

  explicit DecoderShelf(const Tuning& tuning) : tuning_(tuning) {}
  Lease take();

 private:
  Tuning tuning_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<StreamDecoder>> idle_;
};

}  // namespace gunrar::cpu
