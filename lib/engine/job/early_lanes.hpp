// Decodes a job's compressed streams on the CPU while it waits for the GPU to start.
#pragma once

#include <optional>

#include "cpu/lanes.hpp"
#include "engine/context.hpp"

namespace gunrar {

// The lanes report their pace, which may start the GPU, and give way once it has started. One
// thread at a time.
class EarlyLanes {
 public:
  EarlyLanes(Context& context, Job& job, JobLink& link, StreamQueue& streams, const Workload& work,
             const Choice& choice);

  // As those of cpu::Lanes.
  void add_lanes(const std::shared_ptr<JobLink>& run);
  void wake() noexcept { lanes_.wake(); }
  [[nodiscard]] bool have_ended() const { return lanes_.have_ended(); }
  [[nodiscard]] bool have_given_way() const { return lanes_.gives_way() && lanes_.have_ended(); }

  // Whether the job's work still counts towards starting the GPU.
  [[nodiscard]] bool is_candidate() const { return candidate_.has_value(); }
  void report() noexcept;
  // Once the lanes have ended.
  void withdraw() noexcept { candidate_.reset(); }

 private:
  cpu::Lanes::Advice advise();
  Status wake_soon() noexcept;

  Context& context_;
  Job& job_;
  std::optional<GpuStarter::Candidate> candidate_;
  cpu::Lanes lanes_;
  std::weak_ptr<JobLink> run_;  // set once, before the first lane is added
  std::atomic<bool> has_wake_timer_ = false;
};

}  // namespace gunrar
