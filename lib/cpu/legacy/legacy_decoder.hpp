// Streams of RAR 1.5 and RAR 2.0, which one thread decodes from start to end.
#pragma once

#include <memory>
#include <utility>

#include "codec/legacy/decoder.hpp"
#include "cpu/stream_decoder.hpp"

namespace gunrar::cpu {

class LegacyDecoder final : public StreamDecoder, private legacy::MemberIo {
 public:
  explicit LegacyDecoder(std::unique_ptr<legacy::Decoder> codec) : codec_(std::move(codec)) {}

  [[nodiscard]] Memory memory_for(const Stream& /*stream*/, unsigned /*threads*/) const override {
    return {.total_bytes = legacy::kDecoderBytes};
  }
  void start(Stream& stream) override;
  Progress step() override;

 private:
  void begin_member(Member& member);

  Result<size_t> read(MutableBytes into) override;
  Status write(Bytes bytes) override;

  const std::unique_ptr<legacy::Decoder> codec_;
  Member* member_ = nullptr;  // null between two members
  uint64_t packed_offset_ = 0;
  uint64_t output_ns_ = 0;
};

}  // namespace gunrar::cpu
