// The result on disk is what extracting one member after another would leave. An ordinary file
// cannot affect any earlier member, so the thread that wrote it also names it, in close(). Whatever
// depends on order waits for commit(): directories, links, and files whose name is in conflict or
// refused. A file that replaces another waits in the Backlog until it has been synced.
#include "output/directory/directory.hpp"

#include <cerrno>

#include "base/assert.hpp"
#include "output/directory/file_stager.hpp"
#include "output/directory/paths/name_claims.hpp"
#include "output/directory/publisher.hpp"
#include "scheduling/stable_vector.hpp"

namespace gunrar {
namespace output {
namespace {

bool is_damage(const Status& outcome) {
  return outcome.code() == GUNRAR_CHECKSUM || outcome.code() == GUNRAR_CORRUPT ||
         outcome.code() == GUNRAR_TRUNCATED || outcome.code() == GUNRAR_MISSING_VOLUME;
}

// For GUNRAR_JOB_KEEP_BROKEN. If the job was stopped or a write failed, the member itself may be
// sound, and a partial file would be mistaken for all that can be recovered of it.
bool is_worth_keeping(const Status& outcome, bool has_bytes) {
  const gunrar_io_operation operation = outcome.error()->operation;
  return is_damage(outcome) ||
         (has_bytes && outcome.code() != GUNRAR_CANCELLED && outcome.code() != GUNRAR_TIMED_OUT &&
          operation != GUNRAR_IO_WRITE && operation != GUNRAR_IO_CREATE);
}

class DirectoryDestination final : public Destination {
 public:
  explicit DirectoryDestination(DirectoryOptions options) : options_(std::move(options)) {}
  ~DirectoryDestination() override { discard_unfinished(); }

  Status admit(size_t slot, const Entry& entry, std::string_view path) override;
  [[nodiscard]] bool takes_paths() const override { return true; }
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
  void discard_unfinished() noexcept;

  const DirectoryOptions options_;
  FolderTree tree_{options_.root};
  // A member is touched by one thread at a time.
  StableVector<Output> outputs_;
  NameClaims claims_;
  SubstituteNames substitutes_{claims_, tree_};
  FileStager stager_{options_, tree_};
  Backlog backlog_{options_, stager_};
  Publisher publisher_{options_, tree_, stager_, backlog_, substitutes_};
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
  if (output.is(GUNRAR_ENTRY_SYMLINK) && options_.asked(GUNRAR_JOB_SKIP_SYMLINKS)) {
    return Status(GUNRAR_SKIPPED);
  }
  if (output.path.empty() && !is_directory) {
    return {GUNRAR_UNSAFE_PATH, "the name is that of the destination itself"};
  }
  if (entry.is_reference() && !clean_path(entry.link_target).ok()) {
    return {GUNRAR_UNSAFE_PATH, "the file it refers to could lie outside the destination"};
  }
  if (output.path.size() > kMaxPathBytes) {
    return stager_.check(GUNRAR_IO_CREATE, ENAMETOOLONG, output);
  }
  if (substitutes_.has_taken(output.path, is_directory)) {
    output.path = substitutes_.substitute(output.path, is_directory, Substitution::kAsUnrar);
  }
  if (options_.always(GUNRAR_OVERWRITE_SKIP) && !is_directory && stager_.exists(output.path)) {
    return Status(GUNRAR_SKIPPED);
  }
  const Conflict conflict = claims_.claim(output.path, is_directory);
  const bool could_match_renamed =
      options_.always(GUNRAR_OVERWRITE_RENAME) && output.path.find(')') != std::string::npos;
  output.waits_for_turn = conflict != Conflict::kNone || could_match_renamed;
  output.staged_in_root = conflict == Conflict::kParent;
  return {};
}

Status DirectoryDestination::write(size_t slot, uint64_t /*offset*/, Bytes bytes) {
  Output& output = outputs_[slot];
  if (output.is(GUNRAR_ENTRY_SYMLINK)) {
    return publisher_.collect_link_target(slot, output, bytes);
  }
  if (output.is(GUNRAR_ENTRY_DIRECTORY)) {
    return {};
  }
  return stager_.append(output, bytes);
}

Status DirectoryDestination::close(size_t slot, const Status& outcome) {
  Output& output = outputs_[slot];
  if (output.is(GUNRAR_ENTRY_SYMLINK) || output.is(GUNRAR_ENTRY_DIRECTORY)) {
    return {};
  }
  Status status;
  if (outcome.ok() || (options_.asked(GUNRAR_JOB_KEEP_BROKEN) &&
                       is_worth_keeping(outcome, output.file != nullptr))) {
    status = stager_.end_file(output, outcome.ok());
  }
  if (output.stage == Stage::kSealed || output.stage == Stage::kSealedBroken) {
    status = guarded([&] { return backlog_.add(slot, output); });
    output.is_in_backlog = status.ok();
  }
  if (!output.is_in_backlog && output.stage != Stage::kPlaced) {
    stager_.discard(output);
  }
  return status;
}

Result<bool> DirectoryDestination::duplicate(size_t slot, const Duplicate& how) {
  // The source must be a regular file that this job verified. A hard link to a symlink would
  // resolve its target from another folder than the one that LinkGuard checked.
  Output& source = outputs_[how.source];
  if (source.stage != Stage::kPlaced || publisher_.has_replaced(how.source, source)) {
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
    Result<bool> is_linked = stager_.link_to(output, *original);
    if (output.file && source.is_synced) {
      output.file->skip_sync();
    }
    return is_linked;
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
  GUNRAR_TRY(stager_.end_file(output, true));
  return true;
}

Status DirectoryDestination::commit(size_t slot, const Status& outcome) {
  Output& output = outputs_[slot];
  GUNRAR_TRY(output.is_in_backlog ? backlog_.take(slot, output) : Status());
  if (output.stage == Stage::kPlaced) {
    return output.owner_failure;
  }
  Status status = publisher_.take_turn(slot, output, outcome);
  status.update(output.owner_failure);
  if (output.stage != Stage::kPlaced) {
    stager_.discard(output);
  }
  return status;
}

void DirectoryDestination::discard_unfinished() noexcept {
  backlog_.clear();
  for (size_t slot = 0; slot < outputs_.size(); ++slot) {
    if (outputs_[slot].file) {
      stager_.discard(outputs_[slot]);
    }
  }
}

Status DirectoryDestination::finish() {
  discard_unfinished();
  Status status = stager_.finish();
  status.update(publisher_.finish());
  tree_.close_all();
  return status;
}

}  // namespace
}  // namespace output

std::unique_ptr<Destination> make_directory_destination(DirectoryOptions options) {
  return std::make_unique<output::DirectoryDestination>(std::move(options));
}

}  // namespace gunrar
