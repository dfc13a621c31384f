// Other names for the members whose own the disk refuses, as NTFS, exFAT and SMB shares do.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/status.hpp"
#include "output/directory/folder_tree.hpp"
#include "output/directory/paths/name_claims.hpp"

namespace gunrar::output {

// Whether the failure may be a filesystem's way of saying that it has no such names.
bool is_refused_name(const Status& failure);

// What becomes '_'. The second is for a path that is refused even after the first.
enum class Substitution : uint8_t {
  // ? * < > | " : and control characters, and a dot or space at the end of a folder's name
  kAsUnrar,
  // Also a backslash, a byte that is not UTF-8, and a dot or space at the end of a file's name. A
  // device's name such as "aux.c" gets '_' in front.
  kThorough,
};

// A file never comes to share a name with anything else of the archive: it gets a number, as in
// "a_(1).txt". Two folders that come to share a name are merged. All paths are clean.
class SubstituteNames {
 public:
  SubstituteNames(const NameClaims& claims, FolderTree& tree) : claims_(claims), tree_(tree) {}

  // The same arguments give the same path again, which is `path` if there is nothing to change.
  std::string substitute(std::string_view path, bool is_directory, Substitution rule);
  // Whether a substitute has taken `path` or one of its folders. That can happen to a member whose
  // header is read late.
  [[nodiscard]] bool has_taken(std::string_view path, bool is_directory) const;
  // For a symlink that leads to `path`: the substitute of the member that has that path, if it has
  // or will get one for the characters in it.
  std::optional<std::string> foresee(const std::string& path);

 private:
  bool disk_refuses(char character);
  [[nodiscard]] bool is_given(const PathHash& path, bool is_folder) const;

  const NameClaims& claims_;
  FolderTree& tree_;
  std::unordered_map<char, bool> refused_characters_;  // those that have been tried
  // The last component of each substitute, by the hash of the arguments that gave it.
  std::unordered_map<uint64_t, std::string> components_;
  // These two are by the hash of a substitute, with its case folded.
  std::unordered_map<uint64_t, bool> given_to_file_;
  std::unordered_map<uint64_t, uint64_t> latest_number_;
};

}  // namespace gunrar::output
