// The GPU backend: five stages, each on a thread of its own.
//
//   streams -> WavePacker -> waves -> queue_count -> WaveDecoder
//           -> slabs -> SlabFinisher -> SlabDelivery -> jobs
//
// Streams pass through in the order they were submitted, so at most one is open between two waves
// or two slabs. A failure travels the same way as data, which keeps every stream's end in one
// place.
#include <atomic>
#include <thread>
#include <utility>

#include "cuda/slab_delivery.hpp"
#include "cuda/slab_finisher.hpp"
#include "cuda/wave_counter.hpp"
#include "cuda/wave_decoder.hpp"
#include "cuda/wave_packer.hpp"

namespace gunrar::gpu {
namespace {

struct Stages {
  Stages(const Config& config, std::unique_ptr<Workspace> workspace, ThreadPool& pool)
      : space(std::move(workspace)),
        packer(config, *space, pool),
        decoder(config, *space),
        finisher(config, *space),
        delivery(config, *space, pool) {}

  ~Stages() {
    const auto stop = [](auto& input, std::thread& stage) {
      input.close();
      if (stage.joinable()) {
        stage.join();
      }
    };
    stop(space->packed_waves, counting);
    stop(space->counted_waves, decoding);
    stop(space->decoded_slabs, finishing);
    stop(space->finished_slabs, delivering);
  }
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;

  // If selecting the device fails, so does every later call, and that is reported.
  void run(const Config& config) {
    const int device = config.device;
    counting = std::thread([this, device, &config] {
      cudaSetDevice(device);
      while (Wave* wave = space->packed_waves.receive()) {
        wave->tally = space->free_tallies.receive();
        wave->count_failure = guarded([&] { return queue_count(config, *space, *wave); });
        space->counted_waves.send(*wave);
      }
    });
    decoding = std::thread([this, device] {
      cudaSetDevice(device);
      while (Wave* wave = space->counted_waves.receive()) {
        decoder.decode(*wave);
        space->free_tallies.send(*wave->tally);
        space->free_waves.send(*wave);
      }
    });
    finishing = std::thread([this, device] {
      cudaSetDevice(device);
      while (Slab* slab = space->decoded_slabs.receive()) {
        finisher.finish(*slab);
        space->finished_slabs.send(*slab);
      }
    });
    delivering = std::thread([this, device] {
      cudaSetDevice(device);
      while (Slab* slab = space->finished_slabs.receive()) {
        delivery.deliver(*slab);
        space->free_slabs.send(*slab);
      }
    });
  }

  std::unique_ptr<Workspace> space;
  WavePacker packer;
  WaveDecoder decoder;
  SlabFinisher finisher;
  SlabDelivery delivery;
  std::thread counting, decoding, finishing, delivering;
};

class Pipeline final : public Backend {
 public:
  Pipeline(Config config, ThreadPool& pool) : config_(std::move(config)), pool_(pool) {}

  ~Pipeline() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    submitted_changed_.notify_one();
    if (packing_.joinable()) {
      packing_.join();
    }
    if (stages_) {
      const DeviceScope scope(config_.device);
      stages_.reset();
    }
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  Status start() override {
    const std::lock_guard lock(start_mutex_);
    if (stages_) {
      return {};
    }
    GUNRAR_TRY(config_.checkpoint(Checkpoint::kStart));
    gunrar_device_info info{};
    if (const Status usable = describe_device(config_.device, info); !usable.ok()) {
      return {GUNRAR_DEVICE_FAILURE, std::string(usable.message())};
    }
    const DeviceScope scope(config_.device);
    GUNRAR_TRY(scope.status());
    auto space = Workspace::create(config_);
    GUNRAR_TRY(space);
    auto stages = std::make_unique<Stages>(config_, std::move(*space), pool_);
    stages->run(config_);
    stages_ = std::move(stages);
    started_ = true;
    return {};
  }

  [[nodiscard]] bool started() const override { return started_; }

  void submit(std::span<Stream* const> streams) override {
    const std::lock_guard lock(mutex_);
    if (!packing_.joinable()) {
      packing_ = std::thread([this] { pack_until_closed(); });
    }
    submitted_.insert(submitted_.end(), streams.begin(), streams.end());
    submitted_changed_.notify_one();
  }

 private:
  void pack_until_closed() noexcept {
    bool device_selected = false;
    while (await_streams()) {
      if (const Status ready = guarded([this] { return start(); }); !ready.ok()) {
        for (; !packable_.empty(); packable_.pop_front()) {
          packable_.front()->job().stream_returned(*packable_.front(), ready);
        }
        continue;
      }
      if (!std::exchange(device_selected, true)) {
        cudaSetDevice(config_.device);
      }
      Wave& wave = *stages_->space->free_waves.receive();
      // Whatever arrived during the wait shares the wave.
      take_submitted();
      stages_->packer.pack(packable_, wave);
      stages_->space->packed_waves.send(wave);
      take_submitted();
      if (packable_.empty()) {
        stages_->packer.restart_ramp();
        static_cast<void>(config_.checkpoint(Checkpoint::kAllPacked));
      }
    }
  }

  // Returns false when there will be no more.
  bool await_streams() {
    if (packable_.empty()) {
      std::unique_lock lock(mutex_);
      submitted_changed_.wait(lock, [this] { return closing_ || !submitted_.empty(); });
      packable_.swap(submitted_);
    }
    return !packable_.empty();
  }

  void take_submitted() {
    const std::lock_guard lock(mutex_);
    // Without the memory for this, they wait until the others are packed.
    static_cast<void>(guarded([this] {
      packable_.insert(packable_.end(), submitted_.begin(), submitted_.end());
      submitted_.clear();
      return Status();
    }));
  }

  const Config config_;
  ThreadPool& pool_;

  std::mutex start_mutex_;
  std::unique_ptr<Stages> stages_;
  std::atomic<bool> started_ = false;

  std::mutex mutex_;
  std::condition_variable submitted_changed_;
  std::deque<Stream*> submitted_;
  bool closing_ = false;
  std::deque<Stream*> packable_;  // belongs to the packing thread
  std::thread packing_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Config& config, ThreadPool& pool) {
  return std::make_unique<Pipeline>(config, pool);
}

}  // namespace gunrar::gpu
