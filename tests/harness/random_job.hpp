// A whole job made up at random, and checked against what its archive is known to hold. It has
// links and copies, damage, unknown sizes, volumes, selections, limits, and callbacks that dawdle,
// fail and cancel.
#pragma once

#include <random>
#include <string>

#include "base/bytes.hpp"
#include "gunrar/gunrar.h"

namespace gunrar::test {

// Draws from given bytes while they last, so that a fuzzer can steer, and then from a seed.
class Choices {
 public:
  explicit Choices(uint32_t seed, Bytes steering = {}) : random_(seed), steering_(steering) {}

  // `count` is at most 256.
  size_t below(size_t count) {
    if (steering_.empty()) {
      return random_() % count;
    }
    const uint8_t byte = steering_.front();
    steering_ = steering_.subspan(1);
    return byte % count;
  }
  bool one_in(size_t count) { return below(count) == count - 1; }

 private:
  std::mt19937 random_;
  Bytes steering_;
};

// Returns what was wrong, or nothing.
std::string run_random_job(gunrar_context& context, Choices& choices);

}  // namespace gunrar::test
