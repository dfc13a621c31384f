// The result on disk is what extracting one member after another would leave. An ordinary file
// cannot affect any earlier member, so the thread that wrote it also names it, in close(). Whatever
// depends on order waits for commit(): directories, links, and files whose name is in conflict.
#include "output/directory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <map>

#include "base/assert.hpp"
#include "base/stable_vector.hpp"
#include "output/folder_metadata.hpp"
#include "output/folder_tree.hpp"
#include "output/link_guard.hpp"
#include "output/member_path.hpp"
#include "output/metadata.hpp"
#include "output/name_claims.hpp"
#include "output/original.hpp"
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

struct Output {
  const Entry* entry = nullptr;
  std::string path;
  std::unique_ptr<StagedFile> file;
  FileIdentity identity;  // once it is placed
  Status owner_failure;   // reported in its turn, though the member is there
  Stage stage = Stage::kUnfinished;
  // Whether the file on disk was read back and found right, which is done once for all its links.
  bool is_rechecked = false;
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

// A file that is cut short because the job was stopped, or because the disk would not take it,
// belongs to a member that may well be sound. Keeping it would pass it off as the best to be had.
bool is_worth_keeping(const Status& outcome, bool has_bytes) {
  const gunrar_io_operation operation = outcome.error()->operation;
  return is_damage(outcome) ||
         (has_bytes && outcome.code() != GUNRAR_CANCELLED && outcome.code() != GUNRAR_TIMED_OUT &&
          operation != GUNRAR_IO_WRITE && operation != GUNRAR_IO_CREATE);
}

bool is_file_in_the_way(const Status& failure) {
  return failure.code() == GUNRAR_IO && failure.error()->system_error == ENOTDIR;
}

class DirectoryDestination final : public Destination {
 public:
  explicit DirectoryDestination(DirectoryOptions options) : options_(std::move(options)) {}
  ~DirectoryDestination() override { discard_unfinished(); }

  Status admit(size_t slot, const Entry& entry, std::string_view path) override;
  [[nodiscard]] bool wants_bytes() const override { return true; }
  Status write(size_t slot, uint64_t offset, Bytes bytes) override;
  Status close(size_t slot, const Status& outcome) override;
  Result<bool> duplicate(size_t slot, const Duplicate& how) override;
  Status commit(size_t slot, const Status& outcome) override;
  [[nodiscard]] const char* final_path(size_t slot) const override {
    return slot < outputs_.size() ? outputs_[slot].path.c_str() : "";
  }
  void rest() override { tree_.close_all(); }
  Status finish() override;

 private:
  [[nodiscard]] bool asked(uint32_t flag) const { return (options_.flags & flag) != 0; }
  Metadata metadata_of(Output& output);
  // `error` is 0 or an errno value.
  Status check(gunrar_io_operation operation, int error, const Output& output) const {
    return error == 0 ? Status() : Status::io(operation, error, tree_.full_path(output.path));
  }

  // Whether the policy is known without asking.
  [[nodiscard]] bool always(gunrar_overwrite overwrite) const {
    return !options_.on_exists && options_.overwrite == overwrite;
  }
  [[nodiscard]] gunrar_overwrite decide(size_t slot) const {
    return options_.on_exists ? options_.on_exists(slot, outputs_[slot].path) : options_.overwrite;
  }
  Status check_naming(int error, Output& output);

  bool exists(const std::string& path);
  template <class Make>
  int make_beside_old(const Output& output, const Folder& folder, Make make);
  Status begin_file(Output& output);
  Status end_file(Output& output, bool verified);
  Status park(Output& output, Stage stage);
  Status collect_link_target(size_t slot, Bytes bytes);
  Result<bool> link_to(Output& output, const Original& original);
  Result<std::string> make_symlink(size_t slot);
  Status make_directory(size_t slot);
  Status take_turn(size_t slot, const Status& outcome);
  Status publish(size_t slot, std::string_view link_target);
  void discard(Output& output) noexcept;
  void discard_unfinished() noexcept;

  const DirectoryOptions options_;
  FolderTree tree_{options_.root};
  std::atomic<bool> prefers_nameless_ = options_.unverified == UnverifiedFiles::kNameless;
  // A member is touched by one thread at a time.
  StableVector<Output> outputs_;
  NameClaims claims_;
  OwnerLookup owners_;
  FolderUnlocker unlocker_;

  std::mutex link_targets_mutex_;
  std::map<size_t, std::string> link_targets_;

  // Used only in slot order.
  std::map<std::string, size_t> latest_holder_;
  std::map<std::string, uint64_t> latest_number_;
  LinkGuard links_{tree_};
  FolderMetadata folders_;
  Status left_behind_;
};

Status DirectoryDestination::admit(size_t slot, const Entry& entry, std::string_view path) {
  GUNRAR_ASSERT(slot >= outputs_.size());
  while (outputs_.size() <= slot) {
    outputs_.emplace_back();
  }
  Output& output = outputs_[slot];
  output.entry = &entry;
  Result<std::string> clean = clean_path(path);
  GUNRAR_TRY(clean);
  output.path = std::move(*clean);

  const bool is_directory = output.is(GUNRAR_ENTRY_DIRECTORY);
  if (output.is(GUNRAR_ENTRY_SYMLINK) && asked(GUNRAR_JOB_SKIP_SYMLINKS)) {
    return Status(GUNRAR_SKIPPED);
  }
  if (output.path.empty() && !is_directory) {
    return {GUNRAR_UNSAFE_PATH, "the name is that of the destination itself"};
  }
  if (entry.is_reference() && !clean_path(entry.link_target).ok()) {
    return {GUNRAR_UNSAFE_PATH, "the file it refers to could lie outside the destination"};
  }
  if (output.path.size() > kMaxPathBytes) {
    return check(GUNRAR_IO_CREATE, ENAMETOOLONG, output);
  }
  if (always(GUNRAR_OVERWRITE_SKIP) && !is_directory && exists(output.path)) {
    return Status(GUNRAR_SKIPPED);
  }
  const Conflict conflict = claims_.claim(output.path, is_directory);
  const bool could_match_renamed =
      always(GUNRAR_OVERWRITE_RENAME) && output.path.find(')') != std::string::npos;
  output.waits_for_turn = conflict != Conflict::kNone || could_match_renamed;
  output.staged_in_root = conflict == Conflict::kParent;
  return {};
}

bool DirectoryDestination::exists(const std::string& path) {
  const Result<Folder> folder = tree_.find(parent_of(path));
  struct stat found {};
  return folder.ok() &&
         fstatat((*folder)->number(), leaf_of(path), &found, AT_SYMLINK_NOFOLLOW) == 0;
}

Metadata DirectoryDestination::metadata_of(Output& output) {
  Metadata metadata(*output.entry, options_.flags);
  if (const Owner* owner = output.entry->owner.get();
      owner != nullptr && asked(GUNRAR_JOB_RESTORE_OWNERS)) {
    const Result<OwnerIds> ids = owners_.find(*owner);
    output.owner_failure = ids.status();
    metadata.owner = ids.ok() ? std::optional(*ids) : std::nullopt;
  }
  return metadata;
}

// `make` stages the member in `folder`, and returns 0 or an errno value.
template <class Make>
int DirectoryDestination::make_beside_old(const Output& output, const Folder& folder, Make make) {
  const int error = make();
  const bool tries_again = error == EACCES && !output.staged_in_root && exists(output.path) &&
                           unlocker_.unlock(*folder, output.staging_folder());
  return tries_again ? make() : error;
}

Status DirectoryDestination::begin_file(Output& output) {
  Result<Folder> folder = tree_.find_or_create(output.staging_folder());
  if (is_file_in_the_way(folder.status())) {
    // An earlier directory member may yet replace that file.
    output.waits_for_turn = output.staged_in_root = true;
    folder = tree_.find_or_create(output.staging_folder());
  }
  GUNRAR_TRY(folder);
  auto file = std::make_unique<StagedFile>(*folder, metadata_of(output));
  int error = make_beside_old(output, *folder, [&] { return file->make_file(prefers_nameless_); });
  if (error == EMFILE) {
    tree_.empty_cache();
    error = file->make_file(prefers_nameless_);
  }
  GUNRAR_TRY(check(GUNRAR_IO_CREATE, error, output));
  output.file = std::move(file);
  return {};
}

Status DirectoryDestination::write(size_t slot, uint64_t /*offset*/, Bytes bytes) {
  Output& output = outputs_[slot];
  if (output.is(GUNRAR_ENTRY_SYMLINK)) {
    return collect_link_target(slot, bytes);
  }
  if (output.is(GUNRAR_ENTRY_DIRECTORY)) {
    return {};
  }
  if (!output.file) {
    GUNRAR_TRY(begin_file(output));
  }
  return check(GUNRAR_IO_WRITE, output.file->append(bytes), output);
}

Status DirectoryDestination::collect_link_target(size_t slot, Bytes bytes) {
  const std::lock_guard lock(link_targets_mutex_);
  std::string& target = link_targets_[slot];
  if (bytes.size() > kMaxPathBytes - target.size()) {
    return check(GUNRAR_IO_CREATE, ENAMETOOLONG, outputs_[slot]);
  }
  target.append(bytes.begin(), bytes.end());
  return {};
}

Status DirectoryDestination::close(size_t slot, const Status& outcome) {
  Output& output = outputs_[slot];
  if (output.is(GUNRAR_ENTRY_SYMLINK) || output.is(GUNRAR_ENTRY_DIRECTORY)) {
    return {};
  }
  Status status;
  if (outcome.ok() ||
      (asked(GUNRAR_JOB_KEEP_BROKEN) && is_worth_keeping(outcome, output.file != nullptr))) {
    status = end_file(output, outcome.ok());
  }
  if (output.stage == Stage::kUnfinished) {
    discard(output);
  }
  return status;
}

Status DirectoryDestination::end_file(Output& output, bool verified) {
  if (!output.file) {
    GUNRAR_TRY(begin_file(output));
  }
  GUNRAR_TRY(check(GUNRAR_IO_CREATE, output.file->seal(), output));
  if (verified && !output.waits_for_turn) {
    const int error =
        output.file->publish_in_place(leaf_of(output.path), always(GUNRAR_OVERWRITE_REPLACE));
    if (error != EEXIST) {
      GUNRAR_TRY(check_naming(error, output));
      output.file.reset();
      output.stage = Stage::kPlaced;
      return {};
    }
  }
  return park(output, verified ? Stage::kParked : Stage::kParkedBroken);
}

// Takes note of what giving the member's file a name, hidden or final, has shown.
Status DirectoryDestination::check_naming(int error, Output& output) {
  if (output.file->was_refused_a_name()) {
    prefers_nameless_ = false;
  }
  output.identity = output.file->identity();
  if (const int refusal = output.file->owner_error(); refusal != 0) {
    output.owner_failure =
        Status::io(GUNRAR_IO_CREATE, refusal, tree_.full_path(output.path), "set the owner of");
  }
  return check(output.file->failed_to_close() ? GUNRAR_IO_WRITE : GUNRAR_IO_CREATE, error, output);
}

Status DirectoryDestination::park(Output& output, Stage stage) {
  GUNRAR_TRY(check_naming(output.file->park(), output));
  output.stage = stage;
  return {};
}

Result<bool> DirectoryDestination::duplicate(size_t slot, const Duplicate& how) {
  // Only a regular file that this job verified will do. A second link to a symlink would have its
  // target judged from the wrong folder.
  Output& source = outputs_[how.source];
  const auto holder = latest_holder_.find(source.path);
  if (source.stage != Stage::kPlaced ||
      (holder != latest_holder_.end() && holder->second != how.source)) {
    return false;
  }
  const std::optional<Original> original = Original::open(tree_, source.path, source.identity);
  if (!original) {
    return false;
  }
  Output& output = outputs_[slot];
  output.waits_for_turn = true;
  if (how.is_link) {
    if (!source.is_rechecked && original->is_readable()) {
      Result<bool> is_right = original->read(how.check, nullptr);
      if (!is_right.ok() || !*is_right) {
        return is_right;
      }
    }
    source.is_rechecked = output.is_rechecked = true;
    return link_to(output, *original);
  }
  if (!original->is_readable()) {
    return false;
  }
  Result<bool> is_right =
      original->read(how.check, [&](Bytes bytes) { return write(slot, 0, bytes); });
  if (!is_right.ok() || !*is_right) {
    output.file.reset();
    return is_right;
  }
  GUNRAR_TRY(end_file(output, true));
  return true;
}

// Says no if the filesystem has no hard links, or the file has too many.
Result<bool> DirectoryDestination::link_to(Output& output, const Original& original) {
  Result<Folder> folder = tree_.find_or_create(output.staging_folder());
  GUNRAR_TRY(folder);
  auto link = std::make_unique<StagedFile>(std::move(*folder), metadata_of(output));
  if (original.link_into(*link) != 0) {
    return false;
  }
  output.file = std::move(link);
  GUNRAR_TRY(park(output, Stage::kParked));
  return true;
}

Status DirectoryDestination::commit(size_t slot, const Status& outcome) {
  Output& output = outputs_[slot];
  if (output.stage == Stage::kPlaced) {
    return output.owner_failure;
  }
  Status status = take_turn(slot, outcome);
  status.update(output.owner_failure);
  if (output.stage != Stage::kPlaced) {
    discard(output);
  }
  return status;
}

Status DirectoryDestination::take_turn(size_t slot, const Status& outcome) {
  Output& output = outputs_[slot];
  if (output.stage == Stage::kParkedBroken) {
    return publish(slot, {});
  }
  if (!outcome.ok()) {
    return {};
  }
  if (output.is(GUNRAR_ENTRY_DIRECTORY)) {
    return make_directory(slot);
  }
  Result<std::string> link_target = std::string();
  if (output.is(GUNRAR_ENTRY_SYMLINK)) {
    link_target = make_symlink(slot);
    GUNRAR_TRY(link_target);
  } else if (output.stage != Stage::kParked) {
    return {GUNRAR_CORRUPT, "the member has no contents"};
  }
  GUNRAR_TRY(publish(slot, *link_target));
  output.stage = Stage::kPlaced;
  return {};
}

// Returns the link's target.
Result<std::string> DirectoryDestination::make_symlink(size_t slot) {
  Output& output = outputs_[slot];
  std::string target = output.entry->link_target;
  if (output.entry->has_data) {
    const std::lock_guard lock(link_targets_mutex_);
    target = std::move(link_targets_[slot]);
    link_targets_.erase(slot);
  }
  if (!output.entry->has(GUNRAR_ENTRY_UNIX_ATTRIBUTES)) {
    target = from_windows_target(std::move(target));
  }
  // A target that is empty or has a NUL byte is refused in any case.
  const bool is_guarded = !asked(GUNRAR_JOB_UNSAFE_SYMLINKS);
  if (is_guarded || target.empty() || target.find('\0') != std::string::npos) {
    GUNRAR_TRY(resolve_link_target(output.path, target));
  }
  // Even under its hidden name, the link must stand in the folder that it was judged from.
  output.staged_in_root = false;
  Result<Folder> folder = tree_.find_or_create(output.staging_folder());
  GUNRAR_TRY(folder);
  GUNRAR_TRY(is_guarded ? links_.admit(output.path, target) : Status());
  output.file = std::make_unique<StagedFile>(*folder, metadata_of(output));
  const auto make = [&] { return output.file->make_symlink(target); };
  GUNRAR_TRY(check(GUNRAR_IO_CREATE, make_beside_old(output, *folder, make), output));
  return target;
}

Status DirectoryDestination::make_directory(size_t slot) {
  Output& output = outputs_[slot];
  Result<Folder> folder = tree_.find_or_create(output.path);
  if (is_file_in_the_way(folder.status()) && exists(output.path)) {
    const gunrar_overwrite overwrite = decide(slot);
    if (overwrite == GUNRAR_OVERWRITE_SKIP) {
      return Status(GUNRAR_SKIPPED);
    }
    const Result<Folder> parent = tree_.find(parent_of(output.path));
    if (overwrite == GUNRAR_OVERWRITE_REPLACE && parent.ok() &&
        unlinkat((*parent)->number(), leaf_of(output.path), 0) == 0) {
      folder = tree_.find_or_create(output.path);
    }
  }
  GUNRAR_TRY(folder);
  // The root's own mode and times are the caller's business.
  if (!output.path.empty()) {
    folders_.add(output.path, metadata_of(output));
  }
  return {};
}

// Names a parked file, or a symlink to `link_target`. Whether the name is taken is learnt by trying
// to take it, so that nothing can come between looking and deciding.
Status DirectoryDestination::publish(size_t slot, std::string_view link_target) {
  Output& output = outputs_[slot];
  Result<Folder> staging = tree_.find(output.staging_folder());
  GUNRAR_TRY(staging);
  output.file->resume(std::move(*staging));
  const Result<Folder> folder = tree_.find_or_create(parent_of(output.path));
  GUNRAR_TRY(folder);

  // A damaged file never replaces another.
  const bool is_broken = output.stage == Stage::kParkedBroken;
  std::string path = output.path;
  int error =
      output.file->publish(**folder, leaf_of(path), always(GUNRAR_OVERWRITE_REPLACE) && !is_broken);
  if (error == EEXIST) {
    const gunrar_overwrite overwrite = !is_broken                      ? decide(slot)
                                       : always(GUNRAR_OVERWRITE_SKIP) ? GUNRAR_OVERWRITE_SKIP
                                                                       : GUNRAR_OVERWRITE_RENAME;
    if (overwrite == GUNRAR_OVERWRITE_REPLACE) {
      error = output.file->publish(**folder, leaf_of(path), true);
    } else if (overwrite != GUNRAR_OVERWRITE_RENAME) {
      return Status(GUNRAR_SKIPPED);
    }
    while (error == EEXIST && overwrite == GUNRAR_OVERWRITE_RENAME) {
      // Counting on from the last number keeps many members of one name linear.
      path = numbered_path(output.path, ++latest_number_[output.path]);
      GUNRAR_TRY(link_target.empty() || asked(GUNRAR_JOB_UNSAFE_SYMLINKS)
                     ? Status()
                     : links_.admit(path, link_target));
      error = output.file->publish(**folder, leaf_of(path), false);
    }
  }
  GUNRAR_TRY(check_naming(error, output));
  output.file.reset();
  latest_holder_[path] = slot;
  output.path = std::move(path);
  return {};
}

void DirectoryDestination::discard(Output& output) noexcept {
  if (output.file && output.stage != Stage::kUnfinished) {
    // If its folder cannot be reached, the hidden file stays behind, and the job must say so.
    left_behind_.update(guarded([&]() -> Status {
      Result<Folder> staging = tree_.find(output.staging_folder());
      GUNRAR_TRY(staging);
      output.file->resume(std::move(*staging));
      return {};
    }));
  }
  output.file.reset();
  output.stage = Stage::kEnded;
}

void DirectoryDestination::discard_unfinished() noexcept {
  for (size_t slot = 0; slot < outputs_.size(); ++slot) {
    if (outputs_[slot].file) {
      discard(outputs_[slot]);
    }
  }
}

Status DirectoryDestination::finish() {
  discard_unfinished();
  Status status = left_behind_;
  status.update(guarded([&] { return unlocker_.lock_again(tree_); }));
  status.update(guarded([&] { return folders_.restore(tree_); }));
  tree_.close_all();
  return status;
}

}  // namespace
}  // namespace output

std::unique_ptr<Destination> make_directory_destination(DirectoryOptions options) {
  return std::make_unique<output::DirectoryDestination>(std::move(options));
}

}  // namespace gunrar
