// Ownership of a file descriptor.
#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace gunrar::output {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) {
      ::close(number_);
    }
  }

  [[nodiscard]] bool valid() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// An open directory, shared so that a cache may drop it while a writer still needs it.
using Folder = std::shared_ptr<const Descriptor>;

}  // namespace gunrar::output
