// RAR 2.9 and RAR5 on the CPU: any thread decodes chunks, while the stream's steps replay them in
// order.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "cpu/lz/chunk.hpp"
#include "cpu/lz/output_stage.hpp"
#include "cpu/lz/prefaulter.hpp"
#include "cpu/lz/window.hpp"
#include "cpu/stream_decoder.hpp"

namespace gunrar::cpu {

class LzDecoder final : public StreamDecoder {
 public:
  // It takes the streams of that codec, and of any that can share a stream with it.
  LzDecoder(Codec codec, const Tuning& tuning, MemoryBudget& budget);
  ~LzDecoder() override { LzDecoder::stop(); }

  static uint64_t window_bytes(const Stream& stream);
  // What the chunks and the batches in flight may take beside the window.
  static uint64_t buffer_bytes(const Stream& stream, unsigned threads);

  void start(Stream& stream) override;
  // Replays until a batch of output is full or a chunk is used up.
  Progress step() override;
  void flush() override;
  void stop() noexcept override;

 private:
  struct ChunkInFlight {
    std::unique_ptr<Chunk> chunk;
    Task task;
  };

  Status reserve_state(std::string_view what, uint64_t bytes);
  void set_slow_start(unsigned halvings);
  void read_ahead();
  void fill_chunks(size_t room, size_t chunk_bytes, bool alone);
  void collect_filled();
  Chunk& next_chunk();
  void begin_replay(Chunk& chunk);
  void drop_chunks_ahead();
  void end_replay();
  bool replay_chunk();
  bool replay_until(const Sequence* end);
  bool handle(const Event& event);
  void release_output(bool last);
  Progress send_batch();

  Tuning tuning_;
  MemoryBudget& budget_;
  bool needs_memory_ = false;
  JobLink* job_ = nullptr;
  size_t known_members_ = 0;  // how many the splitter has been told of

  // It belongs to `splitting_` while that runs, and outlives its chunks.
  const std::unique_ptr<Splitter> splitter_;
  std::vector<std::unique_ptr<Chunk>> spare_chunks_;
  std::deque<ChunkInFlight> chunks_;
  // These two belong to `splitting_` as well.
  std::vector<ChunkInFlight> being_filled_;
  size_t filled_count_ = 0;
  Task splitting_;
  bool has_split_all_ = true;

  Window window_;
  Prefaulter prefaulter_;
  Recent recent_{};  // before the chunk that is being replayed
  Chunk* replayed_chunk_ = nullptr;
  Window::Replay replay_{};
  size_t next_event_ = 0;

  Member* member_ = nullptr;  // null between two members
  lz::FilterQueue filters_;
  uint64_t room_ = 0, decoded_ = 0, released_ = 0;  // bytes of the current member
  size_t batch_bytes_ = 0, full_batch_bytes_ = 0;
  // Chunks and batches are this many times halved. It falls by one with each batch or chunk.
  unsigned slow_start_ = 0;
  size_t most_waiting_bytes_ = 0;
  OutputStage output_;
};

}  // namespace gunrar::cpu
