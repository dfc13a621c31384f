#include "harness/harness.hpp"

#include <zlib.h>

#include <cstdlib>
#include <map>
#include <stdexcept>
#include <utility>

#include "cuda/kernels/tuning.hpp"
#include "support/child_process.hpp"

namespace gunrar::test {
namespace {

constexpr uint8_t kGuard = 0xa5;

bool is_packed(Sink sink) {
  return sink == Sink::kHostPacked || sink == Sink::kPinnedPacked || sink == Sink::kDevicePacked;
}

bool is_device(Sink sink) {
  return sink == Sink::kDeviceBuffers || sink == Sink::kDevicePacked;
}

bool has_library_thread() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/task"),
                             [](const std::filesystem::path& thread) {
                               std::string name;
                               std::ifstream(thread / "comm") >> name;
                               return name.starts_with("gunrar-");
                             });
}

// They go after the last test and not at exit, so that the children of death tests do not wait for
// them. If they stayed, a spare worker could end just before the process does, with no time left to
// join it, which ThreadSanitizer reports as a leak. So it does while
// Context::release_share() is still freeing a context on a thread of its own.
struct SharedContexts : ::testing::Environment {
  void TearDown() override {
    by_rig.clear();
    if (is_thread_sanitized()) {
      EXPECT_TRUE(eventually([] { return !has_library_thread() && is_only_running_thread(); }));
    }
  }

  std::map<std::string, std::unique_ptr<gunrar_context>> by_rig;
};

auto* const shared_contexts =
    static_cast<SharedContexts*>(::testing::AddGlobalTestEnvironment(new SharedContexts));

}  // namespace

void PrintTo(const Rig& rig, std::ostream* out) {
  *out << rig.name;
}

std::vector<Rig> full_size_rigs() {
  return {{"cpu", GUNRAR_BACKEND_CPU, false}, {"gpu", GUNRAR_BACKEND_GPU, false}};
}

std::vector<Rig> all_rigs() {
  std::vector<Rig> rigs = full_size_rigs();
  rigs.push_back({"cpu_tiny", GUNRAR_BACKEND_CPU, true});
  rigs.push_back({"gpu_tiny", GUNRAR_BACKEND_GPU, true});
  return rigs;
}

ContextConfig config_of(const Rig& rig) {
  ContextConfig config;
  config.sees_other_contexts = false;  // those of other tests
  config.backend = rig.backend;
  config.threads = 4;
  if (rig.tiny || gpu_is_emulated()) {
    // The least with which one wave is counted while another is emitted.
    config.gpu.workspace_bytes = 2 * gpu::kMinWorkspace;
    config.gpu.pinned_bytes = gpu::kMinPinnedMemory;
  }
  if (rig.tiny) {
    config.cpu = {.chunk_bytes = 300, .batch_bytes = 1000};
    config.planned_batch = 2;
    config.gpu.wave_bytes = 1500;
    config.gpu.slab_bytes = 20000;
    config.gpu.tile_bytes = gpu::kMinTileBytes;
    config.gpu.wave_count = gpu::kMaxWaves;
    config.gpu.skimmed_bytes = 400;
    config.gpu.cut_bytes = 256;
  }
  return config;
}

std::unique_ptr<gunrar_context> make_context(const ContextConfig& config) {
  auto context = Context::create(config);
  if (!context.ok()) {
    throw std::runtime_error(std::string(context.status().message()));
  }
  return std::make_unique<gunrar_context>(gunrar_context{std::move(*context)});
}

std::string why_no_gpu() {
  static const std::string why = [] {
    gunrar_device_info info = GUNRAR_INIT(gunrar_device_info);
    return gunrar_get_device_info(0, &info) == GUNRAR_OK
               ? ""
               : std::string(gunrar_last_error()->message);
  }();
  if (!why.empty() && std::getenv("GUNRAR_REQUIRE_GPU") != nullptr) {
    ADD_FAILURE() << why;
  }
  return why;
}

size_t scaled(size_t full, size_t reduced) {
  return gpu_is_emulated() || std::getenv("GUNRAR_SHORT_TESTS") != nullptr ? reduced : full;
}

bool is_thread_sanitized() {
#ifdef GUNRAR_THREAD_SANITIZER
  return true;
#else
  return false;
#endif
}

ArchiveHandle open_in_memory(const std::string& bytes, const char* password) {
  gunrar_source source = GUNRAR_INIT(gunrar_source);
  source.data = bytes.data();
  source.size = bytes.size();
  gunrar_open_options options = GUNRAR_INIT(gunrar_open_options);
  options.flags = GUNRAR_OPEN_ALLOW_INCOMPLETE;
  options.password = password;
  gunrar_archive* archive = nullptr;
  gunrar_archive_open(&source, 1, &options, &archive);
  return {archive, gunrar_archive_close};
}

Extraction::Extraction(gunrar_context& context, gunrar_archive& archive, Sink sink,
                       gunrar_job_options options, Gate* gate)
    : sink_(sink), gate_(gate) {
  if (sink == Sink::kCallback) {
    options.destination = GUNRAR_TO_CALLBACK;
    options.user = this;
    // Bytes that came out of order would land in another member's vector.
    options.on_data = [](void* user, uint64_t index, const void* data, size_t size) {
      Extraction& self = *static_cast<Extraction*>(user);
      if (self.gate_ != nullptr) {
        self.gate_->pass();
      }
      EXPECT_EQ(self.streamed_index_.value_or(index), index);
      self.streamed_index_ = index;
      ByteVector& bytes = self.streamed_.back();
      bytes.insert(bytes.end(), static_cast<const uint8_t*>(data),
                   static_cast<const uint8_t*>(data) + size);
      return 0;
    };
    options.on_member = [](void* user, const gunrar_result* result) {
      Extraction& self = *static_cast<Extraction*>(user);
      EXPECT_EQ(std::exchange(self.streamed_index_, {}).value_or(result->index), result->index);
      self.streamed_.emplace_back();
    };
  } else if (sink == Sink::kDirectory) {
    folder_ = std::make_unique<TemporaryFolder>();
    options.destination = GUNRAR_TO_DIRECTORY;
    options.directory = folder_->path().c_str();
  } else if (sink != Sink::kNothing) {
    lay_out(archive, options);
  }
  if (gunrar_submit(&context, &archive, &options, &job_) != GUNRAR_OK) {
    throw std::runtime_error(gunrar_last_error()->message);
  }
}

Extraction::~Extraction() {
  gunrar_job_wait(job_, GUNRAR_UNLIMITED);
  gunrar_job_release(job_);
}

void Extraction::lay_out(gunrar_archive& archive, gunrar_job_options& options) {
  constexpr size_t kMargin = 37;
  const size_t count =
      options.members != nullptr ? options.member_count : archive.archive->entry_count();
  size_t end = kMargin;
  for (size_t i = 0; i < count; ++i) {
    starts_.push_back(end);
    sizes_.push_back(
        archive.archive->entry(options.members != nullptr ? options.members[i] : i).likely_size());
    end += sizes_.back() + (is_packed(sink_) ? 0 : 1 + i % 16);
  }
  host_memory_.assign(end + kMargin, kGuard);
  uint8_t* base = host_memory_.data();
  if (is_device(sink_) || sink_ == Sink::kPinnedPacked) {
    gpu_memory_ = std::make_unique<GpuBuffer>(
        is_device(sink_) ? GpuBuffer::kDevice : GpuBuffer::kPinned, host_memory_);
    base = gpu_memory_->data();
  }
  options.destination = is_device(sink_) ? GUNRAR_TO_DEVICE_MEMORY : GUNRAR_TO_HOST_MEMORY;
  options.packed = {base + kMargin, end - kMargin};
  for (size_t i = 0; i < count && !is_packed(sink_); ++i) {
    buffers_.push_back({base + starts_[i], sizes_[i]});
    options.buffers = buffers_.data();
    options.buffer_count = buffers_.size();
  }
}

Outcome Extraction::wait() {
  Outcome outcome{gunrar_job_wait(job_, GUNRAR_UNLIMITED), {}, GUNRAR_INIT(gunrar_job_stats), {}};
  EXPECT_EQ(gunrar_job_get_stats(job_, &outcome.stats), GUNRAR_OK);
  EXPECT_EQ(outcome.stats.members_done, outcome.stats.members_total);
  outcome.fallback = outcome.stats.fallback != nullptr ? outcome.stats.fallback->message : "";
  for (uint64_t position = 0; position < outcome.stats.members_done; ++position) {
    gunrar_result result = GUNRAR_INIT(gunrar_result);
    EXPECT_EQ(gunrar_job_get_result(job_, position, &result), GUNRAR_OK);
    Extracted& member =
        outcome.members.emplace_back(Extracted{result.index, result.status, result.size, {}});
    member.message = result.error != nullptr ? result.error->message : "";
    if (sink_ == Sink::kCallback) {
      member.bytes = streamed_.at(position);
    } else if (sink_ == Sink::kDirectory &&
               std::filesystem::is_regular_file(folder_->path() / result.path)) {
      member.bytes = read_file(folder_->path() / result.path);
    }
  }
  if (!host_memory_.empty()) {
    collect_memory(outcome);
  }
  return outcome;
}

void Extraction::collect_memory(Outcome& outcome) const {
  ByteVector memory = gpu_memory_ ? gpu_memory_->read() : host_memory_;
  for (size_t i = 0; i < outcome.members.size(); ++i) {
    uint8_t* start = memory.data() + starts_[i];
    outcome.members[i].bytes.assign(start,
                                    start + std::min<uint64_t>(outcome.members[i].size, sizes_[i]));
    std::fill_n(start, sizes_[i], kGuard);
  }
  EXPECT_TRUE(memory == ByteVector(memory.size(), kGuard))
      << "a byte outside the members was written";
}

Outcome extract(gunrar_context& context, const std::string& archive, Sink sink,
                const gunrar_job_options& options) {
  const ArchiveHandle opened = open_in_memory(archive);
  if (!opened) {
    return {gunrar_last_error()->status, {}, {}, {}};
  }
  return Extraction(context, *opened, sink, options).wait();
}

::testing::AssertionResult holds(const Outcome& outcome, const std::vector<ByteVector>& contents) {
  if (outcome.members.size() != contents.size()) {
    return ::testing::AssertionFailure()
           << outcome.members.size() << " members instead of " << contents.size();
  }
  for (size_t i = 0; i < contents.size(); ++i) {
    const Extracted& member = outcome.members[i];
    if (member.status != GUNRAR_OK || member.bytes != contents[i]) {
      return ::testing::AssertionFailure()
             << "member " << i << " is " << gunrar_status_name(member.status) << ", has "
             << member.bytes.size() << " bytes for " << contents[i].size() << " and is right up to "
             << std::ranges::mismatch(member.bytes, contents[i]).in1 - member.bytes.begin();
    }
  }
  if (outcome.status != GUNRAR_OK) {
    return ::testing::AssertionFailure() << "the job is " << gunrar_status_name(outcome.status);
  }
  return ::testing::AssertionSuccess();
}

Sample random_sample(uint32_t seed, size_t streams, const RandomOptions& options) {
  std::mt19937 random(seed);
  Sample sample;
  for (size_t i = 0; i < streams; ++i) {
    sample.add(random_script(random, options), seed);
  }
  return sample;
}

std::string endless_archive() {
  static const std::string archive = [] {
    constexpr uint32_t kLength = 4097;
    const std::vector<Symbol> repeats(200'000, Symbol::repeat());
    PackedStream stream =
        encode({{{{{Symbol::literal(7), Symbol::match(kLength, 1)}}, {repeats}, {repeats}}}});
    stream.members[0].size_unknown = true;
    // A fast machine finishes a member before a test stops the job, and that must be no failure.
    const ByteVector run(kLength, 7);
    const uLong run_crc = crc32(0, run.data(), kLength);
    uLong crc = crc32(run_crc, run.data(), 1);
    for (size_t count = 0; count < 2 * repeats.size(); ++count) {
      crc = crc32_combine(crc, run_crc, kLength);
    }
    stream.members[0].crc32 = static_cast<uint32_t>(crc);
    stream.members.resize(300, stream.members[0]);
    return archive_of({stream});
  }();
  return archive;
}

void BackendTest::SetUp() {
  if (on_gpu()) {
    GUNRAR_NEED_GPU()
  }
}

gunrar_context& BackendTest::context() {
  std::unique_ptr<gunrar_context>& context = shared_contexts->by_rig[GetParam().name];
  if (!context) {
    context = make_context(config_of(GetParam()));
  }
  return *context;
}

std::vector<Sink> BackendTest::sinks() {
  std::vector sinks{Sink::kHostBuffers, Sink::kHostPacked, Sink::kCallback, Sink::kDirectory};
  if (why_no_gpu().empty()) {
    sinks.insert(sinks.end(), {Sink::kPinnedPacked, Sink::kDeviceBuffers, Sink::kDevicePacked});
  }
  return sinks;
}

}  // namespace gunrar::test
