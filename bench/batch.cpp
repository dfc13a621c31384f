// Many small archives, each a job of its own, from ordinary host memory to ordinary host memory.
#include "benchmarks.hpp"

namespace gunrar::bench {
namespace {

struct Item {
  ByteVector archive, expected, output;
};

void run_batch(benchmark::State& state, const std::filesystem::path& folder,
               gunrar_backend backend) {
  std::vector<Item> items;
  int64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() == ".rar") {
      Item& item = items.emplace_back(Item{test::read_file(file), {}, {}});
      item.expected = expected_output(item.archive);
      item.output.resize(item.expected.size());
      bytes += std::ssize(item.expected);
    }
  }
  require(!items.empty(), "the folder holds no archive");
  std::vector<gunrar_job*> jobs(items.size());
  const auto run = [&] {
    const uint64_t start = now_ns();
    for (size_t i = 0; i < items.size(); ++i) {
      jobs[i] =
          submit(context_for(backend), items[i].archive, GUNRAR_TO_HOST_MEMORY, items[i].output);
    }
    for (gunrar_job* job : jobs) {
      finish(job);
    }
    return static_cast<double>(now_ns() - start) / 1e9;
  };
  run();
  for (const Item& item : items) {
    require(item.output == item.expected, "wrong output");
  }
  run();
  for ([[maybe_unused]] auto iteration : state) {
    state.SetIterationTime(run());
  }
  state.SetBytesProcessed(state.iterations() * bytes);
  state.counters["archives"] = static_cast<double>(items.size());
}

}  // namespace

void add_batch_benchmarks(const std::filesystem::path& folder) {
  if (has_gpu()) {
    add("batch/gpu",
        [=](benchmark::State& state) { run_batch(state, folder, GUNRAR_BACKEND_GPU); });
    add("batch/auto",
        [=](benchmark::State& state) { run_batch(state, folder, GUNRAR_BACKEND_AUTO); });
  }
  add("batch/cpu", [=](benchmark::State& state) { run_batch(state, folder, GUNRAR_BACKEND_CPU); });
}

}  // namespace gunrar::bench
