// An open file.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/status.hpp"

namespace gunrar::archive {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) {
      ::close(number_);
    }
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

  // Returns the byte count, which falls short only at the end of the file. `path` is for messages.
  Result<size_t> read_at(uint64_t offset, MutableBytes into, const std::string& path) const {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t count =
          ::pread(number_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
      if (count == 0) {
        break;
      }
      if (count > 0) {
        done += count;
      } else if (const int error = errno; error != EINTR) {
        return Status::io(GUNRAR_IO_READ, error, path);
      }
    }
    return done;
  }

 private:
  int number_ = -1;
};

}  // namespace gunrar::archive
