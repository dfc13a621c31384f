#include "base/status.hpp"

#include <array>
#include <atomic>
#include <cerrno>
#include <new>
#include <stdexcept>
#include <system_error>

namespace gunrar {
namespace {

struct Wording {
  const char* name;
  const char* message;
};

// Indexed by gunrar_status.
constexpr std::array<Wording, GUNRAR_INTERNAL_ERROR + 1> kWordings{{
    {"ok", "success"},
    {"not_rar", "not an archive of an allowed format"},
    {"truncated", "the archive ends too early"},
    {"corrupt", "the data is corrupt"},
    {"checksum", "the checksum does not match"},
    {"password_needed", "a password is needed"},
    {"wrong_password", "the password is wrong"},
    {"missing_volume", "a volume is missing"},
    {"unsupported", "the archive uses a feature that is not supported"},
    {"unsafe_path", "the path would leave the destination"},
    {"limit_exceeded", "a limit was exceeded"},
    {"buffer_too_small", "the buffer is too small"},
    {"io", "reading or writing failed"},
    {"out_of_memory", "out of memory"},
    {"device_failure", "the GPU is absent or failed"},
    {"cancelled", "the job was cancelled"},
    {"invalid_argument", "an argument is invalid"},
    {"queue_full", "the job queue is full"},
    {"pending", "not finished yet"},
    {"skipped", "skipped as asked"},
    {"timed_out", "the time ran out"},
    {"not_found", "the archive has no such member"},
    {"unverified", "part of the member was skipped, so it is not verified"},
    {"system_limit", "the system refused a thread"},
    {"internal_error", "an internal error occurred"},
}};

// A C caller may pass any number, or the status of a newer library.
Wording wording_of(gunrar_status code) {
  const auto index = static_cast<size_t>(code);
  return index < kWordings.size() ? kWordings[index] : Wording{"unknown", "unknown status"};
}

}  // namespace

const char* status_name(gunrar_status code) {
  return wording_of(code).name;
}

const char* status_message(gunrar_status code) {
  return wording_of(code).message;
}

// C callers are handed `fields`, whose pointers lead into the two strings. It never moves.
struct Status::Counted : Shared {
  std::string message;
  std::string path;
  mutable std::atomic<size_t> copies = 1;
};

// It points to a static record. So running out of memory can be reported without allocating, and
// gunrar_result::error stays valid after such a Status is gone.
Status::Status(gunrar_status code) noexcept {
  static constexpr auto kPlain = [] {
    std::array<Shared, kWordings.size()> all{};
    for (size_t index = 0; index < all.size(); ++index) {
      all[index].fields = {static_cast<gunrar_status>(index), GUNRAR_IO_NONE, 0,
                           kWordings[index].message, ""};
    }
    return all;
  }();
  shared_ = code == GUNRAR_OK ? nullptr : &kPlain[code];
}

Status::Status(gunrar_status code, std::string message, std::string path)
    : Status({code, GUNRAR_IO_NONE, 0, nullptr, nullptr}, std::move(message), std::move(path)) {}

Status::Status(const gunrar_error& fields, std::string message, std::string path) {
  auto* counted = new Counted{{fields, true}, std::move(message), std::move(path)};
  counted->fields.message = counted->message.c_str();
  counted->fields.path = counted->path.c_str();
  shared_ = counted;
}

void Status::retain(const Shared* shared) noexcept {
  if (shared->is_counted) {
    ++static_cast<const Counted*>(shared)->copies;
  }
}

void Status::release(const Shared* shared) noexcept {
  if (shared->is_counted && --static_cast<const Counted*>(shared)->copies == 0) {
    delete static_cast<const Counted*>(shared);
  }
}

Status Status::io(gunrar_io_operation operation, int system_error, std::string path,
                  const char* verb) {
  // Indexed by gunrar_io_operation.
  static constexpr std::array kVerbs{"use", "open", "read", "create", "write"};
  std::string message = std::string("cannot ") + (verb != nullptr ? verb : kVerbs[operation]) +
                        " " + (path.empty() ? "the data" : path) + ": " +
                        std::generic_category().message(system_error);
  return {
      {GUNRAR_IO, operation, system_error, nullptr, nullptr}, std::move(message), std::move(path)};
}

// BackendChooser goes by ENOTRECOVERABLE, and never tries such a GPU again.
Status Status::device_lost(std::string message) {
  return {{GUNRAR_DEVICE_FAILURE, GUNRAR_IO_NONE, ENOTRECOVERABLE, nullptr, nullptr},
          std::move(message),
          {}};
}

Status Status::of_exception(const std::exception& error) noexcept {
  // length_error is what a container throws for a size that no allocation could have.
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
      dynamic_cast<const std::length_error*>(&error) != nullptr) {
    return Status(GUNRAR_OUT_OF_MEMORY);
  }
  // std::thread gives EAGAIN for every limit that can stop it.
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  const bool is_refused_thread =
      refusal != nullptr && refusal->code() == std::errc::resource_unavailable_try_again;
  // The messages take memory, and the code has to be reported even if there is none.
  try {
    if (is_refused_thread) {
      return {{GUNRAR_SYSTEM_LIMIT, GUNRAR_IO_NONE, EAGAIN, nullptr, nullptr},
              "the system refused a thread; check the limits on processes (ulimit -u, pids.max) "
              "and on address space",
              {}};
    }
    return {GUNRAR_INTERNAL_ERROR, std::string("unexpected exception: ") + error.what()};
  } catch (const std::bad_alloc&) {
    return Status(is_refused_thread ? GUNRAR_SYSTEM_LIMIT : GUNRAR_INTERNAL_ERROR);
  }
}

Status Status::with_advice(std::string_view advice) const {
  return {shared_->fields, std::string(message()).append("; ").append(advice), std::string(path())};
}

// It is called where a job ends, which must not fail. Without memory, only the path is lost.
Status Status::or_at(std::string_view file) const noexcept {
  if (ok() || !path().empty() || file.empty()) {
    return *this;
  }
  try {
    return {shared_->fields, std::string(message()), std::string(file)};
  } catch (const std::bad_alloc&) {
    return *this;
  }
}

}  // namespace gunrar
