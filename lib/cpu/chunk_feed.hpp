// Reads a stream's members and splits them into chunks.
#pragma once

#include "cpu/chunk.hpp"
#include "work/stream.hpp"

namespace gunrar::cpu {

class ChunkFeed {
 public:
  void start(const Stream& stream);
  // Lets the feed go on until it has read this many of the stream's members.
  void extend_to(size_t member_count) { end_member_ = member_count; }

  [[nodiscard]] bool empty() const { return next_member_ == end_member_; }
  // Gives `chunk` at least one item and about `target_bytes` of whole blocks.
  void fill(Chunk& chunk, size_t target_bytes);

 private:
  bool append_blocks(Chunk& chunk, Member& member, size_t target_bytes);
  void remember_tables(const Chunk& chunk);

  const Stream* stream_ = nullptr;
  size_t next_member_ = 0, end_member_ = 0;
  bool member_started_ = false;
  uint64_t packed_offset_ = 0;
  size_t needed_bytes_ = 0;
  TableSource tables_;
};

}  // namespace gunrar::cpu
