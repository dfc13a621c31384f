// Runs part of a test in a forked child.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "os/red_zone.hpp"
#include "support/gate.hpp"

namespace gunrar::test {

inline bool is_only_running_thread() {
  const auto is_running = [](const std::filesystem::path& thread) {
    std::string facts;
    std::getline(std::ifstream(thread / "stat"), facts);
    return facts.find(") R ") != std::string::npos;
  };
  return std::count_if(std::filesystem::directory_iterator("/proc/self/task"), {}, is_running) == 1;
}

// Says whether `body` returned true there, and in time.
template <class Body>
bool succeeds_in_child(Body body) {
  // Unlike the C library's allocator, that of an older AddressSanitizer stays locked in the child
  // if another thread was inside it.
  if (kRedZoneBytes != 0 && !eventually(is_only_running_thread)) {
    return false;
  }
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatience.count());
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace gunrar::test
