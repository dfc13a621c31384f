#include "base/cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "base/bytes.hpp"

namespace gunrar {
namespace {

constexpr uint64_t kNoQuota = UINT32_MAX;

// A group may run for `quota` microseconds in each `period`. With no quota, v2 writes "max", which
// does not read as a number, and v1 writes -1.
uint64_t quota_of(const std::string& group, bool is_v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_v2) {
    std::ifstream(group + "/cpu.max") >> quota >> period;
  } else if (std::ifstream(group + "/cpu.cfs_quota_us") >> quota; quota > 0) {
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : kNoQuota;
}

}  // namespace

std::optional<unsigned> cgroup_cpu_quota(const std::string& root) {
  uint64_t tightest = kNoQuota;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH, and that of v2 names no controllers.
  for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                              std::getline(memberships, controllers, ':') &&
                                              std::getline(memberships, path);) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) {
      continue;
    }
    // A container may have only its own group mounted, which the walk then finds at the top.
    const std::string mount = root + (is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      tightest = std::min(tightest, quota_of(mount + path, is_v2));
    }
  }
  return tightest == kNoQuota ? std::nullopt : std::optional<unsigned>(tightest);
}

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
  // If the set is empty or its cores have been taken away, the thread stays where it is.
  sched_setaffinity(0, sizeof allowed_, &allowed_);
}

}  // namespace gunrar
