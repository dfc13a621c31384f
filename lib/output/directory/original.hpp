// A file that the job has extracted, opened again to make a copy or a hard link of it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "output/destination.hpp"
#include "output/directory/staged_file.hpp"

namespace gunrar::output {

// Anything may have happened to the name since: another program may have swapped or rewritten the
// file, and a filesystem that folds case may have given the name to a later member.
class Original {
 public:
  // Nothing unless the regular file at `path` is still the one with `identity`.
  static std::optional<Original> open(FolderTree& tree, const std::string& path,
                                      const FileIdentity& identity);

  // Reads the file and says whether it still holds the verified bytes. If there is a `receive`, it
  // gets them on the way. Only its failures and those of `check` are errors.
  Result<bool> read(ContentCheck& check, const std::function<Status(Bytes)>& receive) const;
  // The file's mode may forbid read(), which leaves only link_into().
  [[nodiscard]] bool is_readable() const { return is_readable_; }

  [[nodiscard]] int link_into(StagedFile& link) const {
    return link.make_hard_link(file_, *folder_, name_.c_str());
  }

 private:
  Folder folder_;
  std::string name_;
  Descriptor file_;
  uint64_t size_ = 0;
  bool is_readable_ = true;
};

}  // namespace gunrar::output
