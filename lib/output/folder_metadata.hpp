// Gives extracted folders their modes and times.
#pragma once

#include <string>
#include <vector>

#include "output/folder_tree.hpp"
#include "output/metadata.hpp"

namespace gunrar::output {

// This comes last of all, because filling a folder changes its time and its mode may forbid
// filling it.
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
