// A destination that the caller has named and that exists already.
#pragma once

#include <sys/stat.h>

#include <span>
#include <string>

#include "gunrar/gunrar.h"

namespace gunrar::unrar {

// The caller may hold it open, or it may be a pipe, a device or a symlink, so it is written into
// rather than replaced. A regular file gets the new bytes behind its old ones, and only keep()
// moves them to the front. Without that call, the destructor leaves the file as it was.
//
// The methods throw Failure.
class ExistingFile {
 public:
  explicit ExistingFile(const std::string& path);
  ~ExistingFile();
  ExistingFile(const ExistingFile&) = delete;
  ExistingFile& operator=(const ExistingFile&) = delete;

  void write(std::span<const std::byte> bytes);
  [[nodiscard]] bool has_new_bytes() const { return new_size_ != 0; }
  // A regular file also gets the entry's mode and time, if this process may set them.
  void keep(const gunrar_entry& entry);

 private:
  void move_to_front();

  int descriptor_ = -1;
  struct stat old_ {};
  off_t new_size_ = 0;
  bool is_kept_ = false;
};

}  // namespace gunrar::unrar
