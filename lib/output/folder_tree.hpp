// The directories under a root, reached one component at a time and never through a symlink.
#pragma once

#include <array>
#include <mutex>
#include <string>
#include <string_view>

#include "base/status.hpp"
#include "output/descriptor.hpp"

namespace gunrar::output {

// All paths are clean (member_path.hpp). Every method is thread-safe. The descriptors serve only as
// the base of *at() calls.
class FolderTree {
 public:
  // The root is the caller's choice, so symlinks in it are followed.
  explicit FolderTree(std::string root) : root_path_(std::move(root)) {}

  Result<Folder> find(std::string_view path) { return open(path, false); }
  Result<Folder> find_or_create(std::string_view path) { return open(path, true); }

  // Whether following `path` on disk, symlinks included, leaves the root. Kernels before Linux 5.6
  // cannot tell, and there the answer is no.
  bool leads_outside(const std::string& path);

  // `path` as the caller would spell it, for messages.
  [[nodiscard]] std::string full_path(std::string_view path) const;

  void close_all();

 private:
  struct Cached {
    std::string path;
    Folder folder;
  };
  // Each writer needs its current folder and that folder's parent.
  static constexpr size_t kCachedFolders = 32;

  Result<Folder> open(std::string_view path, bool create);
  Result<Folder> open_child(const Descriptor& parent, std::string_view path, bool create) const;
  Status open_root(bool create);
  void remember(std::string_view path, Folder folder);

  const std::string root_path_;
  std::mutex mutex_;
  Folder root_;
  std::array<Cached, kCachedFolders> cache_;
  size_t next_evicted_ = 0;
};

}  // namespace gunrar::output
