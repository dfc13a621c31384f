// Keeps the password trials of one search within a context's memory budget.
#pragma once

#include <atomic>
#include <functional>

#include "scheduling/interruption.hpp"
#include "scheduling/memory_budget.hpp"

namespace gunrar::archive {

// Thread-safe.
class TrialMemory {
 public:
  // With no budget, there is no limit.
  TrialMemory(MemoryBudget* budget, const Interruption& interruption)
      : budget_(budget), interruption_(interruption) {}

  // Runs `trial` once `bytes` are reserved for it. GUNRAR_LIMIT_EXCEEDED if they never can be.
  Status run(uint64_t bytes, const std::function<Status()>& trial);

 private:
  MemoryBudget* const budget_;
  const Interruption& interruption_;
  std::atomic<unsigned> running_count_ = 0;
};

}  // namespace gunrar::archive
