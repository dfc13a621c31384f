#include "engine/read/read_ahead.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <utility>

#include "engine/job/destinations.hpp"
#include "engine/job/job.hpp"
#include "engine/kept_input.hpp"
#include "os/pages.hpp"
#include "scheduling/fault_in.hpp"

namespace gunrar {
namespace {

// These are in batches of the CPU backend, of 1 MiB. The job decodes again what has been given, and
// a reader that stops early wastes a queue's worth.
constexpr uint64_t kBatchesBeforeJob = 4;
constexpr uint64_t kBatchesPerBlock = 8;

// A reader may stay open and unused for ever, and its job then keeps its place and its queue. So
// few have one, and only where both are plentiful.
constexpr unsigned kMostReadAheads = 4;
constexpr size_t kLeastJobPlaces = 64;
constexpr uint64_t kJobBufferBytes = 64 * kMiB;

constexpr size_t kLeastCopyTaskBytes = 256 * kKiB;
constexpr size_t kMostTakenBytes = 32 * kMiB;
constexpr std::chrono::milliseconds kInterruptionPollInterval{2};

// A thread faults in a fresh huge page alone, so where there are enough, each task gets whole ones.
size_t copy_task_bytes(size_t size, const WorkQueue& workers) {
  return std::clamp(std::bit_floor(size / workers.threads()), kLeastCopyTaskBytes, kHugePageBytes);
}

}  // namespace

Status has_changed() {
  return {GUNRAR_CHECKSUM, "the archive has changed while the member was being read"};
}

// The backend appends and the reader takes, each on several threads, since one cannot copy as fast
// as the GPU decodes. They copy without the mutex: the backend only past `written_`, and the reader
// only before it.
class ReadAhead::Queue final : public cpu::ResumingDestination {
 public:
  // Some of the member's bytes, in blocks that stay until they are taken.
  struct Stretch {
    // Calls `use` with each piece of `size` bytes from `offset` on that lies in one block.
    template <class Use>
    void for_each_piece(uint64_t offset, size_t size, Use use) const {
      for (const uint64_t end = offset + size; offset < end;) {
        const size_t within = offset % block_bytes;
        const size_t count = std::min<uint64_t>(end - offset, block_bytes - within);
        use(offset, MutableBytes(blocks[offset / block_bytes - first_block] + within, count));
        offset += count;
      }
    }

    size_t block_bytes;
    uint64_t first_block;
    std::vector<uint8_t*> blocks;
  };
  struct State {
    uint64_t written;
    bool has_ended;
  };

  Queue(Context& context, WorkQueue& workers)
      : budget_(context.budget()),
        workers_(workers),
        block_bytes_(kBatchesPerBlock * context.config().cpu.batch_bytes),
        capacity_(output_queue_capacity(context)) {}

  [[nodiscard]] bool wants_bytes() const override { return true; }

  InputGate* input_gate() override { return &gate_; }

  uint64_t room_for(size_t /*slot*/) override {
    const std::lock_guard lock(mutex_);
    const uint64_t room = capacity_ - std::min(capacity_, written_ - taken_);
    is_paused_ = is_paused_ || room == 0;
    return room;
  }

  Status write(size_t /*slot*/, uint64_t offset, Bytes bytes) override {
    const Stretch space = stretch(offset, bytes.size());
    const size_t task_bytes = copy_task_bytes(bytes.size(), workers_);
    workers_.for_each(divide_up(bytes.size(), task_bytes), [&](size_t task) {
      const size_t start = task * task_bytes;
      space.for_each_piece(offset + start, std::min(task_bytes, bytes.size() - start),
                           [&](uint64_t at, MutableBytes piece) {
                             std::memcpy(piece.data(), &bytes[at - offset], piece.size());
                           });
    });
    change([&] { written_ = offset + bytes.size(); });
    return {};
  }

  Status finish() override {
    change([this] { has_ended_ = true; });
    return {};
  }

  bool is_empty() {
    const std::lock_guard lock(mutex_);
    return written_ == taken_;
  }

  // Waits a little for bytes that have not been taken, or for the job's end.
  State await_bytes() {
    std::unique_lock lock(mutex_);
    const auto has_news = [this] { return written_ != taken_ || has_ended_; };
    if (!has_news()) {
      lock.unlock();
      const Blocking blocking;
      std::unique_lock waiting(mutex_);
      changed_.wait_for(waiting, kInterruptionPollInterval, has_news);
      return {written_, has_ended_};
    }
    return {written_, has_ended_};
  }

  // Adds the blocks that are missing.
  Stretch stretch(uint64_t offset, size_t size) {
    Stretch found{block_bytes_, offset / block_bytes_, {}};
    const std::lock_guard lock(mutex_);
    for (uint64_t number = found.first_block; number * block_bytes_ < offset + size; ++number) {
      const size_t place = number - taken_ / block_bytes_;
      if (place == used_.size()) {
        add_block();
      }
      uint8_t* const start = used_[place]->data();
      found.blocks.push_back(start + -reinterpret_cast<uintptr_t>(start) % kHugePageBytes);
    }
    return found;
  }

  // Frees the bytes before `end`, and says whether the backend is to be woken. Waiting for half of
  // the room lets it work in long runs.
  bool take_until(uint64_t end) noexcept {
    const std::lock_guard lock(mutex_);
    for (uint64_t count = end / block_bytes_ - taken_ / block_bytes_; count != 0; --count) {
      spare_.push_back(used_.front());
      used_.pop_front();
    }
    taken_ = end;
    return written_ - taken_ <= capacity_ / 2 && std::exchange(is_paused_, false);
  }

  // After the job's end. The job's last thread may hold on to this for longer than the budget
  // lives.
  void free_blocks() noexcept {
    budget_.remove_output(blocks_.size() * block_bytes_);
    blocks_.clear();
  }

 private:
  template <class Change>
  void change(Change apply) {
    std::unique_lock lock(mutex_);
    apply();
    lock.unlock();
    changed_.notify_one();
  }

  // `spare_` has room for all the blocks, so that take_until() cannot fail.
  void add_block() {
    if (spare_.empty()) {
      spare_.reserve(blocks_.size() + 1);
      auto block = std::make_unique<Pages>();
      block->reserve(block_bytes_ + kHugePageBytes);
      spare_.push_back(blocks_.emplace_back(std::move(block)).get());
      budget_.add_output(block_bytes_);
    }
    used_.push_back(spare_.back());
    spare_.pop_back();
  }

  MemoryBudget& budget_;
  WorkQueue& workers_;
  const size_t block_bytes_;
  const uint64_t capacity_;

  InputGate gate_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::unique_ptr<Pages>> blocks_;
  std::deque<Pages*> used_;  // the first has the byte at `taken_`
  std::vector<Pages*> spare_;
  uint64_t written_ = 0, taken_ = 0;
  bool is_paused_ = false, has_ended_ = false;
};

// In a solid run a job would decode the earlier members again, and leave no cursor for the later
// ones. Sequential input may stall, and a call must not wait for bytes that it does not need. So
// there it has to ask for all the rest.
bool ReadAhead::is_due(Context& context, const Archive& archive, size_t index, uint64_t offset,
                       size_t size) {
  const uint64_t batch_bytes = context.config().cpu.batch_bytes;
  const Entry& entry = archive.entry(index);
  const uint64_t whole = entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN)
                             ? std::max(entry.likely_size(), entry.packed_size)
                             : entry.size;
  if (offset + size < kBatchesBeforeJob * batch_bytes ||
      whole < offset + std::max(offset, kLeastBatchesForHandover * batch_bytes) ||
      !entry.is_compressed() || !has_parallel_path(entry.codec) || entry.has(GUNRAR_ENTRY_SOLID) ||
      (archive.may_wait_for_caller() && !context.chooser().is_gpu_ready(context.gpu()))) {
    return false;
  }
  if (archive.is_sequential()) {
    return offset + size >= entry.room();
  }
  // The volume with the member's start may be gone.
  return !archive.opens_volumes_on_demand() && archive.unread() == Archive::Unread::kNothing &&
         (index + 1 == archive.entry_count() || !archive.entry(index + 1).has(GUNRAR_ENTRY_SOLID));
}

ReadAhead::ReadAhead(Context& context, uint64_t room, int64_t priority)
    : context_(context), room_(room), workers_(context.scheduler().make_queue(priority)) {
  ++context_.cursors().read_aheads;
}

std::unique_ptr<ReadAhead> ReadAhead::start(Context& context, const MemberFile::Caller& caller,
                                            size_t index, cpu::OnResumePoint on_resume_point) {
  const Entry& entry = caller.archive->entry(index);
  const MemoryBudget& budget = context.budget();
  std::unique_ptr<ReadAhead> ahead(new ReadAhead(context, entry.room(), caller.options.priority));
  const uint64_t window = std::min(entry.dictionary_size, entry.room());
  if (context.cursors().read_aheads > kMostReadAheads ||
      context.config().max_jobs < kLeastJobPlaces || budget.free_bytes() < budget.limit() / 2 ||
      saturating_add(window, kJobBufferBytes) > budget.limit() / kMostReadAheads) {
    return nullptr;
  }
  const uint64_t member = index;
  gunrar_job_options options = GUNRAR_INIT(gunrar_job_options);
  options.destination = GUNRAR_TO_CALLBACK;
  options.flags = GUNRAR_JOB_NO_BLOCK;
  options.members = &member;
  options.member_count = 1;
  options.max_output_bytes = caller.options.max_output_bytes;
  options.max_dictionary = caller.options.max_dictionary;
  options.max_expansion_ratio = caller.options.max_expansion_ratio;
  options.max_key_rounds = caller.options.max_key_rounds;
  options.priority = caller.options.priority;
  auto queue = std::make_unique<Queue>(context, *ahead->workers_);
  queue->on_resume_point = std::move(on_resume_point);
  ahead->queue_ = queue.get();
  gunrar_job* handle = nullptr;
  if (!context.submit(caller.archive, options, 0, &handle, std::move(queue)).ok()) {
    return nullptr;
  }
  ahead->job_ = static_cast<Job*>(handle);
  return ahead;
}

ReadAhead::~ReadAhead() {
  if (job_ != nullptr) {
    job_->interrupt(Status(GUNRAR_CANCELLED));
    static_cast<void>(await_job());
    queue_->free_blocks();
    job_->release_handle();
  }
  --context_.cursors().read_aheads;
}

// The job's own outcome would include damage elsewhere in the archive.
Status ReadAhead::await_job() {
  const Blocking blocking;
  Status outcome = job_->wait(GUNRAR_UNLIMITED);
  if (job_->results.size() != 0) {
    return job_->results[0].outcome;
  }
  return outcome.ok() ? Status(GUNRAR_CANCELLED) : outcome;
}

Status ReadAhead::read(RangeChecksums& pass, MutableBytes into, size_t& count,
                       const Interruption& interruption) {
  Status outcome = guarded([&] { return read_with_gate(pass, into, count, interruption); });
  queue_->input_gate()->close();
  return outcome;
}

// A short call that finds its bytes ready would be over before the job could use an open gate.
Status ReadAhead::read_with_gate(RangeChecksums& pass, MutableBytes into, size_t& count,
                                 const Interruption& interruption) {
  // Only so much is faulted in at a time, since a header may claim far more bytes than there are.
  size_t faulted_in = 0;
  while (!outcome_ && (!into.empty() || pass.size() == room_)) {
    GUNRAR_TRY(interruption.interruption());
    if ((into.size() >= kLeastCopyTaskBytes || queue_->is_empty()) &&
        queue_->input_gate()->open()) {
      job_->announce_room();
    }
    if (faulted_in == 0) {
      faulted_in = std::min<uint64_t>({into.size(), room_ - pass.size(), kMostTakenBytes});
      fault_in(into.first(faulted_in), *workers_);
    }
    const auto [written, has_ended] = queue_->await_bytes();
    const size_t ready = std::min<uint64_t>(written - taken_, kMostTakenBytes);
    if (ready == 0) {
      if (has_ended) {
        const Status outcome = await_job();
        outcome_ = outcome.ok() && taken_ != pass.size() ? has_changed() : outcome;
      }
    } else if (taken_ < pass.size()) {
      take(std::min<uint64_t>(ready, pass.size() - taken_), nullptr, dropped_);
      if (taken_ == pass.size() && dropped_.crc32() != pass.crc32()) {
        outcome_ = has_changed();
      }
    } else {
      const size_t size = std::min(ready, faulted_in);
      take(size, into.data(), pass);
      faulted_in -= size;
      count += size;
      into = into.subspan(size);
    }
  }
  return {};
}

// Each range is checksummed and copied while it is in a core's own cache. `to` may be null.
void ReadAhead::take(size_t size, uint8_t* to, RangeChecksums& sums) {
  constexpr size_t kRange = RangeChecksums::kRangeBytes;
  const uint64_t start = taken_, end = start + size, first_range = start / kRange;
  const auto start_of = [&](size_t part) {
    return std::clamp((first_range + part) * kRange, start, end);
  };
  const Queue::Stretch bytes = queue_->stretch(start, size);
  std::vector<uint32_t> crc32s(divide_up(end, kRange) - first_range);
  sums.reserve(size);
  const size_t task_parts = copy_task_bytes(size, *workers_) / kRange;
  workers_->for_each(divide_up(crc32s.size(), task_parts), [&](size_t task) {
    const size_t end_part = std::min(crc32s.size(), (task + 1) * task_parts);
    for (size_t part = task * task_parts; part < end_part; ++part) {
      bytes.for_each_piece(start_of(part), start_of(part + 1) - start_of(part),
                           [&](uint64_t at, Bytes piece) {
                             crc32s[part] = update_crc32(crc32s[part], piece);
                             if (to != nullptr) {
                               std::memcpy(to + (at - start), piece.data(), piece.size());
                             }
                           });
    }
  });
  for (size_t part = 0; part < crc32s.size(); ++part) {
    sums.add_part(start_of(part + 1) - start_of(part), crc32s[part]);
  }
  taken_ = end;
  if (queue_->take_until(end)) {
    job_->announce_room();
  }
}

}  // namespace gunrar
