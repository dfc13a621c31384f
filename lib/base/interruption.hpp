// How long work learns that it is no longer wanted.
#pragma once

#include "base/status.hpp"

namespace gunrar {

// The base never interrupts.
class Interruption {
 public:
  virtual ~Interruption() = default;

  // Why the work should be dropped; OK while it should go on. Any thread may ask.
  [[nodiscard]] virtual Status interruption() const { return {}; }
};

}  // namespace gunrar
