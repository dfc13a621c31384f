// The finished files that cannot have their names yet: those that wait for their turn, and those
// that must reach the disk before they replace another.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "output/directory/file_stager.hpp"
#include "output/directory/overflow_file.hpp"

namespace gunrar::output {

// A few are parked under hidden names, which SIGKILL would leave behind. The bytes of any further
// ones go to an OverflowFile. A writer cannot wait for room instead, since the member whose turn
// it is may need that writer's thread or memory.
//
// Parked files are synced as a group, so that they share the filesystem's journal commits. A group
// is whatever has gathered when the reporter needs one of its files, or a writer needs room.
class Backlog {
 public:
  Backlog(const DirectoryOptions& options, FileStager& stager)
      : options_(options), stager_(stager) {}
  ~Backlog() { clear(); }
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;

  // Takes a sealed file from its writer. From here on any thread may work on `output`.
  Status add(size_t slot, Output& output);
  // Hands `output` to the thread that commits: placed already, or else with its file.
  Status take(size_t slot, Output& output);
  // Syncs the file of the slot whose turn it is, and the group with it. StagedFile::replace()
  // reports a failure.
  void sync(size_t slot, Output& output);
  // Forgets all files, once no other thread uses this object. The caller discards them.
  void clear() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Sync : uint8_t { kNotNeeded, kNeeded, kUnderWay };
  struct Parked {
    Output* output;
    Sync sync;
  };
  struct Overflowed {
    Output* output;
    OverflowFile::Range range;
  };

  bool make_room(Lock& lock);
  Status park(size_t slot, Output& output, Lock& lock);
  void forget(std::map<size_t, Parked>::iterator parked);
  Status restore(const Overflowed& overflowed);
  void sync_group(Lock& lock, Output* in_turn);

  const DirectoryOptions& options_;
  FileStager& stager_;
  OverflowFile overflow_;

  std::mutex mutex_;
  std::condition_variable group_synced_;
  bool is_syncing_ = false;
  std::map<size_t, Parked> parked_;  // by slot
  std::map<size_t, Overflowed> overflowed_;
};

}  // namespace gunrar::output
