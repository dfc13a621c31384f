// The GPU backend: five stages, each on a thread of its own.
//
//   feeds -> WavePacker -> waves -> queue_count -> WaveDecoder
//         -> slabs -> SlabFinisher -> SlabDelivery -> members
//
// Waves and slabs pass through in order. A stage waits for the GPU, for the stage before it and for
// a free buffer. The packer also waits while a wave is read from its files, and delivery while a
// slab is written to its destinations, so a slow disk holds up all jobs on the GPU. No stage runs
// the caller's code. A failure is noted in the feeds that it concerns, whose parts still travel to
// the end, so that every hold is released in one place.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <set>
#include <thread>
#include <utility>

#include "cuda/decode/wave_counter.hpp"
#include "cuda/decode/wave_decoder.hpp"
#include "cuda/deliver/slab_delivery.hpp"
#include "cuda/deliver/slab_finisher.hpp"
#include "cuda/pack/wave_packer.hpp"
#include "cuda/upload/uploader.hpp"
#include "os/fork.hpp"

namespace gunrar::gpu {
namespace {

// The packer runs on the thread that calls pack(), and each other stage on one of its own.
class Stages final : WaveExchange {
 public:
  Stages(const Config& config, Inbox& inbox, std::unique_ptr<Workspace> space,
         std::shared_ptr<WorkQueue> workers)
      : config_(config),
        inbox_(inbox),
        space_(std::move(space)),
        workers_(std::move(workers)),
        packer_(
            config, *space_,
            [this](Codec codec) { return find_front_end(space_->front_ends, codec); }, *workers_,
            *this),
        decoder_(config, *space_, free_slabs_, decoded_slabs_),
        finisher_(config, *space_),
        delivery_(config, *space_, *workers_) {
    for (Wave& wave : space_->waves) {
      free_waves_.send(wave);
    }
    for (WaveCounts& counts : space_->counts) {
      free_counts_.send(counts);
    }
    for (Slab& slab : space_->slabs) {
      free_slabs_.send(slab);
    }
  }

  ~Stages() override {
    const auto stop = [](auto& input, std::thread& stage) {
      input.close();
      if (stage.joinable()) {
        stage.join();
      }
    };
    stop(packed_waves_, counting_);
    stop(counted_waves_, decoding_);
    stop(decoded_slabs_, finishing_);
    stop(finished_slabs_, delivering_);
  }
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;

  void start_threads(const Cores& cores) {
    const auto run = [&](const char* name, auto& input, auto work) {
      return cores.start_thread(name, [this, &input, work] {
        // If this fails, so does every later call, and that is reported.
        static_cast<void>(adopt_device(config_.device));
        while (auto* item = input.receive()) {
          work(*item);
        }
      });
    };
    counting_ = run("gunrar-count", packed_waves_, [this](Wave& wave) {
      wave.counts = free_counts_.receive();
      count(wave);
      --waves_to_count_;
      waves_to_count_.notify_one();
    });
    decoding_ = run("gunrar-decode", counted_waves_, [this](Wave& wave) {
      decoder_.decode(wave);
      set_free(wave);
    });
    finishing_ = run("gunrar-finish", decoded_slabs_, [this](Slab& slab) {
      finisher_.finish(slab);
      finished_slabs_.send(slab);
    });
    delivering_ = run("gunrar-deliver", finished_slabs_, [this](Slab& slab) {
      delivery_.deliver(slab);
      free_slabs_.send(slab);
    });
  }

  // Packs waves until no feed can go on.
  void pack() noexcept {
    bool has_exhausted = false;
    while (take_woken() && packer_.planner().has_work()) {
      has_exhausted |= packer_.pack();
    }
    packer_.restart_ramp();
    if (has_exhausted) {
      static_cast<void>(config_.checkpoint(Checkpoint::kAllPacked));
    }
  }

  void fail_all(const Status& cause) noexcept { packer_.planner().fail_all(cause); }

 private:
  void count(Wave& wave) {
    wave.count_failure = guarded([&]() -> Status {
      if (wave.parts.empty()) {
        return {};
      }
      GUNRAR_TRY(config_.checkpoint(Checkpoint::kDecode));
      GUNRAR_TRY(wave.front_end->traits.guesses_ends ? Status() : queue_count(wave));
      return queue_scan(*space_, wave);
    });
    counted_waves_.send(wave);
  }

  bool take_woken() override {
    while (std::shared_ptr<Feed> feed = inbox_.take()) {
      packer_.planner().add(std::move(feed));
    }
    return !inbox_.is_closed();
  }

  bool has_free_wave() override { return !free_waves_.empty(); }
  Wave& claim_wave() override { return *free_waves_.receive(); }

  void pass_on(Wave& wave) override {
    if (wave.parts.empty() && wave.abandoned.empty()) {
      return set_free(wave);
    }
    // If the wave has its WaveCounts, the counter has no earlier wave left, so order is kept.
    if (wave.counts != nullptr) {
      return count(wave);
    }
    ++waves_to_count_;
    packed_waves_.send(wave);
  }

  void set_free(Wave& wave) {
    if (wave.counts != nullptr) {
      free_counts_.send(*std::exchange(wave.counts, nullptr));
    }
    free_waves_.send(wave);
  }

  // Waits until the counter has queued all earlier waves. They must get their WaveCounts first,
  // since the decoder frees those in the order of the waves.
  WaveCounts& claim_counts() override {
    for (size_t waiting = waves_to_count_; waiting != 0; waiting = waves_to_count_) {
      waves_to_count_.wait(waiting);
    }
    return *free_counts_.receive();
  }

  const Config& config_;
  Inbox& inbox_;
  std::unique_ptr<Workspace> space_;
  std::shared_ptr<WorkQueue> workers_;
  Channel<Wave> free_waves_, packed_waves_, counted_waves_;
  Channel<WaveCounts> free_counts_;
  Channel<Slab> free_slabs_, decoded_slabs_, finished_slabs_;
  std::atomic<size_t> waves_to_count_ = 0;
  WavePacker packer_;
  WaveDecoder decoder_;
  SlabFinisher finisher_;
  SlabDelivery delivery_;
  std::thread counting_, decoding_, finishing_, delivering_;
};

// The pipeline starts, uses and releases CUDA only on threads of its own, so the caller's current
// device, last error and graph capture are neither touched nor in the way. The uploader and
// open_device_memory() do call CUDA on other threads, each time inside a DeviceScope.
class Pipeline final : public Backend {
 public:
  Pipeline(Config config, Scheduler& scheduler)
      : config_(std::move(config)),
        scheduler_(scheduler),
        uploader_(config_.device, MemoryPlan::upload_bytes(config_) / DeviceMemory::kUploadBytes) {}
  ~Pipeline() override {
    shut_down();
    Running::only().remove(this);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  Status start() override {
    need_packing_thread();
    Status status;
    scheduler_.cores()
        .start_thread("gunrar-start", [&] { status = guarded([this] { return open(); }); })
        .join();
    return status;
  }

  void start_soon(unsigned spared_threads, std::function<void(const Status&)> on_failure) override {
    need_packing_thread();
    const std::lock_guard lock(thread_mutex_);
    if (inbox_.is_closed() || (starting_.joinable() && !has_start_failed_)) {
      return;
    }
    if (starting_.joinable()) {
      starting_.join();
    }
    has_start_failed_ = false;
    starting_ = scheduler_.cores().start_thread(
        "gunrar-start", [this, spared_threads, on_failure = std::move(on_failure)] {
          const Scheduler::ReservedPermits reserved(scheduler_, spared_threads);
          if (const Status opened = guarded([this] { return open(); }); !opened.ok()) {
            on_failure(opened);
            has_start_failed_ = true;
          }
        });
  }

  [[nodiscard]] bool started() const override { return started_; }

  Result<std::unique_ptr<DeviceMemory>> open_device_memory(
      void* cuda_stream, std::span<const gunrar_buffer> buffers) override {
    return open_caller_memory(uploader_, cuda_stream, buffers);
  }

  std::shared_ptr<Feed> make_feed(std::shared_ptr<JobLink> job, StreamQueue& streams,
                                  InputStager* stager) override {
    need_packing_thread();
    return std::make_shared<Feed>(std::move(job), streams, stager, inbox_);
  }

  static bool is_any_started_on(int device) { return Running::only().has_started_on(device); }

 private:
  // The CUDA runtime takes itself apart in an exit handler, under any thread that is still using
  // it. This handler is younger, and so runs first. Unfinished jobs go to the CPU, or fail.
  class Running {
   public:
    static Running& only() {
      static Running& running = *new Running();
      return running;
    }

    // Once CUDA has started.
    void add(Pipeline* pipeline) {
      const std::lock_guard lock(mutex_);
      if (!std::exchange(has_exit_handler_, true)) {
        generation_ = fork_generation();
        std::atexit([] { only().shut_down_all(); });
      }
      pipelines_.insert(pipeline);
    }

    void remove(Pipeline* pipeline) {
      if (generation_ == fork_generation()) {
        const std::lock_guard not_during_exit(exit_mutex_);
        const std::lock_guard lock(mutex_);
        pipelines_.erase(pipeline);
      }
    }

    bool has_started_on(int device) {
      if (generation_ != fork_generation()) {
        return false;
      }
      const std::lock_guard lock(mutex_);
      return std::ranges::any_of(pipelines_, [device](const Pipeline* pipeline) {
        return pipeline->config_.device == device && pipeline->started();
      });
    }

   private:
    void shut_down_all() {
      if (generation_ != fork_generation()) {
        return;  // their threads are the parent's
      }
      const std::lock_guard exiting(exit_mutex_);
      std::unique_lock lock(mutex_);
      const std::set<Pipeline*> pipelines = std::exchange(pipelines_, {});
      lock.unlock();
      for (Pipeline* pipeline : pipelines) {
        pipeline->shut_down();
      }
    }

    std::mutex exit_mutex_, mutex_;
    std::set<Pipeline*> pipelines_;
    bool has_exit_handler_ = false;
    std::atomic<uint32_t> generation_ = fork_generation();
  };

  void need_packing_thread() {
    const std::lock_guard lock(thread_mutex_);
    if (!packing_.joinable() && !inbox_.is_closed()) {
      packing_ = scheduler_.cores().start_thread("gunrar-pack", [this] { pack_until_closed(); });
    }
  }

  // The packing thread takes the stages down as it ends, so they must not be started after that.
  void shut_down() {
    const std::lock_guard lock(thread_mutex_);
    if (starting_.joinable()) {
      starting_.join();
    }
    inbox_.close();
    if (packing_.joinable()) {
      packing_.join();
    }
  }

  // Starts CUDA and the stages, unless that has been done.
  Status open() {
    const std::lock_guard lock(open_mutex_);
    if (stages_) {
      return {};
    }
    GUNRAR_TRY(config_.checkpoint(Checkpoint::kStart));
    gunrar_device_info info{};
    if (const Status usable = describe_device(config_.device, info); !usable.ok()) {
      return {GUNRAR_DEVICE_FAILURE, std::string(usable.message())};
    }
    Running::only().add(this);
    GUNRAR_TRY(adopt_device(config_.device));
    auto space = Workspace::create(config_);
    GUNRAR_TRY(space);
    const CrcTables* crc_tables = (*space)->crc_tables.device.data();
    // Every job's waves wait for these tasks, so they go before all others.
    auto stages = std::make_unique<Stages>(config_, inbox_, std::move(*space),
                                           scheduler_.make_queue(INT64_MAX));
    stages->start_threads(scheduler_.cores());
    stages_ = std::move(stages);
    uploader_.set_crc_tables(crc_tables);
    started_ = true;
    return {};
  }

  void pack_until_closed() noexcept {
    bool has_device = false;
    const auto get_ready = [&]() -> Status {
      GUNRAR_TRY(open());
      GUNRAR_TRY(has_device ? Status() : adopt_device(config_.device));
      has_device = true;
      return {};
    };
    while (inbox_.wait()) {
      if (const Status ready = guarded(get_ready); ready.ok()) {
        stages_->pack();
      } else {
        fail_woken(ready);
      }
    }
    const Status closed(GUNRAR_DEVICE_FAILURE);
    fail_woken(closed);
    if (const std::lock_guard lock(open_mutex_); stages_) {
      static_cast<void>(guarded([this] { return adopt_device(config_.device); }));
      uploader_.set_crc_tables(nullptr);
      stages_->fail_all(closed);
      stages_.reset();
    }
  }

  void fail_woken(const Status& cause) noexcept {
    while (const std::shared_ptr<Feed> feed = inbox_.take()) {
      feed->fail(cause);
    }
  }

  const Config config_;
  Scheduler& scheduler_;
  Uploader uploader_;
  Inbox inbox_;

  std::mutex open_mutex_;
  std::unique_ptr<Stages> stages_;
  std::atomic<bool> started_ = false;

  std::mutex thread_mutex_;
  std::thread packing_, starting_;
  std::atomic<bool> has_start_failed_ = false;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Config& config, Scheduler& scheduler) {
  return std::make_unique<Pipeline>(config, scheduler);
}

bool is_any_started_on(int device) {
  return Pipeline::is_any_started_on(device);
}

}  // namespace gunrar::gpu
