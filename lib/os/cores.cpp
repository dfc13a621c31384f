#include "os/cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "base/clock.hpp"
#include "base/status.hpp"
#include "os/cgroup.hpp"

namespace gunrar {
namespace {

struct Team {
  // Works as one of `size` threads. Starting a thread takes a tenth of a millisecond in a virtual
  // machine, so each new one starts half of those that are still missing.
  void work(size_t size) noexcept {
    std::vector<std::thread> helpers;
    // If a thread cannot be started, those that exist do it all.
    static_cast<void>(guarded([&] {
      helpers.reserve(std::bit_width(size - 1));
      for (; size > 1 && next < count; size -= size / 2) {
        helpers.push_back(cores.start_thread(name, [this, half = size / 2] { work(half); }));
      }
      return Status();
    }));
    try {
      for (size_t index = next++; index < count; index = next++) {
        body(index);
      }
    } catch (const std::exception&) {
      if (!has_thrown.exchange(true)) {
        exception = std::current_exception();
      }
    }
    for (std::thread& helper : helpers) {
      helper.join();
    }
  }

  const char* name;
  size_t count;
  const std::function<void(size_t)>& body;
  Cores cores{};
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_thrown = false;
  std::exception_ptr exception{};
};

}  // namespace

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

void side_by_side(const char* name, size_t count, const std::function<void(size_t)>& body,
                  unsigned threads) {
  Team team{name, count, body};
  size_t size = 1;
  if (count > 1) {
    static_cast<void>(guarded([&] {
      team.cores = Cores::of_this_process();
      size = std::min<size_t>(count, threads != 0 ? threads : team.cores.usable_count());
      return Status();
    }));
  }
  team.work(size);
  if (team.has_thrown) {
    std::rethrow_exception(team.exception);
  }
}

}  // namespace gunrar
