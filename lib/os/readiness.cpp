#include "os/readiness.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <utility>

namespace gunrar {

Status Readiness::open() {
  if (!descriptor_.is_open()) {
    const int number = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (const int error = errno; number < 0) {
      return Status::io(GUNRAR_IO_CREATE, error, "an eventfd");
    }
    descriptor_ = Descriptor(number);
  }
  return {};
}

void Readiness::set() noexcept {
  if (descriptor_.is_open() && !std::exchange(is_set_, true)) {
    eventfd_write(descriptor_.number(), 1);
  }
}

void Readiness::clear() noexcept {
  if (eventfd_t count = 0; std::exchange(is_set_, false)) {
    eventfd_read(descriptor_.number(), &count);
  }
}

}  // namespace gunrar
