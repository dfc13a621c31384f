// Errors as values. The standard library throws when memory or a thread is refused, and guarded()
// turns that into a Status.
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "gunrar/gunrar.h"

namespace gunrar {

// Success is one null pointer, and copies of a failure share its particulars.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(const Status& other) noexcept : shared_(other.shared_) {
    if (shared_ != nullptr) {
      retain(shared_);
    }
  }
  Status(Status&& other) noexcept : shared_(std::exchange(other.shared_, nullptr)) {}
  Status& operator=(Status other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Status() {
    if (shared_ != nullptr) {
      release(shared_);
    }
  }

  // Carries the code's standard message and never allocates.
  explicit Status(gunrar_status code) noexcept;
  // `message` is a lower-case clause without a full stop; `path` is the file at fault.
  Status(gunrar_status code, std::string message, std::string path = {});
  // `verb` says what could not be done, where the operation's name does not.
  static Status io(gunrar_io_operation operation, int system_error, std::string path,
                   const char* verb = nullptr);
  // A GPU failure that lasts as long as the process does.
  static Status device_lost(std::string message);
  // Out of memory, a refused thread, or else an internal error with the exception's text.
  static Status of_exception(const std::exception& error) noexcept;

  // The same failure, with `advice` after its message. The status must not be ok().
  Status with_advice(std::string_view advice) const;
  // The same status, but a failure that has no path gets `file` as its path.
  Status or_at(std::string_view file) const noexcept;

  [[nodiscard]] bool ok() const { return shared_ == nullptr; }
  [[nodiscard]] gunrar_status code() const { return ok() ? GUNRAR_OK : shared_->fields.status; }
  [[nodiscard]] std::string_view message() const { return ok() ? "" : shared_->fields.message; }
  [[nodiscard]] std::string_view path() const { return ok() ? "" : shared_->fields.path; }
  // Null on success; otherwise valid while any copy of this Status lives.
  [[nodiscard]] const gunrar_error* error() const { return ok() ? nullptr : &shared_->fields; }

  // Keeps the first failure of several.
  void update(const Status& later) {
    if (!later.ok() && ok()) {
      shared_ = later.shared_;
      retain(shared_);
    }
  }

 private:
  // Each member of a job holds several statuses and passes dozens around. With a shared_ptr they
  // would be twice as large, and take several instructions to move or drop.
  struct Shared {
    gunrar_error fields;
    bool is_counted;  // if so it is a Counted, and otherwise static
  };
  struct Counted;

  Status(const gunrar_error& fields, std::string message, std::string path);
  [[gnu::cold]] static void retain(const Shared* shared) noexcept;
  [[gnu::cold]] static void release(const Shared* shared) noexcept;

  const Shared* shared_ = nullptr;
};

const char* status_name(gunrar_status code);
const char* status_message(gunrar_status code);

// A value, or the reason there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): only some types cannot be moved
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const Status& status() const { return status_; }
  T& operator*() { return value_; }
  const T& operator*() const { return value_; }
  T* operator->() { return &value_; }
  const T* operator->() const { return &value_; }

 private:
  Status status_;
  T value_{};
};

inline const Status& status_of(const Status& status) {
  return status;  // NOLINT(bugprone-return-const-ref-from-parameter): GUNRAR_TRY keeps it alive
}
template <class T>
const Status& status_of(const Result<T>& result) {
  return result.status();
}

// Runs `work`, which returns a Status or nothing, at a boundary that no exception may cross.
template <class Work>
Status guarded(Work&& work) noexcept {
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      std::forward<Work>(work)();
      return {};
    } else {
      return std::forward<Work>(work)();
    }
  } catch (const std::exception& error) {
    return Status::of_exception(error);
  }
}

}  // namespace gunrar

// Returns from the caller if a Status or Result holds a failure.
#define GUNRAR_TRY(...)                                                 \
  do {                                                                  \
    if (const auto& gunrar_tried = (__VA_ARGS__); !gunrar_tried.ok()) { \
      return ::gunrar::status_of(gunrar_tried);                         \
    }                                                                   \
  } while (false)
