// Holds a stream of unknown length so that it can be read again at any offset.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/status.hpp"
#include "crypto/secret.hpp"
#include "os/descriptor.hpp"
#include "os/large_blocks.hpp"

namespace gunrar {

// The first bytes stay in memory and the rest goes to a nameless file in $TMPDIR. Reads may
// overlap each other, but not an append.
class Spool {
 public:
  static constexpr uint64_t kMaxMemoryBytes = 64 * kMiB;

  // What was decoded may have been decrypted, so it reaches the file only under a random key that
  // never leaves this object.
  enum class Contents : uint8_t { kArchive, kDecoded };

  explicit Spool(Contents contents = Contents::kArchive, uint64_t memory_bytes = kMaxMemoryBytes)
      : contents_(contents), memory_bytes_(memory_bytes) {}

  // The most bytes in all. With zero or without this, the file may take nine tenths of the room
  // that its filesystem has when it is made.
  void limit_to(uint64_t bytes) { limit_ = bytes; }

  // After a failure, what was appended before can still be read.
  Status append(Bytes bytes);
  [[nodiscard]] uint64_t size() const { return memory_.size() + file_bytes_; }
  // Fills `into`, which must end within size().
  Status read(uint64_t offset, MutableBytes into) const;
  // All the bytes, or none if some are in the file.
  [[nodiscard]] Bytes view() const { return file_bytes_ == 0 ? Bytes(memory_) : Bytes(); }

 private:
  Status check_limit(size_t more_bytes) const;
  Status append_to_file(Bytes bytes);
  void apply_key_stream(uint64_t file_offset, MutableBytes bytes) const;

  Contents contents_;
  uint64_t memory_bytes_;
  uint64_t limit_ = 0;
  std::pmr::vector<uint8_t> memory_{large_blocks()};
  Descriptor file_;
  uint64_t file_bytes_ = 0;
  Status file_failure_;
  SecretBytes<32> key_;
};

}  // namespace gunrar
