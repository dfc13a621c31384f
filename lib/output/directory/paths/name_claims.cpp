#include "output/directory/paths/name_claims.hpp"

namespace gunrar::output {

void NameClaims::enter(std::string_view folder) {
  folder_ = folder;
  folder_hash_ = PathHash({}, PathHash::Case::kIsFolded);
  folder_is_contested_ = false;
  for (const char next : folder) {
    if (next == '/') {
      folder_is_contested_ |= claimed_by_file_[folder_hash_.value()];
    }
    folder_hash_.extend(next);
  }
}

Conflict NameClaims::claim(std::string_view clean_path, bool is_directory) {
  const std::string_view folder = clean_path.substr(0, clean_path.rfind('/') + 1);
  if (folder != folder_) {
    enter(folder);
  }
  PathHash hash = folder_hash_;
  hash.extend(clean_path.substr(folder.size()));
  const auto [claim, is_first] = claimed_by_file_.try_emplace(hash.value(), false);
  claim->second |= !is_directory;
  if (folder_is_contested_) {
    return Conflict::kParent;
  }
  return is_first ? Conflict::kNone : Conflict::kName;
}

}  // namespace gunrar::output
