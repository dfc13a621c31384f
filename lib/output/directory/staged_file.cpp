#include "output/directory/staged_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <vector>

#include "common/random.hpp"

namespace gunrar::output {
namespace {

int error_of(long result) {
  return result < 0 ? errno : 0;
}

int link_open_file(const Descriptor& file, const Descriptor& folder, const char* name) {
  const int error = error_of(linkat(file.number(), "", folder.number(), name, AT_EMPTY_PATH));
  if (error != ENOENT && error != EPERM) {
    return error;
  }
  // Before Linux 6.10, an ordinary user can do that only through /proc.
  const std::string through_proc = "/proc/self/fd/" + std::to_string(file.number());
  return error_of(linkat(AT_FDCWD, through_proc.c_str(), folder.number(), name, AT_SYMLINK_FOLLOW));
}

// inotify reports the close of a nameless file under a made-up name, and a new link only as a
// creation. Watchers wait for a close after writing, so the file is opened and closed once more
// under its own name. That changes nothing, so a failure is no loss.
void announce(const Descriptor& folder, const char* name) {
  const Descriptor file(
      openat(folder.number(), name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

}  // namespace

StagedFile::~StagedFile() {
  if (folder_ && !hidden_name_.empty()) {
    unlinkat(folder_->number(), hidden_name_.c_str(), 0);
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

int StagedFile::make_file(bool prefer_nameless) {
  if (prefer_nameless) {
    // Readable, in case it has to be copied.
    file_ = Descriptor(
        openat(folder_->number(), ".", O_RDWR | O_CLOEXEC | O_TMPFILE, metadata_.creation_mode));
    needs_announcing_ = file_.is_open();
    if (file_.is_open()) {
      return 0;
    }
  }
  return take_hidden_name([&](const char* name) {
    file_ = Descriptor(openat(folder_->number(), name, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL,
                              metadata_.creation_mode));
    return error_of(file_.number());
  });
}

int StagedFile::make_symlink(const std::string& target) {
  const int error = take_hidden_name([&](const char* name) {
    return error_of(symlinkat(target.c_str(), folder_->number(), name));
  });
  owner_error_ = error == 0 ? metadata_.apply_owner(*folder_, hidden_name_.c_str()) : 0;
  if (error == 0 && metadata_.times) {
    // Many filesystems keep no times for links.
    utimensat(folder_->number(), hidden_name_.c_str(), metadata_.times->data(),
              AT_SYMLINK_NOFOLLOW);
  }
  return error;
}

int StagedFile::make_hard_link(const Descriptor& source, const Descriptor& source_folder,
                               const char* source_name) {
  // Renaming one link of a file onto another succeeds and leaves both.
  keeps_hidden_name_ = true;
  struct stat facts {};
  if (fstat(source.number(), &facts) != 0) {
    return errno;
  }
  identity_ = FileIdentity::of(facts);
  const auto link_by_descriptor = [&](const char* name) {
    return link_open_file(source, *folder_, name);
  };
  const auto link_by_name = [&](const char* name) {
    return error_of(linkat(source_folder.number(), source_name, folder_->number(), name, 0));
  };
  if (const int error = take_hidden_name(link_by_descriptor); error != ENOENT) {
    return error;
  }
  // There is no /proc, and the name may have passed to another file since it was opened.
  if (const int error = take_hidden_name(link_by_name); error != 0) {
    return error;
  }
  return fstatat(folder_->number(), hidden_name_.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
                 FileIdentity::of(facts) == identity_
             ? 0
             : ESTALE;
}

int StagedFile::seal() {
  owner_error_ = metadata_.apply_owner(file_);
  struct stat facts {};
  if (fstat(file_.number(), &facts) != 0) {
    return errno;
  }
  identity_ = FileIdentity::of(facts);
  // The file is this process's own, so a refusal says that the filesystem has no owners. It was
  // created with no more rights than it should have.
  const int error = metadata_.apply(file_, facts);
  return error == EPERM || error == EACCES ? 0 : error;
}

int StagedFile::copy_to_hidden_file() {
  was_refused_a_name_ = true;
  const Descriptor nameless = std::move(file_);
  int error = make_file(false);
  std::vector<uint8_t> buffer(kMiB);
  for (uint64_t offset = 0; error == 0;) {
    const Result<size_t> count = nameless.read_at(offset, buffer, {});
    if (!count.ok()) {
      return count.status().error()->system_error;
    }
    if (*count == 0) {
      return seal();
    }
    error = append(Bytes(buffer).first(*count));
    offset += *count;
  }
  return error;
}

int StagedFile::close() {
  const int error = file_.close();
  failed_to_close_ = error != 0;
  return error;
}

int StagedFile::close_under_hidden_name() {
  const auto link = [&](const char* name) { return link_open_file(file_, *folder_, name); };
  // Some sandboxes refuse linkat. If the fault lies with the disk, the copy runs into it too.
  if (hidden_name_.empty() && take_hidden_name(link) != 0) {
    if (const int error = copy_to_hidden_file(); error != 0) {
      return error;
    }
  }
  return close();
}

int StagedFile::rename_without_replacing(const Descriptor& folder, const char* name) {
  const int from = folder_->number();
  const char* hidden = hidden_name_.c_str();
  int error = error_of(renameat2(from, hidden, folder.number(), name, RENAME_NOREPLACE));
  if (error == 0 || error == EEXIST) {
    return error;
  }
  // NFS and many FUSE filesystems lack the flag, and sandboxes may refuse the call. A new link
  // never replaces anything either.
  error = error_of(linkat(from, hidden, folder.number(), name, 0));
  if (error == 0) {
    keeps_hidden_name_ = true;
    needs_announcing_ = true;
  }
  if (error == 0 || error == EEXIST) {
    return error;
  }
  // With neither, looking just before renaming is the best that can be done.
  struct stat existing {};
  error = error_of(fstatat(folder.number(), name, &existing, AT_SYMLINK_NOFOLLOW));
  if (error != ENOENT) {
    return error == 0 ? EEXIST : error;
  }
  return error_of(renameat(from, hidden, folder.number(), name));
}

int StagedFile::publish(const Descriptor& folder, const char* name, bool replace) {
  // A read-only file cannot be announced, so it is renamed, which watchers see as well.
  if (hidden_name_.empty() && (metadata_.creation_mode & S_IWUSR) != 0) {
    const int error = link_open_file(file_, folder, name);
    if (error == 0) {
      const int lost = close();
      if (lost != 0) {
        unlinkat(folder.number(), name, 0);  // nothing had the name before
      } else {
        announce(folder, name);
      }
      return lost;
    }
    if (error == EEXIST && !replace) {
      return error;
    }
  }
  int error = close_under_hidden_name();
  if (error == 0) {
    error = replace
                ? error_of(renameat(folder_->number(), hidden_name_.c_str(), folder.number(), name))
                : rename_without_replacing(folder, name);
  }
  if (error == 0 && !keeps_hidden_name_) {
    hidden_name_.clear();
  }
  if (error == 0 && needs_announcing_) {
    announce(folder, name);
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
