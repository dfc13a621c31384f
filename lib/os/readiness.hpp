// A flag that an event loop can wait for: a descriptor that is readable while it is set.
#pragma once

#include "os/descriptor.hpp"

namespace gunrar {

// Until it is opened, setting it does nothing. One thread at a time.
class Readiness {
 public:
  // Does nothing if it is open already.
  Status open();
  [[nodiscard]] int descriptor() const { return descriptor_.number(); }

  void set() noexcept;
  void clear() noexcept;

 private:
  Descriptor descriptor_;
  bool is_set_ = false;
};

}  // namespace gunrar
