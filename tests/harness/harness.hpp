// Runs one test body on every backend, through the C interface.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "api/boundary.hpp"
#include "harness/device.hpp"
#include "streams/archives.hpp"
#include "support/gate.hpp"

namespace gunrar::test {

struct Rig {
  const char* name;
  gunrar_backend backend;
  bool tiny;  // with chunks, waves and slabs so small that everything straddles them
};
void PrintTo(const Rig& rig, std::ostream* out);

ContextConfig config_of(const Rig& rig);
std::unique_ptr<gunrar_context> make_context(const ContextConfig& config);

// Why GPU tests cannot run; empty if they can. With GUNRAR_REQUIRE_GPU set, that is a failure.
std::string why_no_gpu();
#define GUNRAR_NEED_GPU()                                   \
  if (const std::string why = why_no_gpu(); !why.empty()) { \
    GTEST_SKIP() << why;                                    \
  }

// `full` on real hardware; less for an emulated GPU, or when GUNRAR_SHORT_TESTS is set.
size_t scaled(size_t full, size_t reduced);

bool is_thread_sanitized();

enum class Sink {
  kNothing,
  kHostBuffers,
  kHostPacked,
  kPinnedPacked,
  kDeviceBuffers,
  kDevicePacked,
  kCallback,
  kDirectory
};

struct Extracted {
  uint64_t index = 0;
  gunrar_status status = GUNRAR_PENDING;
  uint64_t size = 0;
  ByteVector bytes;
  std::string message{};
};

struct Outcome {
  gunrar_status status = GUNRAR_PENDING;
  std::vector<Extracted> members;
  gunrar_job_stats stats{};
  std::string fallback;
};

// Null if it cannot be opened. `bytes` must outlive it.
ArchiveHandle open_in_memory(const std::string& bytes, const char* password = nullptr);

// A submitted job with its destination. Memory sinks are misaligned and fenced with guard bytes.
class Extraction {
 public:
  // With Sink::kNothing, the destination in `options` stands. Each on_data passes `gate`, if any.
  Extraction(gunrar_context& context, gunrar_archive& archive, Sink sink,
             gunrar_job_options options = GUNRAR_INIT(gunrar_job_options), Gate* gate = nullptr);
  ~Extraction();
  Extraction(const Extraction&) = delete;
  Extraction& operator=(const Extraction&) = delete;

  [[nodiscard]] gunrar_job* job() const { return job_; }
  Outcome wait();

 private:
  void lay_out(gunrar_archive& archive, gunrar_job_options& options);
  void collect_memory(Outcome& outcome) const;

  Sink sink_;
  gunrar_job* job_ = nullptr;
  std::vector<size_t> starts_, sizes_;
  std::vector<gunrar_buffer> buffers_;
  ByteVector host_memory_;
  std::unique_ptr<GpuBuffer> gpu_memory_;
  std::unique_ptr<TemporaryFolder> folder_;
  Gate* gate_;
  std::vector<ByteVector> streamed_{1};
  std::optional<uint64_t> streamed_index_;  // that on_data gave for the last of them
};

Outcome extract(gunrar_context& context, const std::string& archive, Sink sink = Sink::kHostBuffers,
                const gunrar_job_options& options = GUNRAR_INIT(gunrar_job_options));

::testing::AssertionResult holds(const Outcome& outcome, const std::vector<ByteVector>& contents);

Sample random_sample(uint32_t seed, size_t streams, const RandomOptions& options = {});

// Half a terabyte would come out if nothing stopped it.
std::string endless_archive();

class BackendTest : public ::testing::TestWithParam<Rig> {
 protected:
  void SetUp() override;
  // Shared by all tests, as a service's would be, so that whatever one job leaves can spoil the
  // next.
  static gunrar_context& context();
  static bool on_gpu() { return GetParam().backend == GUNRAR_BACKEND_GPU; }
  // Those that work here.
  static std::vector<Sink> sinks();
};

std::vector<Rig> all_rigs();
std::vector<Rig> full_size_rigs();
#define GUNRAR_TEST_ON(suite, rigs) \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(rigs), ::testing::PrintToStringParamName())

}  // namespace gunrar::test
