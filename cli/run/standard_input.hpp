// The archive on standard input, as a source.
#pragma once

#include <chrono>
#include <optional>

#include "gunrar/gunrar.hpp"

namespace gunrar::cli {

// A file is read where it lies, from its current offset on. Anything else is read as it arrives.
class StandardInput {
 public:
  // A wait for input fails after `timeout_ms`, if that is not zero, and when the run is stopped.
  // The library cannot end a call that blocks.
  explicit StandardInput(uint64_t timeout_ms);

  // This object must outlive the archive.
  gunrar_source source();
  [[nodiscard]] static bool can_seek();

 private:
  static int64_t read_next(void* user, void* buffer, size_t size);
  static int64_t read_at(void* user, uint64_t offset, void* buffer, size_t size);

  std::optional<std::chrono::steady_clock::time_point> deadline_;
  int64_t start_ = 0;
};

}  // namespace gunrar::cli
