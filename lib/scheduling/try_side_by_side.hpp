// side_by_side() for work that can fail.
#pragma once

#include <vector>

#include "base/status.hpp"
#include "os/cores.hpp"

namespace gunrar {

// Every call of `body` runs, whatever the others return. The result is the failure with the lowest
// index, so it does not depend on which thread was faster.
template <class Body>
Status try_side_by_side(const char* name, size_t count, Body body, unsigned threads = 0) {
  std::vector<Status> outcomes(count);
  const auto run = [&](size_t index) { outcomes[index] = body(index); };
  side_by_side(name, count, run, threads);
  for (const Status& outcome : outcomes) {
    GUNRAR_TRY(outcome);
  }
  return {};
}

}  // namespace gunrar
