// Gives extracted folders their modes and times.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "output/directory/folder_tree.hpp"
#include "output/directory/metadata.hpp"

namespace gunrar::output {

// A file is replaced by making a new one beside it, which a read-only folder forbids. Its owner may
// still overwrite the files in it, and so the folder is writable while the job runs.
class FolderUnlocker {
 public:
  // Says whether the folder is writable now. Thread-safe.
  bool unlock(const Descriptor& folder, std::string_view path);
  Status lock_again(FolderTree& tree);

 private:
  std::mutex mutex_;
  std::map<std::string, mode_t, std::less<>> modes_;  // as they were, by path
};

// restore() is the last step of a job, because filling a folder changes its time and its mode may
// forbid filling it.
class FolderMetadata {
 public:
  // `path` is clean, and outlives this object. Of several with one path, the last counts.
  void add(const std::string& path, const Metadata& metadata) {
    folders_.push_back({&path, metadata});
  }
  // Does all that it can, and returns the first failure.
  Status restore(FolderTree& tree);

 private:
  struct Wanted {
    const std::string* path;
    Metadata metadata;
  };

  std::vector<Wanted> folders_;
};

}  // namespace gunrar::output
