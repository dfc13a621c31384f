// The part of extraction whose result depends on the order of the members: it makes directories and
// symlinks, gives parked files their names, and applies the overwrite policy where one is taken.
#pragma once

#include <map>
#include <mutex>

#include "output/directory/file_stager.hpp"
#include "output/directory/link_guard.hpp"

namespace gunrar::output {

// But for collect_link_target, it is called in slot order, by one thread at a time.
class Publisher {
 public:
  Publisher(const DirectoryOptions& options, FolderTree& tree, FileStager& stager)
      : options_(options), tree_(tree), stager_(stager) {}

  // For a symlink whose target is the member's data. Any thread may call it.
  Status collect_link_target(size_t slot, const Output& output, Bytes bytes);
  Status take_turn(size_t slot, Output& output, const Status& outcome);
  // Whether a later member has been given the path of this one.
  [[nodiscard]] bool has_replaced(size_t slot, const Output& output) const;
  // Gives the directories their modes and times, which nothing may be written after.
  Status finish();

 private:
  [[nodiscard]] gunrar_overwrite decide(size_t slot, const Output& output) const {
    return options_.on_exists ? options_.on_exists(slot, output.path) : options_.overwrite;
  }
  Result<std::string> make_symlink(size_t slot, Output& output);
  Status make_directory(size_t slot, Output& output);
  Status publish(size_t slot, Output& output, std::string_view link_target);

  const DirectoryOptions& options_;
  FolderTree& tree_;
  FileStager& stager_;

  std::mutex link_targets_mutex_;
  std::map<size_t, std::string> link_targets_;

  std::map<std::string, size_t> latest_holder_;
  std::map<std::string, uint64_t> latest_number_;
  LinkGuard links_{tree_};
  FolderMetadata folders_;
};

}  // namespace gunrar::output
