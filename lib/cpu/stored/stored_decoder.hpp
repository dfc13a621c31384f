// Copies a member that is not compressed.
#pragma once

#include <array>

#include "cpu/stored/stored_ranges.hpp"
#include "cpu/stream_decoder.hpp"
#include "os/pages.hpp"

namespace gunrar::cpu {

// It goes by ranges where it can, and otherwise reads from start to end.
class StoredDecoder final : public StreamDecoder {
 public:
  explicit StoredDecoder(const MemoryBudget& budget) : ranges_(budget) {}

  void start(Stream& stream) override;
  Progress step() override;
  void flush() override { delivery_.wait(); }
  void stop() noexcept override;

 private:
  Bytes read(Member& member);

  StoredRanges ranges_;
  bool goes_by_ranges_ = false;

  uint64_t offset_ = 0;
  // One buffer is read while the other is delivered.
  std::array<Pages, 2> buffers_;
  size_t next_buffer_ = 0;
  Task delivery_;
};

}  // namespace gunrar::cpu
