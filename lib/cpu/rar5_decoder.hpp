// RAR5 on the CPU: any thread decodes chunks, while the calling thread replays them in order.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "cpu/chunk_feed.hpp"
#include "cpu/output_stage.hpp"
#include "cpu/window.hpp"

namespace gunrar::cpu {

// The defaults are tuned; tests shrink them to put boundaries everywhere.
struct Tuning {
  size_t chunk_bytes = 192 * kKiB;
  size_t batch_bytes = 1 * kMiB;
};

class Rar5Decoder {
 public:
  explicit Rar5Decoder(const Tuning& tuning) : tuning_(tuning) {}

  void start_stream(const Stream& stream);
  // Decodes the next members of the stream. On success they are finished; otherwise the cause is
  // returned and the stream is over.
  Status decode(std::span<Member> members);
  // Waits for any work in flight and forgets the stream.
  void end_stream() noexcept;

 private:
  struct ChunkInFlight {
    std::unique_ptr<Chunk> chunk;
    ThreadPool::Task task;
  };

  void read_ahead(JobLink& job);
  void feed(JobLink& job, size_t room, bool alone);
  void collect_fed();
  Chunk& next_chunk(JobLink& job);
  Status replay(const Chunk& chunk, JobLink& job);
  Status replay_until(Window::Replay& state, const Sequence* end, JobLink& job);
  Status handle(const Event& event, JobLink& job);
  void release_output(bool last);
  Status flush(JobLink& job);

  Tuning tuning_;
  std::vector<std::unique_ptr<Chunk>> spare_chunks_;
  std::deque<ChunkInFlight> chunks_;
  // These belong to `feeding_` while it runs.
  ChunkFeed feed_;
  std::vector<ChunkInFlight> being_fed_;
  size_t fed_count_ = 0;
  ThreadPool::Task feeding_;
  bool fed_all_ = true;
  Window window_;
  Recent recent_{};

  Member* member_ = nullptr;
  const Member* last_member_ = nullptr;
  rar5::FilterQueue filters_;
  uint64_t decoded_ = 0, released_ = 0;  // bytes of the current member
  size_t batch_bytes_ = 0;
  OutputStage output_;
};

}  // namespace gunrar::cpu
