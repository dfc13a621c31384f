// Watches the library's system calls, and answers them as another filesystem would.
#pragma once

#include <linux/magic.h>
#include <sys/types.h>

#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>

namespace gunrar::test {

// It is in effect while it lives. There is one at a time.
struct WatchedDisk {
  WatchedDisk();
  ~WatchedDisk();
  WatchedDisk(const WatchedDisk&) = delete;
  WatchedDisk& operator=(const WatchedDisk&) = delete;

  // How it behaves.
  std::string refused_characters;
  int refusal = EINVAL;
  int sync_error = 0;  // for the next sync only, as the kernel does it
  uint32_t filesystem_type = EXT4_SUPER_MAGIC;
  // The first sync waits until this many have begun, or for ten seconds.
  size_t awaited_syncs = 0;

  // What it has seen.
  size_t write_backs = 0, syncs = 0, overlapping_syncs = 0;
  size_t replacements = 0, unsynced_replacements = 0;  // by regular files that are not empty
  size_t nameless_links = 0;

  std::mutex mutex;
  std::condition_variable sync_begun;
  std::set<ino_t> synced;
};

}  // namespace gunrar::test
