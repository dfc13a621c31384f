#include "output/folder_metadata.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "output/member_path.hpp"

namespace gunrar::output {
namespace {

Status restore_one(FolderTree& tree, const std::string& path, const Metadata& metadata) {
  if (!metadata.exact_mode && !metadata.times) {
    return {};
  }
  const Result<Folder> parent = tree.find(parent_of(path));
  GUNRAR_TRY(parent);
  const Descriptor folder(
      openat((*parent)->number(), leaf_of(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts {};
  const int error = !folder.is_open() || fstat(folder.number(), &facts) != 0
                        ? errno
                        : metadata.apply(folder, facts);
  const bool is_refusal = folder.is_open() && (error == EPERM || error == EACCES);
  if (error == 0 || (is_refusal && !tree.has_owners())) {
    return {};
  }
  return Status::io(GUNRAR_IO_CREATE, error, tree.full_path(path), "set the mode and times of");
}

}  // namespace

Status FolderMetadata::restore(FolderTree& tree) {
  // Children sort before their parents, which may lose the right to be searched. Of several members
  // with one name the last comes first, and is the one kept.
  std::reverse(folders_.begin(), folders_.end());
  std::stable_sort(folders_.begin(), folders_.end(),
                   [](const Wanted& a, const Wanted& b) { return *a.path > *b.path; });
  Status first_failure;
  const std::string* previous = nullptr;
  for (const auto& [path, metadata] : folders_) {
    if (previous == nullptr || *previous != *path) {
      first_failure.update(restore_one(tree, *path, metadata));
    }
    previous = path;
  }
  return first_failure;
}

}  // namespace gunrar::output
