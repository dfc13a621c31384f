// Reads a stream's members and splits them into chunks.
#pragma once

#include <span>

#include "cpu/chunk.hpp"

namespace gunrar::cpu {

class ChunkFeed {
 public:
  void start_stream() { tables_.present = false; }
  // The next members of the stream.
  void start_members(std::span<Member> members);

  [[nodiscard]] bool empty() const { return members_.empty(); }
  // Gives `chunk` at least one item and about `target_bytes` of whole blocks.
  void fill(Chunk& chunk, size_t target_bytes);

 private:
  bool append_blocks(Chunk& chunk, Member& member, size_t target_bytes);
  void remember_tables(const Chunk& chunk);

  std::span<Member> members_;
  bool member_started_ = false;
  uint64_t packed_offset_ = 0;
  size_t needed_bytes_ = 0;
  TableSource tables_;
};

}  // namespace gunrar::cpu
