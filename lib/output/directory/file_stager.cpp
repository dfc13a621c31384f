#include "output/directory/file_stager.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

namespace gunrar::output {

bool FileStager::exists(const std::string& path) {
  const Result<Folder> folder = tree_.find(parent_of(path));
  struct stat found {};
  return folder.ok() &&
         fstatat((*folder)->number(), leaf_of(path), &found, AT_SYMLINK_NOFOLLOW) == 0;
}

Metadata FileStager::metadata_of(Output& output) {
  Metadata metadata(*output.entry, options_.flags);
  if (const Owner* owner = output.entry->owner.get();
      owner != nullptr && options_.asked(GUNRAR_JOB_RESTORE_OWNERS)) {
    const Result<OwnerIds> ids = owners_.find(*owner);
    output.owner_failure = ids.status();
    metadata.owner = ids.ok() ? std::optional(*ids) : std::nullopt;
  }
  return metadata;
}

// `make` stages the member in `folder`, and returns 0 or an errno value.
template <class Make>
int FileStager::make_beside_old(const Output& output, const Folder& folder, Make make) {
  const int error = make();
  const bool tries_again = error == EACCES && !output.staged_in_root && exists(output.path) &&
                           unlocker_.unlock(*folder, output.staging_folder());
  return tries_again ? make() : error;
}

Status FileStager::begin_file(Output& output) {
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

Status FileStager::append(Output& output, Bytes bytes) {
  if (!output.file) {
    GUNRAR_TRY(begin_file(output));
  }
  return check(GUNRAR_IO_WRITE, output.file->append(bytes), output);
}

Status FileStager::end_file(Output& output, bool verified) {
  if (!output.file) {
    GUNRAR_TRY(begin_file(output));
  }
  GUNRAR_TRY(check(GUNRAR_IO_CREATE, output.file->seal(), output));
  if (verified && !output.waits_for_turn) {
    const int error = output.file->publish_in_place(leaf_of(output.path),
                                                    options_.always(GUNRAR_OVERWRITE_REPLACE));
    if (error != EEXIST) {
      GUNRAR_TRY(check_naming(error, output));
      output.file.reset();
      output.stage = Stage::kPlaced;
      return {};
    }
  }
  return park(output, verified ? Stage::kParked : Stage::kParkedBroken);
}

Status FileStager::check_naming(int error, Output& output) {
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

Status FileStager::park(Output& output, Stage stage) {
  GUNRAR_TRY(check_naming(output.file->park(), output));
  output.stage = stage;
  return {};
}

Result<bool> FileStager::link_to(Output& output, const Original& original) {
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

Status FileStager::stage_symlink(Output& output, const Folder& folder, const std::string& target) {
  output.file = std::make_unique<StagedFile>(folder, metadata_of(output));
  const auto make = [&] { return output.file->make_symlink(target); };
  return check(GUNRAR_IO_CREATE, make_beside_old(output, folder, make), output);
}

void FileStager::discard(Output& output) noexcept {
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

Status FileStager::finish() {
  Status status = left_behind_;
  status.update(guarded([&] { return unlocker_.lock_again(tree_); }));
  return status;
}

}  // namespace gunrar::output
