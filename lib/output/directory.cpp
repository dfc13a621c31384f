// The result on disk is what extracting one member after another would leave. An ordinary file
// cannot affect any earlier member, so the thread that wrote it also names it, in close(). Whatever
// depends on order waits for commit(): directories, links, and files whose name is contested.
#include "output/directory.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <vector>

#include "output/folder_tree.hpp"
#include "output/member_path.hpp"
#include "output/metadata.hpp"
#include "output/name_claims.hpp"
#include "output/staged_file.hpp"

namespace gunrar {
namespace output {
namespace {

enum class Stage : uint8_t {
  kUnfinished,
  kParked,        // complete, under a hidden name
  kParkedBroken,  // damaged, and to be kept
  kPlaced,        // verified, under its final name
  kEnded,         // in any other way
};

struct Member {
  const Entry* entry = nullptr;
  std::string path;
  std::unique_ptr<StagedFile> file;
  Stage stage = Stage::kUnfinished;
  bool waits_for_turn = false;
  // Its own folder may not be made before its turn.
  bool staged_in_root = false;

  [[nodiscard]] bool is(gunrar_entry_type type) const { return entry->type == type; }
  [[nodiscard]] std::string_view staging_folder() const {
    return staged_in_root ? std::string_view() : parent_of(path);
  }
};

bool is_damage(const Status& outcome) {
  return outcome.code() == GUNRAR_CHECKSUM || outcome.code() == GUNRAR_CORRUPT ||
         outcome.code() == GUNRAR_TRUNCATED || outcome.code() == GUNRAR_MISSING_VOLUME;
}

bool is_file_in_the_way(const Status& failure) {
  return failure.code() == GUNRAR_IO && failure.error()->system_error == ENOTDIR;
}

class DirectoryDestination final : public Destination {
 public:
  DirectoryDestination(std::string root, gunrar_overwrite overwrite, uint32_t flags,
                       UnverifiedFiles unverified)
      : tree_(std::move(root)), overwrite_(overwrite), flags_(flags), unverified_(unverified) {}
  ~DirectoryDestination() override { discard_unfinished(); }

  Status admit(size_t slot, const Entry& entry, std::string_view path) override;
  [[nodiscard]] bool wants_bytes() const override { return true; }
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;
  Status close(size_t slot, const Status& outcome) override;
  Result<bool> duplicate(size_t slot, size_t source) override;
  Status commit(size_t slot, const Status& outcome) override;
  [[nodiscard]] const char* final_path(size_t slot) const override {
    return slot < members_.size() ? members_[slot].path.c_str() : "";
  }
  Status finish() override;

 private:
  [[nodiscard]] bool asked(uint32_t flag) const { return (flags_ & flag) != 0; }
  [[nodiscard]] Metadata metadata_of(const Member& member) const { return {*member.entry, flags_}; }
  // `error` is 0 or an errno value.
  Status check(gunrar_io_operation operation, int error, const Member& member) const {
    return error == 0 ? Status() : Status::io(operation, error, tree_.full_path(member.path));
  }

  bool exists(const std::string& path);
  Status begin_file(Member& member);
  Status end_file(Member& member, bool verified);
  Status park(Member& member, Stage stage);
  Status collect_link_target(size_t slot, Bytes bytes);
  Status make_symlink(size_t slot);
  Status make_directory(const Member& member);
  Status take_turn(size_t slot, const Status& outcome);
  Status publish(size_t slot, gunrar_overwrite overwrite);
  void discard(Member& member) noexcept;
  void discard_unfinished() noexcept;
  void restore_directory_metadata();

  FolderTree tree_;
  const gunrar_overwrite overwrite_;
  const uint32_t flags_;
  const UnverifiedFiles unverified_;
  // Grows only in admit(), which runs alone. A member is touched by one thread at a time.
  std::deque<Member> members_;
  NameClaims claims_;

  std::mutex link_targets_mutex_;
  std::map<size_t, std::string> link_targets_;

  // Used only in slot order.
  std::map<std::string, size_t> latest_holder_;
  std::map<std::string, uint64_t> latest_number_;
  std::vector<const Member*> directories_;
};

Status DirectoryDestination::admit(size_t slot, const Entry& entry, std::string_view path) {
  members_.resize(slot + 1);
  Member& member = members_[slot];
  member.entry = &entry;
  Result<std::string> clean = clean_path(path);
  GUNRAR_TRY(clean);
  member.path = std::move(*clean);

  const bool is_directory = member.is(GUNRAR_ENTRY_DIRECTORY);
  if (member.is(GUNRAR_ENTRY_SYMLINK) && asked(GUNRAR_JOB_SKIP_SYMLINKS)) {
    return Status(GUNRAR_SKIPPED);
  }
  if (member.path.empty() && !is_directory) {
    return {GUNRAR_UNSAFE_PATH, "the name is that of the destination itself"};
  }
  const bool is_reference = member.is(GUNRAR_ENTRY_HARD_LINK) || member.is(GUNRAR_ENTRY_FILE_COPY);
  if (is_reference && !clean_path(entry.link_target).ok()) {
    return {GUNRAR_UNSAFE_PATH, "the file it refers to could lie outside the destination"};
  }
  if (member.path.size() > kMaxPathBytes) {
    return check(GUNRAR_IO_CREATE, ENAMETOOLONG, member);
  }
  if (overwrite_ == GUNRAR_OVERWRITE_SKIP && !is_directory && exists(member.path)) {
    return Status(GUNRAR_SKIPPED);
  }
  const Contest contest = claims_.claim(member.path, is_directory);
  const bool could_match_renamed =
      overwrite_ == GUNRAR_OVERWRITE_RENAME && member.path.find(')') != std::string::npos;
  member.waits_for_turn = contest != Contest::kNone || could_match_renamed;
  member.staged_in_root = contest == Contest::kParent;
  return {};
}

bool DirectoryDestination::exists(const std::string& path) {
  const Result<Folder> folder = tree_.find(parent_of(path));
  struct stat found {};
  return folder.ok() && fstatat((*folder)->get(), leaf_of(path), &found, AT_SYMLINK_NOFOLLOW) == 0;
}

Status DirectoryDestination::begin_file(Member& member) {
  Result<Folder> folder = tree_.find_or_create(member.staging_folder());
  if (is_file_in_the_way(folder.status())) {
    // An earlier directory member may yet replace that file.
    member.waits_for_turn = member.staged_in_root = true;
    folder = tree_.find_or_create(member.staging_folder());
  }
  GUNRAR_TRY(folder);
  auto file = std::make_unique<StagedFile>(std::move(*folder));
  const int error =
      file->make_file(metadata_of(member).creation_mode, unverified_ == UnverifiedFiles::kNameless);
  GUNRAR_TRY(check(GUNRAR_IO_CREATE, error, member));
  member.file = std::move(file);
  return {};
}

Status DirectoryDestination::write(size_t slot, uint64_t /*offset*/, Bytes bytes) {
  Member& member = members_[slot];
  if (member.is(GUNRAR_ENTRY_SYMLINK)) {
    return collect_link_target(slot, bytes);
  }
  if (member.is(GUNRAR_ENTRY_DIRECTORY)) {
    return {};
  }
  if (!member.file) {
    GUNRAR_TRY(begin_file(member));
  }
  return check(GUNRAR_IO_WRITE, member.file->append(bytes), member);
}

Status DirectoryDestination::collect_link_target(size_t slot, Bytes bytes) {
  const std::lock_guard lock(link_targets_mutex_);
  std::string& target = link_targets_[slot];
  if (bytes.size() > kMaxPathBytes - target.size()) {
    return check(GUNRAR_IO_CREATE, ENAMETOOLONG, members_[slot]);
  }
  target.append(bytes.begin(), bytes.end());
  return {};
}

Status DirectoryDestination::close(size_t slot, const Status& outcome) {
  Member& member = members_[slot];
  if (member.is(GUNRAR_ENTRY_SYMLINK) || member.is(GUNRAR_ENTRY_DIRECTORY)) {
    return {};
  }
  Status status;
  if (outcome.ok() || (asked(GUNRAR_JOB_KEEP_BROKEN) && (member.file || is_damage(outcome)))) {
    status = end_file(member, outcome.ok());
  }
  if (member.stage == Stage::kUnfinished) {
    discard(member);
  }
  return status;
}

Status DirectoryDestination::end_file(Member& member, bool verified) {
  if (!member.file) {
    GUNRAR_TRY(begin_file(member));
  }
  member.file->set_metadata(metadata_of(member));
  if (verified && !member.waits_for_turn) {
    const bool replace = overwrite_ == GUNRAR_OVERWRITE_REPLACE;
    const int error = member.file->publish_in_place(leaf_of(member.path), replace);
    if (error == 0) {
      member.file.reset();
      member.stage = Stage::kPlaced;
    }
    if (error != EEXIST) {
      return check(GUNRAR_IO_CREATE, error, member);
    }
  }
  return park(member, verified ? Stage::kParked : Stage::kParkedBroken);
}

Status DirectoryDestination::park(Member& member, Stage stage) {
  GUNRAR_TRY(check(GUNRAR_IO_WRITE, member.file->park(), member));
  member.stage = stage;
  return {};
}

Result<bool> DirectoryDestination::duplicate(size_t slot, size_t source) {
  // Only a regular file that this job verified will do. A second link to a symlink would have its
  // target judged from the wrong folder.
  const Member& original = members_[source];
  const auto holder = latest_holder_.find(original.path);
  if (original.stage != Stage::kPlaced ||
      (holder != latest_holder_.end() && holder->second != source)) {
    return false;
  }
  const Result<Folder> from = tree_.find(parent_of(original.path));
  struct stat found {};
  if (!from.ok() ||
      fstatat((*from)->get(), leaf_of(original.path), &found, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(found.st_mode)) {
    return false;
  }

  Member& member = members_[slot];
  member.waits_for_turn = true;
  if (member.is(GUNRAR_ENTRY_HARD_LINK)) {
    Result<Folder> folder = tree_.find_or_create(member.staging_folder());
    GUNRAR_TRY(folder);
    auto link = std::make_unique<StagedFile>(std::move(*folder));
    if (link->make_hard_link(**from, leaf_of(original.path)) == 0) {
      member.file = std::move(link);
      GUNRAR_TRY(park(member, Stage::kParked));
      return true;
    }
    // The filesystem has no hard links, or the file has too many; a copy is the next best.
  }
  const Descriptor contents(openat((*from)->get(), leaf_of(original.path),
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!contents.valid()) {
    return false;
  }
  GUNRAR_TRY(begin_file(member));
  GUNRAR_TRY(check(GUNRAR_IO_WRITE, member.file->append_file(contents), member));
  GUNRAR_TRY(end_file(member, true));
  return true;
}

Status DirectoryDestination::commit(size_t slot, const Status& outcome) {
  Member& member = members_[slot];
  if (member.stage == Stage::kPlaced) {
    return {};
  }
  Status status = take_turn(slot, outcome);
  if (member.stage != Stage::kPlaced) {
    discard(member);
  }
  return status;
}

Status DirectoryDestination::take_turn(size_t slot, const Status& outcome) {
  Member& member = members_[slot];
  if (member.stage == Stage::kParkedBroken) {
    // A damaged file never replaces another.
    return publish(slot, overwrite_ == GUNRAR_OVERWRITE_SKIP ? GUNRAR_OVERWRITE_SKIP
                                                             : GUNRAR_OVERWRITE_RENAME);
  }
  if (!outcome.ok()) {
    return {};
  }
  if (member.is(GUNRAR_ENTRY_DIRECTORY)) {
    return make_directory(member);
  }
  if (member.is(GUNRAR_ENTRY_SYMLINK)) {
    GUNRAR_TRY(make_symlink(slot));
  } else if (member.stage != Stage::kParked) {
    return {GUNRAR_CORRUPT, "the member has no contents"};
  }
  GUNRAR_TRY(publish(slot, overwrite_));
  member.stage = Stage::kPlaced;
  return {};
}

Status DirectoryDestination::make_symlink(size_t slot) {
  Member& member = members_[slot];
  std::string target = member.entry->link_target;
  if (member.entry->has_data) {
    const std::lock_guard lock(link_targets_mutex_);
    target = std::move(link_targets_[slot]);
    link_targets_.erase(slot);
  }
  if (!member.entry->has(GUNRAR_ENTRY_UNIX_ATTRIBUTES)) {
    target = from_windows_target(std::move(target));
  }
  const Result<std::string> resolved = resolve_link_target(member.path, target);
  GUNRAR_TRY(resolved);
  // Links from the archive cannot lead out, but one that was already on disk can.
  if (tree_.leads_outside(*resolved)) {
    return {GUNRAR_UNSAFE_PATH, "the link leads outside the destination through another link"};
  }
  // Even under its hidden name, the link must stand in the folder that it was judged from.
  member.staged_in_root = false;
  Result<Folder> folder = tree_.find_or_create(member.staging_folder());
  GUNRAR_TRY(folder);
  member.file = std::make_unique<StagedFile>(std::move(*folder));
  return check(GUNRAR_IO_CREATE, member.file->make_symlink(target, metadata_of(member)), member);
}

Status DirectoryDestination::make_directory(const Member& member) {
  Result<Folder> folder = tree_.find_or_create(member.path);
  if (is_file_in_the_way(folder.status()) && exists(member.path)) {
    if (overwrite_ == GUNRAR_OVERWRITE_SKIP) {
      return Status(GUNRAR_SKIPPED);
    }
    const Result<Folder> parent = tree_.find(parent_of(member.path));
    if (overwrite_ == GUNRAR_OVERWRITE_REPLACE && parent.ok() &&
        unlinkat((*parent)->get(), leaf_of(member.path), 0) == 0) {
      folder = tree_.find_or_create(member.path);
    }
  }
  GUNRAR_TRY(folder);
  // The root's own mode and times are the caller's business.
  if (!member.path.empty()) {
    directories_.push_back(&member);
  }
  return {};
}

Status DirectoryDestination::publish(size_t slot, gunrar_overwrite overwrite) {
  Member& member = members_[slot];
  Result<Folder> staging = tree_.find(member.staging_folder());
  GUNRAR_TRY(staging);
  member.file->resume(std::move(*staging));
  const Result<Folder> folder = tree_.find_or_create(parent_of(member.path));
  GUNRAR_TRY(folder);

  std::string path = member.path;
  int error = member.file->publish(**folder, leaf_of(path), overwrite == GUNRAR_OVERWRITE_REPLACE);
  if (error == EEXIST && overwrite == GUNRAR_OVERWRITE_SKIP) {
    return Status(GUNRAR_SKIPPED);
  }
  while (error == EEXIST && overwrite == GUNRAR_OVERWRITE_RENAME) {
    // Counting on from the last number keeps many members of one name linear.
    path = numbered_path(member.path, ++latest_number_[member.path]);
    error = member.file->publish(**folder, leaf_of(path), false);
  }
  GUNRAR_TRY(check(GUNRAR_IO_CREATE, error, member));
  member.file.reset();
  latest_holder_[path] = slot;
  member.path = std::move(path);
  return {};
}

void DirectoryDestination::discard(Member& member) noexcept {
  if (member.file && member.stage != Stage::kUnfinished) {
    // Without memory for this, a hidden file stays behind; there is nothing better to do.
    static_cast<void>(guarded([&] {
      Result<Folder> staging = tree_.find(member.staging_folder());
      member.file->resume(std::move(*staging));
      return Status();
    }));
  }
  member.file.reset();
  member.stage = Stage::kEnded;
}

void DirectoryDestination::discard_unfinished() noexcept {
  for (Member& member : members_) {
    if (member.file) {
      discard(member);
    }
  }
}

// Last of all, because filling a directory changes its time and its mode may forbid filling it.
void DirectoryDestination::restore_directory_metadata() {
  // Children sort before their parents, which may lose the right to be searched. Of several members
  // with one name the last comes first, and is the one kept.
  std::reverse(directories_.begin(), directories_.end());
  std::stable_sort(directories_.begin(), directories_.end(),
                   [](const Member* a, const Member* b) { return a->path > b->path; });
  const Member* previous = nullptr;
  for (const Member* member : directories_) {
    if (previous != nullptr && previous->path == member->path) {
      continue;
    }
    previous = member;
    if (const Result<Folder> parent = tree_.find(parent_of(member->path)); parent.ok()) {
      const Descriptor directory(openat((*parent)->get(), leaf_of(member->path),
                                        O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      if (directory.valid()) {
        metadata_of(*member).apply(directory.get());
      }
    }
  }
}

Status DirectoryDestination::finish() {
  discard_unfinished();
  Status status = guarded([&] {
    restore_directory_metadata();
    return Status();
  });
  tree_.close_all();
  return status;
}

}  // namespace
}  // namespace output

std::unique_ptr<Destination> make_directory_destination(std::string root,
                                                        gunrar_overwrite overwrite, uint32_t flags,
                                                        UnverifiedFiles unverified) {
  return std::make_unique<output::DirectoryDestination>(std::move(root), overwrite, flags,
                                                        unverified);
}

}  // namespace gunrar
