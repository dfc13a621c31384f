// Streams of RAR 1.5 and RAR 2.0, which one thread decodes from start to end.
#pragma once

#include <array>
#include <memory>

#include "codec/legacy/decoder.hpp"
#include "cpu/stream_decoder.hpp"

namespace gunrar::cpu {

class LegacyDecoder final : public StreamDecoder, private legacy::MemberIo {
 public:
  void start(Stream& stream) override;
  Progress step() override;

 private:
  void begin_member(Member& member);

  Result<size_t> read(MutableBytes into) override;
  Status write(Bytes bytes) override;

  std::array<std::unique_ptr<legacy::Decoder>, 2> codecs_;  // each made on first use
  legacy::Decoder* codec_ = nullptr;
  Member* member_ = nullptr;  // null between two members
  uint64_t packed_offset_ = 0;
  uint64_t output_ns_ = 0;
};

}  // namespace gunrar::cpu
