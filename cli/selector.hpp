// Decides for each member whether it is taken and where it goes, asking the user if need be.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "console.hpp"
#include "folder_survey.hpp"
#include "inputs.hpp"
#include "masks.hpp"

namespace gunrar::cli {

class Selector {
 public:
  // `finish_earlier` completes the archives before the current one, for when their files matter.
  Selector(const Options& options, const MemberFilter& filter, Console& console, Opener& opener,
           FolderSurvey& folders, std::function<void()> finish_earlier)
      : options_(options),
        filter_(filter),
        console_(console),
        opener_(opener),
        folders_(folders),
        finish_earlier_(std::move(finish_earlier)),
        overwrite_(options.overwrite) {}

  // Returns the folder that the archive goes into: empty, or with a final slash.
  // `among_others` says whether the run has more archives than this one.
  std::string begin_archive(std::string_view archive_path, size_t members, bool among_others);

  // The member's path within that folder, which is empty unless the command extracts.
  std::optional<std::string> choose(const gunrar_entry& entry);

  // Whether the user has quit at a prompt, after which nothing more is chosen.
  [[nodiscard]] bool quit() const { return quit_; }
  // Whether every mask was the name of a file that has been met in this archive.
  [[nodiscard]] bool found_all_named() const;

 private:
  struct Occupant {
    uint64_t size = 0;
    gunrar_time modified{};
    // Which archive of the run brought it.
    size_t archive = 0;
  };

  [[nodiscard]] bool wants_version(const gunrar_entry& entry, std::string_view name) const;
  [[nodiscard]] std::string path_for(std::string_view name, std::string_view mask) const;
  bool have_password_for(const gunrar_entry& entry);
  std::optional<Occupant> find_occupant(const std::string& full_path);
  // May change `path`.
  bool make_room(const gunrar_entry& entry, std::string& path);
  char ask_to_replace(const std::string& full_path, const Occupant& old, const gunrar_entry& entry);

  const Options& options_;
  const MemberFilter& filter_;
  Console& console_;
  Opener& opener_;
  FolderSurvey& folders_;
  const std::function<void()> finish_earlier_;

  Overwrite overwrite_;
  bool quit_ = false;
  std::string root_;
  size_t archive_number_ = 0;
  bool among_others_ = false;
  std::set<std::string> named_files_found_;
  // Members are chosen before any is written, so the disk does not show these yet.
  std::unordered_map<uint64_t, Occupant> chosen_;
};

}  // namespace gunrar::cli
