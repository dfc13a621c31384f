// Which folders were on disk before extraction began.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/path_hash.hpp"

namespace gunrar::cli {

// It spares the search for a file in a folder that is not there, and tells which folders to report
// as created. Folders are given with their final slash; the empty one is the working directory.
class FolderSurvey {
 public:
  // Looks at the disk once for each folder. Symlinks count only in the first `root_size` bytes,
  // which the user chose.
  bool existed(std::string_view folder, size_t root_size);

  // The levels of `folder`, without final slashes, that were absent and have not been returned yet.
  std::vector<std::string_view> take_created(std::string_view folder);

 private:
  enum class State : uint8_t { kPresent, kAbsent, kReported };

  std::unordered_map<uint64_t, State> states_;
  // Neighbouring members mostly share their folder.
  std::string last_surveyed_, last_reported_;
  bool last_existed_ = true;
};

}  // namespace gunrar::cli
