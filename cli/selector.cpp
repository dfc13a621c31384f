#include "selector.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cinttypes>
#include <tuple>

#include "text.hpp"

namespace gunrar::cli {
namespace {

// Drops empty and "." components, as the library will. It refuses a path with "..".
std::string tidied(std::string_view path) {
  std::string tidy;
  tidy.reserve(path.size());
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    if (!part.empty() && part != ".") {
      tidy.append(tidy.empty() ? "" : "/").append(part);
    }
  }
  return tidy;
}

bool climbs(std::string_view path) {
  return path == ".." || path.starts_with("../") || path.ends_with("/..") ||
         path.find("/../") != std::string_view::npos;
}

std::string_view without_folder(std::string_view name, std::string_view folder) {
  const bool is_inside = !folder.empty() && name.starts_with(folder) &&
                         (name.size() == folder.size() || name[folder.size()] == '/');
  return is_inside ? name.substr(folder.size()) : name;
}

bool is_later(const gunrar_time& a, const gunrar_time& b) {
  return std::tie(a.seconds, a.nanoseconds) > std::tie(b.seconds, b.nanoseconds);
}

std::string describe(uint64_t size, const gunrar_time& modified) {
  return formatted("%6" PRIu64 " bytes, modified on %s\n", size,
                   local_time(modified.seconds).c_str());
}

}  // namespace

std::string Selector::begin_archive(std::string_view archive_path, size_t members,
                                    bool among_others) {
  if (chosen_.empty() && options_.command == Command::kExtract) {
    chosen_.reserve(members);
  }
  ++archive_number_;
  among_others_ = among_others;
  named_files_found_.clear();
  const std::string_view leaf = leaf_of(archive_path);
  // "...rar" must not give "..".
  std::string stem(leaf.substr(0, leaf.rfind('.')));
  stem = (stem.find_first_not_of('.') == std::string::npos ? '_' + stem : stem) + '/';
  switch (options_.archive_folder) {
    case ArchiveFolder::kNone:
      root_ = options_.destination;
      break;
    case ArchiveFolder::kInDestination:
      root_ = options_.destination + stem;
      break;
    case ArchiveFolder::kBesideArchive:
      root_ = std::string(folder_of(archive_path)) + stem;
      break;
    case ArchiveFolder::kArchivesOwn:
      root_ = folder_of(archive_path);
      break;
  }
  return root_;
}

bool Selector::found_all_named() const {
  return !named_files_found_.empty() &&
         named_files_found_.size() == filter_.wanted().count_if_all_plain();
}

bool Selector::wants_version(const gunrar_entry& entry, std::string_view name) const {
  if (options_.only_version != 0) {
    return entry.file_version == options_.only_version;
  }
  return entry.file_version == 0 || options_.all_versions || filter_.wanted().names_exactly(name);
}

std::string Selector::path_for(std::string_view name, std::string_view mask) const {
  if (options_.only_version != 0) {
    name = name.substr(0, name.rfind(';'));
  }
  if (options_.flatten) {
    name = leaf_of(name);
  } else if (!options_.dropped_prefix.empty()) {
    name = without_folder(name, options_.dropped_prefix);
  } else if (const auto folder = folder_of(mask); options_.drop_mask_folder && !folder.empty()) {
    name = without_folder(name, folder.substr(0, folder.size() - 1));
  }
  return tidied(name);
}

std::optional<std::string> Selector::choose(const gunrar_entry& entry) {
  const std::string name = filter_.name_of(entry);
  const std::optional<std::string_view> mask = filter_.match(entry, name);
  if (quit_ || !mask || !wants_version(entry, name)) {
    return std::nullopt;
  }
  const bool is_directory = entry.type == GUNRAR_ENTRY_DIRECTORY;
  if (*mask == name && !is_directory) {
    named_files_found_.insert(name);
  }
  const bool skips_symlinks = (options_.job.flags & GUNRAR_JOB_SKIP_SYMLINKS) != 0;
  if ((entry.type == GUNRAR_ENTRY_SYMLINK && skips_symlinks) ||
      (is_directory && (options_.flatten || options_.command == Command::kPrint))) {
    return std::nullopt;
  }
  if (!have_password_for(entry)) {
    quit_ = true;
    return std::nullopt;
  }
  if (options_.command != Command::kExtract) {
    return std::string();
  }
  std::string path = path_for(name, *mask);
  if (path.empty() && is_directory) {
    return std::nullopt;
  }
  if (path.empty() || climbs(path)) {
    // The library will refuse it, and there is nothing to look for on disk.
    return path.empty() ? "." : path;
  }
  return make_room(entry, path) ? std::optional(std::move(path)) : std::nullopt;
}

// Left to the library, the question would name whichever member a thread happened to reach first.
bool Selector::have_password_for(const gunrar_entry& entry) {
  if ((entry.flags & GUNRAR_ENTRY_ENCRYPTED) == 0 || !opener_.would_ask()) {
    return true;
  }
  finish_earlier_();
  return opener_.ask_password_for(entry.name);
}

std::optional<Selector::Occupant> Selector::find_occupant(const std::string& full_path) {
  const bool folder_existed = folders_.existed(folder_of(full_path), root_.size());
  const bool needs_answer = overwrite_ == Overwrite::kAsk || overwrite_ != options_.overwrite ||
                            options_.refresh != Refresh::kAll;
  if (!needs_answer && !among_others_) {
    return std::nullopt;
  }
  const auto chosen = chosen_.find(PathHash(full_path).value());
  if (chosen != chosen_.end() && chosen->second.archive == archive_number_) {
    return chosen->second;
  }
  if (chosen != chosen_.end()) {
    finish_earlier_();
  }
  struct stat found {};
  if (!needs_answer || (!folder_existed && chosen == chosen_.end()) ||
      lstat(full_path.c_str(), &found) != 0 || S_ISDIR(found.st_mode)) {
    return std::nullopt;
  }
  return Occupant{static_cast<uint64_t>(found.st_size),
                  {found.st_mtim.tv_sec, static_cast<uint32_t>(found.st_mtim.tv_nsec)}};
}

bool Selector::make_room(const gunrar_entry& entry, std::string& path) {
  const bool is_directory = entry.type == GUNRAR_ENTRY_DIRECTORY;
  std::string full_path = root_ + path;
  if (is_directory && folders_.existed(full_path + '/', root_.size())) {
    return true;
  }
  std::optional<Occupant> old = find_occupant(full_path);
  if (old ? options_.refresh != Refresh::kAll && !is_later(entry.modified, old->modified)
          : options_.refresh == Refresh::kNewerOnly) {
    return false;
  }
  while (old && overwrite_ == Overwrite::kAsk) {
    const char answer = ask_to_replace(full_path, *old, entry);
    if (answer == 'y') {
      break;
    }
    if (answer == 'a' || answer == 'e') {
      overwrite_ = answer == 'a' ? Overwrite::kReplace : Overwrite::kSkip;
    } else if (const auto name = answer == 'r' ? console_.ask("Enter new name: ") : std::nullopt) {
      path = tidied(name->find('/') == std::string::npos ? std::string(folder_of(path)) + *name
                                                         : *name);
      full_path = root_ + path;
      old = find_occupant(full_path);
    } else {
      quit_ = answer != 'n';
      return false;
    }
  }
  if (old && overwrite_ == Overwrite::kSkip) {
    return false;
  }
  const bool will_be_consulted =
      among_others_ || options_.overwrite == Overwrite::kAsk || options_.refresh != Refresh::kAll;
  if (will_be_consulted && !is_directory) {
    chosen_[PathHash(full_path).value()] = {entry.size, entry.modified, archive_number_};
  }
  return true;
}

char Selector::ask_to_replace(const std::string& full_path, const Occupant& old,
                              const gunrar_entry& entry) {
  finish_earlier_();
  const std::string question = "\nWould you like to replace the existing file " +
                               printable(full_path) + '\n' + describe(old.size, old.modified) +
                               "with a new one\n" + describe(entry.size, entry.modified) + '\n';
  return console_.choose(question, "[Y]es, [N]o, [A]ll, n[E]ver, [R]ename, [Q]uit ", "ynaerq")
      .value_or('q');
}

}  // namespace gunrar::cli
