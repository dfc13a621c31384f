// One archive at a time, on a warm context.
#include <condition_variable>

#include "backends/device.hpp"
#include "benchmarks.hpp"
#include "streams/libarchive.hpp"

namespace gunrar::bench {
namespace {

using test::GpuBuffer;

struct Workload {
  std::filesystem::path path;
  ByteVector archive, expected;
};

// Only the latest is kept, since each can be gigabytes.
const Workload& load(const std::filesystem::path& path) {
  static Workload latest;
  if (latest.path != path) {
    latest = {};
    latest.archive = test::read_file(path);
    latest.expected = expected_output(latest.archive);
    latest.path = path;
  }
  return latest;
}

// Every byte differs from the right one.
ByteVector poison_for(const Workload& work) {
  ByteVector poison = work.expected;
  std::ranges::transform(poison, poison.begin(), std::bit_not<>());
  return poison;
}

// `run` does the job once and returns its statistics with the time to count in elapsed_ns.
template <class Run>
void measure(benchmark::State& state, const Workload& work, Run run) {
  run();  // the buffers that grow on first use do so here
  gunrar_job_stats stats{};
  for ([[maybe_unused]] auto iteration : state) {
    stats = run();
    state.SetIterationTime(static_cast<double>(stats.elapsed_ns) / 1e9);
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(work.expected));
  for (const auto& [name, nanoseconds] : {std::pair{"decode_ms", stats.decode_ns},
                                          {"resolve_ms", stats.resolve_ns},
                                          {"filter_ms", stats.filter_ns},
                                          {"checksum_ms", stats.checksum_ns},
                                          {"deliver_ms", stats.deliver_ns}}) {
    state.counters[name] = static_cast<double>(nanoseconds) / 1e6;
  }
}

void to_host(benchmark::State& state, const Workload& work, gunrar_backend backend,
             MutableBytes output) {
  const auto run = [&] {
    const uint64_t start = now_ns();
    gunrar_job_stats stats =
        finish(submit(context_for(backend), work.archive, GUNRAR_TO_HOST_MEMORY, output));
    stats.elapsed_ns = now_ns() - start;
    return stats;
  };
  run();
  require(std::ranges::equal(output, work.expected), "wrong output");
  measure(state, work, run);
}

void to_pinned(benchmark::State& state, const Workload& work, gunrar_backend backend) {
  const GpuBuffer output(GpuBuffer::kPinned, poison_for(work));
  to_host(state, work, backend, {output.data(), work.expected.size()});
}

// Holds the decoder back until the whole archive is split and on the device.
class Gate {
 public:
  Status on_checkpoint(gpu::Checkpoint place) {
    std::unique_lock lock(mutex_);
    if (place == gpu::Checkpoint::kAllPacked) {
      all_packed_ = true;
      changed_.notify_all();
    } else if (place == gpu::Checkpoint::kDecode) {
      changed_.wait(lock, [this] { return open_; });
    }
    return {};
  }

  void close() {
    const std::lock_guard lock(mutex_);
    open_ = false;
    all_packed_ = false;
  }

  // Returns the time of opening, or 0 if the archive never got through the packer.
  uint64_t open_when_uploaded() {
    std::unique_lock lock(mutex_);
    const bool packed =
        changed_.wait_for(lock, std::chrono::seconds(10), [this] { return all_packed_; });
    test::wait_for_gpu();
    open_ = true;
    changed_.notify_all();
    return packed ? now_ns() : 0;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool open_ = false, all_packed_ = false;
};

void on_device(benchmark::State& state, const Workload& work) {
  Gate gate;
  ContextConfig config;
  config.backend = GUNRAR_BACKEND_GPU;
  config.gpu.first_wave_bytes = UINT64_MAX;
  // The only change from a default context: room for the whole input, and the budget for that.
  config.gpu.wave_count = 4 + work.archive.size() / (16 * kMiB);
  config.gpu.pinned_bytes += config.gpu.wave_count * 33 * kMiB;
  config.gpu.workspace_bytes += (config.gpu.wave_count - 3) * 33 * kMiB;
  config.gpu.on_checkpoint = [&](gpu::Checkpoint place) { return gate.on_checkpoint(place); };
  const auto context = make_context(config);
  const GpuBuffer output(GpuBuffer::kDevice, poison_for(work));
  const auto run = [&] {
    gate.close();
    gunrar_job* job = submit(*context, work.archive, GUNRAR_TO_DEVICE_MEMORY,
                             {output.data(), work.expected.size()});
    const uint64_t start = gate.open_when_uploaded();
    gunrar_job_stats stats = finish(job);
    stats.elapsed_ns = now_ns() - start;
    require(start != 0,
            "the archive has nothing to decode, or too many members to hold on the device");
    return stats;
  };
  run();
  require(output.read() == work.expected, "wrong output");
  measure(state, work, run);
}

void with_libarchive(benchmark::State& state, const Workload& work) {
  ByteVector output = poison_for(work);
  for ([[maybe_unused]] auto iteration : state) {
    const uint64_t start = now_ns();
    size_t size = 0;
    const bool sound =
        test::read_with_libarchive(work.archive, [&](size_t /*member*/, Bytes bytes) {
          require(bytes.size() <= output.size() - size, "libarchive gives too many bytes");
          std::ranges::copy(bytes, output.data() + size);
          size += bytes.size();
        });
    state.SetIterationTime(static_cast<double>(now_ns() - start) / 1e9);
    require(sound && output == work.expected, "libarchive fails on this archive");
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(output));
}

}  // namespace

void add_archive_benchmarks(const std::filesystem::path& archive) {
  const std::string stem = archive.stem();
  if (has_gpu()) {
    add("device/" + stem, [=](benchmark::State& state) { on_device(state, load(archive)); });
    add("host/" + stem,
        [=](benchmark::State& state) { to_pinned(state, load(archive), GUNRAR_BACKEND_GPU); });
    add("auto/" + stem,
        [=](benchmark::State& state) { to_pinned(state, load(archive), GUNRAR_BACKEND_AUTO); });
  }
  add("cpu/" + stem, [=](benchmark::State& state) {
    ByteVector output = poison_for(load(archive));
    to_host(state, load(archive), GUNRAR_BACKEND_CPU, output);
  });
  add("libarchive/" + stem,
      [=](benchmark::State& state) { with_libarchive(state, load(archive)); });
}

}  // namespace gunrar::bench
