#include "api/boundary.hpp"

namespace gunrar::api {
namespace {

// exit() destroys the main thread's variables before it runs the exit handlers, which may still
// call the library. So the status itself is never destroyed, only emptied.
union LastError {
  constexpr LastError() : status() {}
  ~LastError() {}  // NOLINT(modernize-use-equals-default): a union's would be deleted
  Status status;
};
thread_local LastError last_error;

struct Emptier {
  ~Emptier() { last_error.status = {}; }
};

}  // namespace

void set_last_error(const Status& status) noexcept {
  last_error.status = status;
  thread_local const Emptier at_thread_exit;
}

}  // namespace gunrar::api

const char* gunrar_version() {
  return GUNRAR_VERSION;
}

const char* gunrar_status_name(gunrar_status status) {
  return gunrar::status_name(status);
}

const char* gunrar_status_message(gunrar_status status) {
  return gunrar::status_message(status);
}

const gunrar_error* gunrar_last_error() {
  static constexpr gunrar_error kNone{GUNRAR_OK, GUNRAR_IO_NONE, 0, "success", ""};
  const gunrar::Status& last = gunrar::api::last_error.status;
  return last.ok() ? &kNone : last.error();
}
