#include "output/watched_disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

namespace gunrar::test {
namespace {

WatchedDisk* watched = nullptr;

bool refuses_name(const char* name) {
  if (watched == nullptr || std::strpbrk(name, watched->refused_characters.c_str()) == nullptr) {
    return false;
  }
  errno = watched->refusal;
  return true;
}

void watch_rename(int from, const char* old_name, int to, const char* name) {
  struct stat moved {};
  struct stat replaced {};
  if (watched != nullptr && fstatat(from, old_name, &moved, AT_SYMLINK_NOFOLLOW) == 0 &&
      S_ISREG(moved.st_mode) && moved.st_size != 0 &&
      fstatat(to, name, &replaced, AT_SYMLINK_NOFOLLOW) == 0) {
    const std::lock_guard lock(watched->mutex);
    ++watched->replacements;
    watched->unsynced_replacements += watched->synced.contains(moved.st_ino) ? 0 : 1;
    // A later file may be given the number of an inode that is freed here.
    if (replaced.st_nlink == 1) {
      watched->synced.erase(replaced.st_ino);
    }
  }
}

int watch_sync(int file) {
  std::unique_lock lock(watched->mutex);
  watched->sync_begun.notify_all();
  if (++watched->syncs == 1) {
    watched->sync_begun.wait_for(lock, std::chrono::seconds(10),
                                 [] { return watched->syncs >= watched->awaited_syncs; });
    watched->overlapping_syncs = watched->syncs;
  }
  struct stat facts {};
  if (watched->sync_error != 0 || fstat(file, &facts) != 0) {
    errno = std::exchange(watched->sync_error, 0);
    return -1;
  }
  watched->synced.insert(facts.st_ino);
  return 0;
}

}  // namespace

WatchedDisk::WatchedDisk() {
  watched = this;
}

WatchedDisk::~WatchedDisk() {
  watched = nullptr;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {

int __real_fstatfs(int file, struct statfs* facts);
int __real_linkat(int from, const char* old_name, int to, const char* name, int flags);
int __real_mkdirat(int folder, const char* name, mode_t mode);
int __real_renameat(int from, const char* old_name, int to, const char* name);
int __real_renameat2(int from, const char* old_name, int to, const char* name, unsigned flags);

// No test needs its files to outlast a power cut.
int __wrap_fdatasync(int file) {
  return watched != nullptr ? watch_sync(file) : 0;
}

int __wrap_sync_file_range(int /*file*/, off_t /*offset*/, off_t /*size*/, unsigned /*flags*/) {
  if (watched != nullptr) {
    const std::lock_guard lock(watched->mutex);
    ++watched->write_backs;
  }
  return 0;
}

int __wrap_fstatfs(int file, struct statfs* facts) {
  const int result = __real_fstatfs(file, facts);
  if (watched != nullptr) {
    facts->f_type = watched->filesystem_type;
  }
  return result;
}

int __wrap_linkat(int from, const char* old_name, int to, const char* name, int flags) {
  if (struct stat facts{}; watched != nullptr &&
                           fstatat(from, old_name, &facts, AT_EMPTY_PATH) == 0 &&
                           facts.st_nlink == 0) {
    const std::lock_guard lock(watched->mutex);
    ++watched->nameless_links;
  }
  return refuses_name(name) ? -1 : __real_linkat(from, old_name, to, name, flags);
}

int __wrap_mkdirat(int folder, const char* name, mode_t mode) {
  return refuses_name(name) ? -1 : __real_mkdirat(folder, name, mode);
}

int __wrap_renameat(int from, const char* old_name, int to, const char* name) {
  watch_rename(from, old_name, to, name);
  return refuses_name(name) ? -1 : __real_renameat(from, old_name, to, name);
}

int __wrap_renameat2(int from, const char* old_name, int to, const char* name, unsigned flags) {
  if (flags == 0) {
    watch_rename(from, old_name, to, name);
  }
  return refuses_name(name) ? -1 : __real_renameat2(from, old_name, to, name, flags);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace gunrar::test
