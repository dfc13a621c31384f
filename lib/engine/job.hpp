// One extraction: planned on the submitting thread, decoded out of order, reported in order.
//
// job_planning.cpp turns options into slots and streams. job_dispatch.cpp hands the streams to
// backends. job.cpp collects the results.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "base/stable_vector.hpp"
#include "engine/context.hpp"
#include "engine/references.hpp"
#include "engine/stream_plan.hpp"
#include "output/callback.hpp"
#include "output/memory.hpp"

// A handle is the job itself.
struct gunrar_job {};  // NOLINT(readability-identifier-naming): the C interface names it

namespace gunrar {

class Job final : public gunrar_job, public JobLink, public std::enable_shared_from_this<Job> {
 public:
  Job(Context& context, std::shared_ptr<Archive> opened, const gunrar_job_options& options);

  // Reads everything that the options point to. A failure here means that there is no job.
  Status plan();
  [[nodiscard]] const Choice& booking() const { return booking_; }
  // From here on every failure is a result, and the job ends by retiring from its context.
  void start() noexcept;

  gunrar_job* make_handle();
  void release_handle();
  void cancel();
  Status wait(uint64_t timeout_ms);
  [[nodiscard]] gunrar_job_stats stats() const;
  Result<gunrar_result> result(uint64_t position) const;

  [[nodiscard]] Status interruption() const override;
  Status charge_unannounced(uint64_t bytes) override;
  void member_finished(Member& member, Status outcome) noexcept override;
  void streams_finished(size_t count) noexcept override;
  void stream_returned(Stream& stream, const Status& cause) noexcept override;

 private:
  // A selected member.
  struct Slot {
    // What is left to do when its turn comes, by whichever thread gets there.
    enum class Chore : uint8_t { kNone, kCopyStored, kResolveReference };

    explicit Slot(size_t index) : entry_index(index) {}

    size_t entry_index;
    size_t source_index = 0;  // of a reference
    uint64_t size = 0;
    const char* path = "";
    Status outcome;
    Chore chore = Chore::kNone;
    bool offered = false, admitted = false;  // to and by the destination
    std::atomic<bool> ready = false;         // nothing but its turn is awaited
  };
  struct Selection {
    std::vector<size_t> indices;
    // One for each index if the caller could rename; empty for the entry's own name.
    std::vector<std::string> paths;
  };

  // job_planning.cpp
  Status check_options() const;
  bool select(size_t index, std::string& path) const;
  Status select_all(Selection& selection);
  Status make_destination(const Selection& selection);
  Status make_memory_destination(const Selection& selection);
  Slot& add_slot(size_t index, const Entry& entry, std::string_view path);
  Status admit(Slot& slot, const Entry& entry, std::string_view path);
  Status check_backend(const Entry& entry) const;
  void assign_backends();

  // job_dispatch.cpp
  void post(void (Job::*work)());
  void dispatch();
  void dispatch_when_device_ready();
  void run_cpu_streams();
  void run_on_cpu(const Stream& stream) noexcept;
  void run_volume_by_volume();

  // job.cpp
  void interrupt(const Status& cause);
  void take_turns();
  void take_turn(size_t position) noexcept;
  Status resolve_reference(size_t position);
  void decode_into(size_t entry_index, size_t position);
  [[nodiscard]] gunrar_result describe_result(size_t position) const;
  void finish() noexcept;

  Context& context_;
  std::shared_ptr<Archive> archive_;
  gunrar_job_options options_;
  std::vector<uint64_t> listed_members_;
  Limits limits_;
  bool on_demand_;

  std::unique_ptr<DeviceMemory> device_memory_;
  std::unique_ptr<Destination> destination_;
  CallbackDestination* callback_ = nullptr;
  std::unique_ptr<References> references_;

  StableVector<Slot> slots_;
  StreamPlan plan_;
  Choice booking_;
  std::pmr::vector<Stream> streams_{large_blocks()};
  std::vector<Stream*> cpu_streams_, gpu_streams_;
  std::atomic<size_t> next_cpu_stream_ = 0;
  // Posted work and streams on the GPU. The job finishes when the last of them does.
  std::atomic<size_t> holders_ = 0;

  // Every thread that finishes a member reads this, so nothing that changes often shares its line.
  alignas(kCacheLineBytes) std::atomic<bool> taking_turns_ = false;
  alignas(kCacheLineBytes) std::atomic<size_t> turn_ = 0;
  Counter members_failed_ = 0;
  Counter bytes_total_ = 0;
  Status first_failure_;  // belongs to the thread taking turns

  // Guards what follows.
  alignas(kCacheLineBytes) mutable std::mutex mutex_;
  std::condition_variable finished_changed_;
  std::atomic<bool> interrupted_ = false;
  Status interruption_, fallback_, outcome_;
  bool finished_ = false;
  uint64_t start_ns_ = now_ns();
  uint64_t end_ns_ = 0;
  std::shared_ptr<Job> handle_reference_;
};

}  // namespace gunrar
