// gunrar-bench [benchmark flags] [ARCHIVE | FOLDER]...
#include <cstdio>

#include "benchmarks.hpp"

int main(int argc, char** argv) {
  namespace bench = gunrar::bench;
  benchmark::Initialize(&argc, argv);
  for (const char* argument : std::span(argv + 1, argv + argc)) {
    std::error_code error;
    if (std::filesystem::is_directory(argument, error)) {
      bench::add_batch_benchmarks(argument);
    } else if (std::filesystem::is_regular_file(argument, error)) {
      bench::add_archive_benchmarks(argument);
    } else {
      std::fprintf(stderr,
                   "%s is no file or folder\n"
                   "usage: gunrar-bench [benchmark flags] [ARCHIVE | FOLDER OF ARCHIVES]...\n",
                   argument);
      return 2;
    }
  }
  if (!bench::has_gpu()) {
    std::fprintf(stderr, "Leaving out the GPU benchmarks: %s\n", gunrar_last_error()->message);
  }
#ifdef GUNRAR_BENCH_CUDA
  bench::add_copy_benchmarks();
#endif
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}
