// A place in a job's packed streams from which decoding can go on. This header needs no CUDA
// Toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gunrar::gpu {

// What a codec remembers of a stream, such as its current Huffman codes. Only the front end that
// made it knows its type.
struct CodecState {
  virtual ~CodecState() = default;
};

struct StreamPosition {
  size_t stream = 0;  // in the job's StreamQueue
  size_t member = 0;  // in that stream
  uint64_t bit = 0;   // in that member's packed bytes
  // How many bytes, from the one that holds `bit`, a wave needs to get any further.
  size_t needed_bytes = 1;
  // Stretches of the block at `bit` whose output has been delivered already; see ResumePoint.
  uint32_t done_stretches = 0;
  // Whether an earlier wave has held a part of the stream, and a block of it.
  bool has_parts = false, has_blocks = false;
  std::shared_ptr<const CodecState> state{};  // null at the start of a stream
};

}  // namespace gunrar::gpu
