// Numbers that the author of an archive cannot predict.
#pragma once

#include <sys/random.h>

#include <chrono>
#include <cstdint>

namespace gunrar {

inline uint64_t unpredictable_number() {
  uint64_t number = 0;
  if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number) {
    number = std::chrono::steady_clock::now().time_since_epoch().count();
  }
  return number;
}

}  // namespace gunrar
