// Starts the GPU in the background, once the jobs that wait for it on the CPU would repay that.
#pragma once

#include <mutex>
#include <optional>

#include "cuda/backend.hpp"
#include "engine/backend_choice.hpp"
#include "engine/cpu_pace.hpp"

namespace gunrar {

class Job;

// Thread-safe.
class GpuStarter {
 public:
  // One such job, for as long as it is on the CPU.
  class Candidate {
   public:
    Candidate(GpuStarter& starter, const Workload& work, const Choice& choice, const Job& job);
    ~Candidate();
    Candidate(const Candidate&) = delete;
    Candidate& operator=(const Candidate&) = delete;

    // Reports what the counters have gained. The result is a failure if the GPU should be started
    // but has failed lately.
    Status report() noexcept;
    // Even one busy thread slows CUDA's start by more than a long job gets done meanwhile, unless
    // that job has much to write. Short jobs go on, so that they are not held up.
    [[nodiscard]] bool should_pause();

   private:
    struct Sums {
      uint64_t bytes = 0, members = 0, decode_ns = 0, replay_ns = 0, other_ns = 0;
    };

    GpuStarter& starter_;
    const Job& job_;
    const Workload work_;
    const bool is_sure_to_repay_;
    // The starter's mutex guards these.
    Sums reported_;
    CpuPace::Amount undone_;
  };

  GpuStarter(const CpuPace::Costs& costs, unsigned threads, gpu::Backend& gpu,
             BackendChooser& chooser)
      : threads_(threads), gpu_(gpu), chooser_(chooser), costs_(costs), pace_(costs) {}

  // Starts it now, with so many fewer workers running meanwhile. The result is a failure if the GPU
  // has failed lately.
  Status start(unsigned spared_threads) noexcept;

 private:
  const double threads_;
  gpu::Backend& gpu_;
  BackendChooser& chooser_;
  const CpuPace::Costs costs_;

  std::mutex mutex_;
  CpuPace pace_;
  std::optional<uint64_t> pause_end_ns_;  // a context has one pause at most
};

}  // namespace gunrar
