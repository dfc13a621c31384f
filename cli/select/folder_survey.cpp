#include "select/folder_survey.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>

namespace gunrar::cli {
namespace {

// Calls visit(level, hash) for each level of `folder`, outermost first.
template <class Visit>
void for_each_level(std::string_view folder, Visit visit) {
  PathHash hash;
  size_t start = 0;
  for (size_t end = folder.find('/', 1); end < PATH_MAX; end = folder.find('/', end + 1)) {
    hash.extend(folder.substr(start, end - start));
    visit(folder.substr(0, end), hash.value());
    start = end;
  }
}

}  // namespace

bool FolderSurvey::existed(std::string_view folder, size_t root_size) {
  if (folder == last_surveyed_) {
    return last_existed_;
  }
  bool present = true;
  for_each_level(folder, [&](std::string_view level, uint64_t hash) {
    const auto [state, is_new] = states_.try_emplace(hash, State::kAbsent);
    struct stat found {};
    if (is_new && present) {
      const bool seen = fstatat(AT_FDCWD, std::string(level).c_str(), &found,
                                level.size() < root_size ? 0 : AT_SYMLINK_NOFOLLOW) == 0;
      // A folder that could not be looked at may well be there.
      if (seen ? S_ISDIR(found.st_mode) : errno != ENOENT && errno != ENOTDIR) {
        state->second = State::kPresent;
      }
    }
    present = state->second == State::kPresent;
  });
  last_surveyed_ = folder;
  last_existed_ = present;
  return present;
}

std::vector<std::string_view> FolderSurvey::take_created(std::string_view folder) {
  std::vector<std::string_view> created;
  if (folder != last_reported_) {
    last_reported_ = folder;
    for_each_level(folder, [&](std::string_view level, uint64_t hash) {
      if (const auto state = states_.find(hash);
          state != states_.end() && state->second == State::kAbsent) {
        state->second = State::kReported;
        created.push_back(level);
      }
    });
  }
  return created;
}

}  // namespace gunrar::cli
