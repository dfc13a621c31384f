// Whole jobs on four threads, with small chunks and little memory. The input steers the choices of
// random_job.cpp.
#include <cstdio>
#include <cstdlib>

#include "api/boundary.hpp"
#include "harness/random_job.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static gunrar_context* const context = [] {
    gunrar::ContextConfig config;
    config.backend = GUNRAR_BACKEND_CPU;
    config.threads = 4;
    config.max_memory = 13 * gunrar::kMiB;
    config.output_queue_bytes = 3000;
    config.cpu = {.chunk_bytes = 200, .batch_bytes = 3000};
    return new gunrar_context{std::move(*gunrar::Context::create(config))};
  }();
  gunrar::test::Choices choices(size, {data, size});
  if (const std::string fault = run_random_job(*context, choices); !fault.empty()) {
    std::fprintf(stderr, "%s\n", fault.c_str());
    std::abort();
  }
  return 0;
}
