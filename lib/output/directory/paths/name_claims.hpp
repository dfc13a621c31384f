// Finds the members whose outcome depends on an earlier member's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/path_hash.hpp"

namespace gunrar::output {

enum class Conflict : uint8_t {
  kNone,
  kName,    // an earlier member has this path, or lies under it
  kParent,  // an earlier file or link has the path of one of this member's folders
};

// Only hashes of paths are kept. A false match merely makes a member wait for its turn.
class NameClaims {
 public:
  Conflict claim(std::string_view clean_path, bool is_directory);
  // Whether a member so far needs the path with this case-folded hash, so that a new file or folder
  // cannot have it. Folders can share one.
  [[nodiscard]] bool excludes(const PathHash& path, bool is_folder) const {
    const auto claim = claimed_by_file_.find(path.value());
    return claim != claimed_by_file_.end() && (claim->second || !is_folder);
  }

 private:
  void enter(std::string_view folder);

  // Whether any claimant of the path was something other than a directory.
  std::unordered_map<uint64_t, bool> claimed_by_file_;

  // A cache for the latest member's folder, with its final slash. `folder_is_contested_` says that
  // a file or link has claimed one of its components, which no member inside it can change.
  std::string folder_;
  PathHash folder_hash_{{}, PathHash::Case::kIsFolded};
  bool folder_is_contested_ = false;
};

}  // namespace gunrar::output
