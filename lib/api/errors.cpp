#include "api/boundary.hpp"

namespace gunrar::api {
namespace {

thread_local Status last_error;

}  // namespace

void set_last_error(const Status& status) noexcept {
  last_error = status;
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
  const gunrar::Status& last = gunrar::api::last_error;
  return last.ok() ? &kNone : last.error();
}
