// An open file, and how many of them the process can afford.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/status.hpp"

namespace gunrar {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { static_cast<void>(close()); }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

  // Returns the byte count, which falls short only at the end of the file. `path` is for messages.
  Result<size_t> read_at(uint64_t offset, MutableBytes into, const std::string& path) const;
  // These return 0 or an errno value. A network filesystem may report a full disk only on closing.
  [[nodiscard]] int write(Bytes bytes) const;
  [[nodiscard]] int close();

 private:
  int number_ = -1;
};

// How the library shares out RLIMIT_NOFILE. One extraction stays within a limit of 32.
struct DescriptorPlan {
  // The first volumes of each archive stay open. The others, of all archives, share a few.
  size_t permanent_volumes, shared_volumes;
  // Of one destination. Each writer needs its current folder and that folder's parent.
  size_t cached_folders;
  // Each worker may have a volume, a folder and a file or two open.
  unsigned most_workers;
  // Of the whole process. Beyond this, an archive's files are opened only while they are read.
  size_t most_permanent_files;
  // How many jobs that write files can take turns at once.
  unsigned most_directory_jobs;

  static DescriptorPlan for_this_process();
};

}  // namespace gunrar
