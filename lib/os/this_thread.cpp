#include "os/this_thread.hpp"

#include <sched.h>
#include <sys/prctl.h>

#include "base/clock.hpp"

namespace gunrar {

int current_core() {
  return sched_getcpu();
}

void make_sleeps_precise() {
  prctl(PR_SET_TIMERSLACK, kMicrosecond);
}

}  // namespace gunrar
