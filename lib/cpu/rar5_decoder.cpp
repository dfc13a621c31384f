#include "cpu/rar5_decoder.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::cpu {
namespace {

// One replaying thread keeps about this many decoding threads busy.
constexpr size_t kMaxChunksAhead = 12;
constexpr size_t kMaxBytesAhead = 16 * kMiB;
// With fewer, reading on another thread would only take it from decoding.
constexpr size_t kThreadsToFeedApart = 4;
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
  feeding_.abandon();
  being_fed_.clear();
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
  fed_all_ = false;
  while (!fed_all_ || !chunks_.empty()) {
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

// Leaves at least one chunk in flight.
void Rar5Decoder::read_ahead(JobLink& job) {
  if (!being_fed_.empty()) {
    if (!feeding_.done() && !chunks_.empty()) {
      return;
    }
    collect_fed();
  }
  const size_t threads = job.pool->size();
  const size_t depth = threads == 1 ? 1 : std::min<size_t>(2 * threads, kMaxChunksAhead);
  size_t bytes_ahead = 0;
  for (const ChunkInFlight& ahead : chunks_) {
    bytes_ahead += ahead.chunk->input_bytes;
  }
  if (fed_all_ || chunks_.size() >= depth || bytes_ahead >= kMaxBytesAhead) {
    return;
  }
  // Most streams end within their first chunk.
  const bool alone = chunks_.empty();
  const size_t count = alone ? 1 : depth - chunks_.size();
  for (size_t i = 0; i < count; ++i) {
    if (spare_chunks_.empty()) {
      spare_chunks_.push_back(std::make_unique<Chunk>());
    }
    being_fed_.push_back({std::move(spare_chunks_.back()), {}});
    spare_chunks_.pop_back();
  }
  const size_t room = kMaxBytesAhead - bytes_ahead;
  // A volume that is opened on demand is asked for on the stream's own thread.
  if (alone || threads < kThreadsToFeedApart || job.archive->opens_volumes_on_demand()) {
    feed(job, room, alone);
    collect_fed();
    if (alone) {
      read_ahead(job);
    }
  } else {
    feeding_ = job.pool->start([this, &job, room] { feed(job, room, false); });
  }
}

// Fills chunks until they hold `room` bytes, and has each decoded.
void Rar5Decoder::feed(JobLink& job, size_t room, bool alone) {
  size_t bytes = 0;
  for (fed_count_ = 0; fed_count_ < being_fed_.size() && bytes < room && !feed_.empty();
       ++fed_count_) {
    Chunk& chunk = *being_fed_[fed_count_].chunk;
    feed_.fill(chunk, tuning_.chunk_bytes);
    bytes += chunk.input_bytes;
    if (alone && (feed_.empty() || job.pool->size() == 1)) {
      decode_timed(chunk, job);
    } else {
      being_fed_[fed_count_].task = job.pool->start([&chunk, &job] { decode_timed(chunk, job); });
    }
  }
}

void Rar5Decoder::collect_fed() {
  feeding_.wait();
  for (size_t i = 0; i < being_fed_.size(); ++i) {
    if (i < fed_count_) {
      chunks_.push_back(std::move(being_fed_[i]));
    } else {
      spare_chunks_.push_back(std::move(being_fed_[i].chunk));
    }
  }
  being_fed_.clear();
  fed_all_ = feed_.empty();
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
    // Finishing frees its reader, which the feeding task must have left by then.
    feeding_.abandon();
    output_.drain(*job.pool);
    member_->finish();
    return Status(GUNRAR_CANCELLED);
  }
  return job.interruption();
}

}  // namespace gunrar::cpu
