#include "os/precise_sleep.hpp"

#include <sys/prctl.h>

#include "base/clock.hpp"

namespace gunrar {

void make_sleeps_precise() {
  prctl(PR_SET_TIMERSLACK, kMicrosecond);
}

}  // namespace gunrar
