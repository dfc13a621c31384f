#include "base/cgroup.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/bytes.hpp"

namespace gunrar {
namespace {

constexpr uint64_t kNoLimit = UINT64_MAX;

// With no limit, v2 writes "max", which does not read as a number, and v1 writes -1 or a huge one.
uint64_t limit_in(std::istream&& file) {
  int64_t limit = 0;
  file >> limit;
  return limit > 0 ? limit : kNoLimit;
}

// A group may run for `quota` microseconds in each `period`.
uint64_t cpu_quota_of(const std::string& group, bool is_v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_v2) {
    std::ifstream(group + "/cpu.max") >> quota >> period;
  } else if (std::ifstream(group + "/cpu.cfs_quota_us") >> quota; quota > 0) {
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : kNoLimit;
}

uint64_t memory_limit_of(const std::string& group, bool is_v2) {
  return limit_in(std::ifstream(group + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes")));
}

std::optional<uint64_t> tightest(const std::string& root, const std::string& controller,
                                 uint64_t (*limit_of)(const std::string& group, bool is_v2)) {
  uint64_t least = kNoLimit;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH, and that of v2 names no controllers.
  for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                              std::getline(memberships, controllers, ':') &&
                                              std::getline(memberships, path);) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos) {
      continue;
    }
    // A container may have only its own group mounted, which the walk then finds at the top.
    const std::string mount = root + "/sys/fs/cgroup" + (is_v2 ? "" : '/' + controller);
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      least = std::min(least, limit_of(mount + path, is_v2));
    }
  }
  return least == kNoLimit ? std::nullopt : std::optional(least);
}

}  // namespace

std::optional<unsigned> cgroup_cpu_quota(const std::string& root) {
  const std::optional<uint64_t> cores = tightest(root, "cpu", cpu_quota_of);
  return cores ? std::optional<unsigned>(std::min<uint64_t>(*cores, UINT32_MAX)) : std::nullopt;
}

std::optional<uint64_t> cgroup_memory_limit(const std::string& root) {
  return tightest(root, "memory", memory_limit_of);
}

uint64_t usable_memory_bytes() {
  uint64_t bytes = saturating_multiply(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
    }
  }
  return std::min(bytes, cgroup_memory_limit().value_or(bytes));
}

}  // namespace gunrar
