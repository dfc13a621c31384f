// Holds a stream of unknown length so that it can be read again at any offset.
#pragma once

#include <cstdint>
#include <vector>

#include "archive/descriptor.hpp"
#include "base/bytes.hpp"
#include "base/status.hpp"

namespace gunrar {

// The first 64 MiB stay in memory and the rest goes to a nameless file in $TMPDIR. Reads may
// overlap each other, but not an append.
class Spool {
 public:
  static constexpr uint64_t kMaxMemoryBytes = 64 * kMiB;

  Status append(Bytes bytes);
  [[nodiscard]] uint64_t size() const { return memory_.size() + file_bytes_; }
  // Fills `into`, which must end within size().
  Status read(uint64_t offset, MutableBytes into) const;
  // All the bytes, or none if some are in the file.
  [[nodiscard]] Bytes view() const { return file_bytes_ == 0 ? Bytes(memory_) : Bytes(); }

 private:
  std::vector<uint8_t> memory_;
  archive::Descriptor file_;
  uint64_t file_bytes_ = 0;
};

}  // namespace gunrar
