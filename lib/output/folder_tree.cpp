#include "output/folder_tree.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "output/member_path.hpp"

namespace gunrar::output {
namespace {

constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
constexpr mode_t kFolderMode = 0777;

bool contains(std::string_view folder, std::string_view path) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

// Returns the errno value of the first level that could not be made, or 0.
int make_directories(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string level = path.substr(0, end);
    if (access(level.c_str(), F_OK) != 0 && mkdir(level.c_str(), kFolderMode) != 0 &&
        errno != EEXIST) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

Result<Folder> FolderTree::open(std::string_view path, bool create) {
  Folder folder;
  size_t reached = 0;
  {
    const std::lock_guard lock(mutex_);
    GUNRAR_TRY(open_root(create));
    const Folder* nearest = &root_;
    for (const Cached& cached : cache_) {
      if (cached.path.size() > reached && contains(cached.path, path)) {
        nearest = &cached.folder;
        reached = cached.path.size();
      }
    }
    folder = *nearest;
  }
  const size_t parent_size = parent_of(path).size();
  while (reached < path.size()) {
    reached = std::min(path.find('/', reached + 1), path.size());
    Result<Folder> child = open_child(*folder, path.substr(0, reached), create);
    GUNRAR_TRY(child);
    folder = std::move(*child);
    if (reached >= parent_size) {
      remember(path.substr(0, reached), folder);
    }
  }
  return folder;
}

Result<Folder> FolderTree::open_child(const Descriptor& parent, std::string_view path,
                                      bool create) const {
  const std::string name(path.substr(path.rfind('/') + 1));
  int number = openat(parent.get(), name.c_str(), kFolderFlags | O_NOFOLLOW);
  if (number < 0 && errno == ENOENT && create &&
      (mkdirat(parent.get(), name.c_str(), kFolderMode) == 0 || errno == EEXIST)) {
    number = openat(parent.get(), name.c_str(), kFolderFlags | O_NOFOLLOW);
  }
  if (Descriptor child(number); child.valid()) {
    return std::make_shared<const Descriptor>(std::move(child));
  }
  const int error = errno;
  struct stat found {};
  if (error != ENOENT && fstatat(parent.get(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) == 0 &&
      S_ISLNK(found.st_mode)) {
    return Status(GUNRAR_UNSAFE_PATH,
                  full_path(path) + " is a symbolic link, and nothing is extracted through one",
                  full_path(path));
  }
  return Status::io(GUNRAR_IO_CREATE, error, full_path(path));
}

Status FolderTree::open_root(bool create) {
  if (root_) {
    return {};
  }
  const char* path = root_path_.empty() ? "." : root_path_.c_str();
  int number = ::open(path, kFolderFlags);
  if (number < 0 && errno == ENOENT && create) {
    if (const int error = make_directories(root_path_); error != 0) {
      return Status::io(GUNRAR_IO_CREATE, error, root_path_);
    }
    number = ::open(path, kFolderFlags);
  }
  if (number < 0) {
    const int error = errno;
    return Status::io(GUNRAR_IO_CREATE, error, path);
  }
  Descriptor root(number);
  root_ = std::make_shared<const Descriptor>(std::move(root));
  return {};
}

void FolderTree::remember(std::string_view path, Folder folder) {
  // Declared before the lock, so that the evicted descriptor is closed outside it.
  Cached entry{std::string(path), std::move(folder)};
  const std::lock_guard lock(mutex_);
  std::swap(entry, cache_[next_evicted_]);
  next_evicted_ = (next_evicted_ + 1) % cache_.size();
}

bool FolderTree::leads_outside(const std::string& path) {
  const Result<Folder> root = find({});
  if (!root.ok() || path.empty()) {
    return false;
  }
  open_how how{};
  how.flags = O_PATH | O_CLOEXEC;
  how.resolve = RESOLVE_BENEATH;
  // EAGAIN means that a rename somewhere raced with a "..".
  constexpr int kAttempts = 16;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Descriptor reached(
        static_cast<int>(syscall(SYS_openat2, (*root)->get(), path.c_str(), &how, sizeof how)));
    if (reached.valid() || errno != EAGAIN) {
      return !reached.valid() && errno == EXDEV;
    }
  }
  return false;
}

std::string FolderTree::full_path(std::string_view path) const {
  std::string full = root_path_;
  if (!full.empty() && full.back() != '/') {
    full += '/';
  }
  return full.append(path);
}

void FolderTree::close_all() {
  const std::lock_guard lock(mutex_);
  root_.reset();
  cache_ = {};
}

}  // namespace gunrar::output
