#include "base/cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "base/cgroup.hpp"
#include "base/status.hpp"

namespace gunrar {

Cores Cores::of_this_process() {
  Cores cores;
  for (const pid_t thread : {getpid(), pid_t{0}}) {
    if (cpu_set_t allowed; sched_getaffinity(thread, sizeof allowed, &allowed) == 0) {
      CPU_OR(&cores.allowed_, &cores.allowed_, &allowed);
    }
  }
  return cores;
}

unsigned Cores::usable_count() const {
  // The set is empty if the machine has more cores than it can hold.
  const auto allowed = static_cast<unsigned>(CPU_COUNT(&allowed_));
  const unsigned count = allowed != 0 ? allowed : std::max(1U, std::thread::hardware_concurrency());
  return std::min(count, cgroup_cpu_quota().value_or(count));
}

void Cores::apply_to_this_thread() const {
  if (cpu_set_t inherited;
      sched_getaffinity(0, sizeof inherited, &inherited) == 0 && CPU_EQUAL(&inherited, &allowed_)) {
    return;
  }
  // If the set is empty or its cores have been taken away, the thread stays where it is.
  sched_setaffinity(0, sizeof allowed_, &allowed_);
}

void side_by_side(const char* name, size_t count, const std::function<void(size_t)>& body,
                  unsigned threads) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_thrown = false;
  const auto drain = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        body(index);
      }
    } catch (const std::exception&) {
      has_thrown = true;
    }
  };
  std::vector<std::thread> helpers;
  if (count > 1) {
    // If no thread can be started, this one does it all.
    static_cast<void>(guarded([&] {
      const Cores cores = Cores::of_this_process();
      const size_t wanted = std::min<size_t>(count, threads != 0 ? threads : cores.usable_count());
      helpers.reserve(wanted);
      while (helpers.size() + 1 < wanted) {
        helpers.push_back(cores.start_thread(name, drain));
      }
      return Status();
    }));
  }
  drain();
  for (std::thread& helper : helpers) {
    helper.join();
  }
  if (has_thrown) {
    throw std::bad_alloc();
  }
}

}  // namespace gunrar
