// The directories under a root, reached one component at a time and never through a symlink.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.hpp"
#include "os/descriptor.hpp"

namespace gunrar::output {

class OpenFolder : public Descriptor {
 public:
  explicit OpenFolder(Descriptor folder) : Descriptor(std::move(folder)) {}

  // As statfs() gives it, or 0. Any folder may be a mount point, so each asks for itself, once.
  [[nodiscard]] uint32_t filesystem_type() const;

 private:
  mutable std::atomic<uint32_t> filesystem_type_ = 0;
};

// Shared, so that the cache may drop it while a writer still needs it.
using Folder = std::shared_ptr<const OpenFolder>;

// All paths are clean (member_path.hpp). Every method is thread-safe. The descriptors serve only as
// the base of *at() calls.
class FolderTree {
 public:
  // The root is the caller's choice, so symlinks in it are followed.
  explicit FolderTree(std::string root) : root_path_(std::move(root)) {}

  Result<Folder> find(std::string_view path) { return open(path, false); }
  Result<Folder> find_or_create(std::string_view path) { return open(path, true); }

  // False once a folder that this process made has turned out to belong to somebody else, as all
  // do on filesystems that keep no owners. Modes and times cannot be set there.
  [[nodiscard]] bool has_owners() const { return has_owners_; }

  // `path` as the caller would spell it, for messages.
  [[nodiscard]] std::string full_path(std::string_view path) const;

  // For when the process has run out of descriptors.
  void empty_cache();
  void close_all();

 private:
  struct Cached {
    std::string path;
    Folder folder;
  };

  Result<Folder> open(std::string_view path, bool create);
  Result<Folder> open_child(const Descriptor& parent, std::string_view path, bool create);
  Status open_root(bool create);
  void remember(std::string_view path, Folder folder);

  const std::string root_path_;
  std::mutex mutex_;
  Folder root_;
  std::vector<Cached> cache_{DescriptorPlan::for_this_process().cached_folders};
  std::atomic<bool> has_owners_ = true, owner_is_known_ = false;
  size_t next_evicted_ = 0;
};

}  // namespace gunrar::output
