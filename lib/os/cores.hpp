// The cores that the library's threads may use.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <cstdint>
#include <thread>
#include <utility>

namespace gunrar {

class Cores {
 public:
  // Those of the process's main thread and of the calling one, as they are now.
  static Cores of_this_process();

  // How many threads they can keep busy, which a cgroup's CPU quota may make fewer.
  [[nodiscard]] unsigned usable_count() const;

  // A new thread inherits the affinity of whichever thread starts it, and that may be one that the
  // host program has pinned. This one runs on these cores instead. `name` has at most 15 bytes.
  template <class Body>
  [[nodiscard]] std::thread start_thread(const char* name, Body body) const {
    return std::thread([cores = *this, name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      cores.apply_to_this_thread();
      body();
    });
  }

 private:
  void apply_to_this_thread() const;

  cpu_set_t allowed_{};
};

// The processor time that a running thread has used so far.
uint64_t cpu_time_ns(std::thread& thread);

}  // namespace gunrar
