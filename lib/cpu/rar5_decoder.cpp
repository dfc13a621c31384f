#include "cpu/rar5_decoder.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::cpu {
namespace {

// One replaying thread keeps about this many decoding threads busy.
constexpr size_t kMaxChunksAhead = 12;
constexpr size_t kMaxBytesAhead = 16 * kMiB;
constexpr size_t kMaxBatchPieces = 1024;

// Two batches, and the head of a filter that waits for its tail.
static_assert(2 * (Tuning().batch_bytes + Window::kMaxStep) + rar5::kMaxFilterLength <=
              Window::kKeptBytes);

void decode_timed(Chunk& chunk, JobLink& job) {
  const StageTimer timer(job.counters.decode_ns);
  chunk.decode();
}

}  // namespace

void Rar5Decoder::start_stream(const Stream& stream) {
  // What the packed bytes could yield at most keeps a header's claim from reserving anything.
  const uint64_t possible_bytes =
      saturating_multiply(stream.packed_bytes, 8 * rar5::kMaxMatchLength);
  window_.start(stream.dictionary_size, std::min(stream.unpacked_bytes, possible_bytes));
  feed_.start_stream();
  recent_ = Recent::at_stream_start();
  batch_bytes_ = 0;
}

void Rar5Decoder::end_stream() noexcept {
  output_.abandon();
  chunks_.clear();
  for (const auto& chunk : spare_chunks_) {
    if (chunk->input.capacity() > 4 * Tuning().chunk_bytes) {
      chunk->input.release();
    }
  }
  static_cast<void>(filters_.finish());
  member_ = nullptr;
  window_.trim();
}

Status Rar5Decoder::decode(std::span<Member> members) {
  JobLink& job = members.front().job();
  last_member_ = &members.back();
  feed_.start_members(members);
  while (!feed_.empty() || !chunks_.empty()) {
    GUNRAR_TRY(job.interruption());
    Chunk& chunk = next_chunk(job);
    GUNRAR_TRY(replay(chunk, job));
    while (!chunk.decoded_all()) {
      decode_timed(chunk, job);
      GUNRAR_TRY(replay(chunk, job));
    }
    spare_chunks_.push_back(std::move(chunks_.front().chunk));
    chunks_.pop_front();
  }
  output_.drain(*job.pool);
  batch_bytes_ = 0;
  return {};
}

void Rar5Decoder::read_ahead(JobLink& job) {
  const size_t threads = job.pool->size();
  const size_t depth = threads == 1 ? 1 : std::min(2 * threads, kMaxChunksAhead);
  size_t bytes_ahead = 0;
  for (const ChunkInFlight& ahead : chunks_) {
    bytes_ahead += ahead.chunk->input_bytes;
  }
  while (!feed_.empty() && chunks_.size() < depth && bytes_ahead < kMaxBytesAhead) {
    if (spare_chunks_.empty()) {
      spare_chunks_.push_back(std::make_unique<Chunk>());
    }
    chunks_.push_back({std::move(spare_chunks_.back()), {}});
    spare_chunks_.pop_back();
    Chunk& chunk = *chunks_.back().chunk;
    feed_.fill(chunk, tuning_.chunk_bytes);
    bytes_ahead += chunk.input_bytes;
    if (chunks_.size() == 1 && (feed_.empty() || depth == 1)) {
      decode_timed(chunk, job);
    } else {
      chunks_.back().task = job.pool->start([&chunk, &job] { decode_timed(chunk, job); });
    }
  }
}

Chunk& Rar5Decoder::next_chunk(JobLink& job) {
  read_ahead(job);
  // While another thread finishes the chunk that is due, this one decodes later chunks.
  ThreadPool::Task& due = chunks_.front().task;
  for (size_t i = 0; i < chunks_.size() && !due.done(); ++i) {
    chunks_[i].task.try_run();
  }
  due.wait();
  return *chunks_.front().chunk;
}

Status Rar5Decoder::replay(const Chunk& chunk, JobLink& job) {
  Window::Replay state{chunk.sequences(), chunk.literals(), recent_, 0, false};
  for (const Event& event : chunk.events) {
    GUNRAR_TRY(replay_until(state, chunk.sequences() + event.sequence_index, job));
    GUNRAR_TRY(handle(event, job));
  }
  GUNRAR_TRY(replay_until(state, chunk.sequences() + chunk.sequence_count, job));
  recent_ = recent_.bind(chunk.recent_at_end);
  return {};
}

Status Rar5Decoder::replay_until(Window::Replay& state, const Sequence* end, JobLink& job) {
  while (state.sequence != end) {
    const uint8_t* before = window_.head();
    state.room = member_->room() - decoded_;
    {
      const StageTimer timer(job.counters.resolve_ns);
      window_.replay(state, end, tuning_.batch_bytes - batch_bytes_);
    }
    decoded_ += window_.head() - before;
    batch_bytes_ += window_.head() - before;
    if (std::exchange(state.faulty, false)) {
      member_->fail_decoding();
    }
    if (batch_bytes_ >= tuning_.batch_bytes || window_.lap_over()) {
      release_output(false);
      GUNRAR_TRY(flush(job));
      if (window_.lap_over()) {
        window_.turn(decoded_ - released_);
      }
    }
  }
  return {};
}

Status Rar5Decoder::handle(const Event& event, JobLink& job) {
  switch (event.kind) {
    case Event::kMemberStart:
      member_ = event.member;
      decoded_ = 0;
      released_ = 0;
      break;
    case Event::kFilter:
      if (!filters_.declare(decoded_, event.filter)) {
        member_->fail_decoding();
      }
      break;
    case Event::kFault:
      member_->fail_decoding();
      break;
    case Event::kMemberEnd:
      release_output(true);
      if (output_.piece_count() >= kMaxBatchPieces) {
        return flush(job);
      }
      break;
  }
  return {};
}

void Rar5Decoder::release_output(bool last) {
  uint64_t final_bytes = filters_.release(decoded_, output_.filters());
  if (last) {
    final_bytes = decoded_;
    if (!filters_.finish()) {
      member_->fail_decoding();
    }
  }
  const Bytes bytes(window_.head() - (decoded_ - released_), final_bytes - released_);
  output_.add(*member_, released_, bytes, last);
  released_ = final_bytes;
}

Status Rar5Decoder::flush(JobLink& job) {
  output_.flush(*job.pool);
  batch_bytes_ = 0;
  if (output_.failed_member() == last_member_ && !job.archive->opens_volumes_on_demand()) {
    // Nothing depends on the rest, and nobody can take it. The member reports its own fault.
    output_.drain(*job.pool);
    member_->finish();
    return Status(GUNRAR_CANCELLED);
  }
  return job.interruption();
}

}  // namespace gunrar::cpu
