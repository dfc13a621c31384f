// The part of extraction whose result depends on the order of the members: it makes directories and
// symlinks, names the files that have waited, and deals with names that are taken or refused.
#pragma once

#include <map>
#include <mutex>

#include "output/directory/backlog.hpp"
#include "output/directory/file_stager.hpp"
#include "output/directory/paths/link_guard.hpp"
#include "output/directory/paths/substitute_names.hpp"

namespace gunrar::output {

// All methods except collect_link_target() are called in slot order, by one thread at a time.
class Publisher {
 public:
  Publisher(const DirectoryOptions& options, FolderTree& tree, FileStager& stager, Backlog& backlog,
            SubstituteNames& substitutes)
      : options_(options),
        tree_(tree),
        stager_(stager),
        backlog_(backlog),
        substitutes_(substitutes) {}

  // For a symlink whose target is the member's data. Any thread may call it.
  Status collect_link_target(size_t slot, const Output& output, Bytes bytes);
  Status take_turn(size_t slot, Output& output, const Status& outcome);
  // Whether a later member has been given the path of this one.
  [[nodiscard]] bool has_replaced(size_t slot, const Output& output) const;
  // Gives the directories their modes and times. Nothing may be written afterwards.
  Status finish();

 private:
  [[nodiscard]] gunrar_overwrite decide(size_t slot, const Output& output) const {
    return options_.on_exists ? options_.on_exists(slot, output.path) : options_.overwrite;
  }
  std::string take_link_target(size_t slot, const Entry& entry);
  Status place(size_t slot, Output& output, const std::string& link_target);
  Status make_symlink(Output& output, const std::string& target);
  Status make_directory(size_t slot, Output& output);
  Status publish(size_t slot, Output& output, std::string_view link_target);

  const DirectoryOptions& options_;
  FolderTree& tree_;
  FileStager& stager_;
  Backlog& backlog_;
  SubstituteNames& substitutes_;

  std::mutex link_targets_mutex_;
  std::map<size_t, std::string> link_targets_;

  std::map<std::string, size_t> latest_holder_;
  std::map<std::string, uint64_t> latest_number_;
  LinkGuard links_{tree_};
  FolderMetadata folders_;
};

}  // namespace gunrar::output
