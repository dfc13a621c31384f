#include "output/directory/original.hpp"

#include <fcntl.h>

#include <cerrno>

#include "output/directory/paths/member_path.hpp"

namespace gunrar::output {

std::optional<Original> Original::open(FolderTree& tree, const std::string& path,
                                       const FileIdentity& identity) {
  Result<Folder> folder = tree.find(parent_of(path));
  if (!folder.ok()) {
    return std::nullopt;
  }
  Original original;
  original.folder_ = std::move(*folder);
  original.name_ = leaf_of(path);
  original.size_ = identity.size;
  const auto open_as = [&](int access) {
    // O_NONBLOCK, in case a pipe has taken the name.
    return openat(original.folder_->number(), leaf_of(path),
                  access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  };
  int number = open_as(O_RDONLY | O_NOATIME);
  if (number < 0 && errno == EPERM) {
    number = open_as(O_RDONLY);  // only the owner may leave the access time alone
  }
  if (number < 0 && errno == EACCES) {
    original.is_readable_ = false;
    number = open_as(O_PATH);
  }
  original.file_ = Descriptor(number);
  struct stat facts {};
  if (number < 0 || fstat(number, &facts) != 0 || !S_ISREG(facts.st_mode) ||
      FileIdentity::of(facts) != identity) {
    return std::nullopt;
  }
  return original;
}

Result<bool> Original::read(ContentCheck& check,
                            const std::function<Status(Bytes)>& receive) const {
  Status failure;
  const Status outcome = read_in_pieces(file_, 0, size_, {}, [&](Bytes bytes) {
    failure = check.update(bytes);
    if (failure.ok() && receive) {
      failure = receive(bytes);
    }
    return failure;
  });
  GUNRAR_TRY(failure);
  return outcome.ok() && check.matches();
}

}  // namespace gunrar::output
