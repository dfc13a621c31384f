#include "os/cores.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/clock.hpp"
#include "os/cgroup.hpp"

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

uint64_t cpu_time_ns(std::thread& thread) {
  clockid_t clock{};
  timespec used{};
  if (pthread_getcpuclockid(thread.native_handle(), &clock) == 0) {
    clock_gettime(clock, &used);
  }
  return used.tv_sec * kSecond + used.tv_nsec;
}

}  // namespace gunrar
