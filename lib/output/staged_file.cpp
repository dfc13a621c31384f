#include "output/staged_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <cerrno>
#include <cstdio>

#include "output/random.hpp"

namespace gunrar::output {
namespace {

int error_of(long result) {
  return result < 0 ? errno : 0;
}

// Before Linux 6.10, an ordinary user can name a nameless file only through /proc.
bool can_name_nameless_files() {
  static const bool has_proc = access("/proc/self/fd", X_OK) == 0;
  return has_proc;
}

int rename_without_replacing(int from_folder, const char* from, int to_folder, const char* to) {
  const int error = error_of(renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE));
  if (error != EINVAL && error != ENOSYS) {
    return error;
  }
  // NFS and some FUSE filesystems lack the flag.
  struct stat existing {};
  if (fstatat(to_folder, to, &existing, AT_SYMLINK_NOFOLLOW) == 0) {
    return EEXIST;
  }
  return error_of(renameat(from_folder, from, to_folder, to));
}

}  // namespace

StagedFile::~StagedFile() {
  if (folder_ && !hidden_name_.empty()) {
    unlinkat(folder_->get(), hidden_name_.c_str(), 0);
  }
}

// `make` creates something under the name it is given, fails if that exists, and returns an errno.
template <class Make>
int StagedFile::take_hidden_name(Make make) {
  std::string name = ".gunrar-" + std::to_string(unpredictable_number());
  const int error = make(name.c_str());
  if (error == 0) {
    hidden_name_ = std::move(name);
  }
  return error;
}

int StagedFile::make_file(mode_t mode, bool prefer_nameless) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  if (prefer_nameless && can_name_nameless_files()) {
    file_ = Descriptor(openat(folder_->get(), ".", kFlags | O_TMPFILE, mode));
    if (file_.valid()) {
      return 0;
    }
  }
  return take_hidden_name([&](const char* name) {
    file_ = Descriptor(openat(folder_->get(), name, kFlags | O_CREAT | O_EXCL, mode));
    return error_of(file_.get());
  });
}

int StagedFile::make_symlink(const std::string& target, const Metadata& metadata) {
  const int error = take_hidden_name(
      [&](const char* name) { return error_of(symlinkat(target.c_str(), folder_->get(), name)); });
  if (error == 0) {
    utimensat(folder_->get(), hidden_name_.c_str(), metadata.times.data(), AT_SYMLINK_NOFOLLOW);
  }
  return error;
}

int StagedFile::make_hard_link(const Descriptor& source_folder, const char* source_name) {
  is_hard_link_ = true;
  return take_hidden_name([&](const char* name) {
    return error_of(linkat(source_folder.get(), source_name, folder_->get(), name, 0));
  });
}

int StagedFile::append(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written > 0) {
      bytes = bytes.subspan(written);
    } else if (written == 0 || errno != EINTR) {
      return written == 0 ? ENOSPC : errno;
    }
  }
  return 0;
}

int StagedFile::append_file(const Descriptor& source) {
  // copy_file_range shares extents where the filesystem can; sendfile works on all of them.
  while (copy_file_range(source.get(), nullptr, file_.get(), nullptr, kGiB, 0) > 0) {
  }
  while (true) {
    const ssize_t copied = sendfile(file_.get(), source.get(), nullptr, kGiB);
    if (copied == 0 || (copied < 0 && errno != EINTR)) {
      return error_of(copied);
    }
  }
}

int StagedFile::link_nameless(const Descriptor& folder, const char* name) const {
  const int error = error_of(linkat(file_.get(), "", folder.get(), name, AT_EMPTY_PATH));
  if (error != ENOENT && error != EPERM) {
    return error;
  }
  const std::string through_proc = "/proc/self/fd/" + std::to_string(file_.get());
  return error_of(linkat(AT_FDCWD, through_proc.c_str(), folder.get(), name, AT_SYMLINK_FOLLOW));
}

int StagedFile::close_under_hidden_name() {
  if (hidden_name_.empty()) {
    const int error =
        take_hidden_name([&](const char* name) { return link_nameless(*folder_, name); });
    if (error != 0) {
      return error;
    }
  }
  // A network filesystem may report a full disk only here.
  return file_.valid() && ::close(file_.release()) != 0 && errno != EINTR ? errno : 0;
}

int StagedFile::publish(const Descriptor& folder, const char* name, bool replace) {
  if (hidden_name_.empty()) {
    if (const int error = link_nameless(folder, name); error != EEXIST || !replace) {
      return error;
    }
  }
  int error = close_under_hidden_name();
  if (error != 0) {
    return error;
  }
  const char* hidden = hidden_name_.c_str();
  error = replace ? error_of(renameat(folder_->get(), hidden, folder.get(), name))
                  : rename_without_replacing(folder_->get(), hidden, folder.get(), name);
  // Renaming one link of a file onto another succeeds and leaves both.
  if (error == 0 && !is_hard_link_) {
    hidden_name_.clear();
  }
  return error;
}

int StagedFile::park() {
  const int error = close_under_hidden_name();
  if (error == 0) {
    folder_.reset();
  }
  return error;
}

}  // namespace gunrar::output
