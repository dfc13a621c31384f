#include "output/directory/paths/link_guard.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/path_hash.hpp"
#include "output/directory/paths/member_path.hpp"

namespace gunrar::output {
namespace {

constexpr uint64_t kStepsPerLink = 64;
// The kernel gives up after 40 links, but programs that resolve paths themselves go on.
constexpr size_t kMaxHops = 256;

// A "place" is the hash of a path. Names that some filesystem treats as equal must have the same
// one, so case is folded and bytes outside ASCII are left out. A collision only makes follow() run
// again for a link.
void extend_place(PathHash& place, std::string_view more) {
  for (const char next : more) {
    if (static_cast<uint8_t>(next) < 0x80) {
      place.extend(next);
    }
  }
}

PathHash place_of(std::string_view path) {
  PathHash place({}, PathHash::Case::kIsFolded);
  extend_place(place, path);
  return place;
}

Status unchecked(const std::string& why) {
  return {GUNRAR_UNSAFE_PATH, "where the link leads cannot be checked: " + why};
}

}  // namespace

Status LinkGuard::admit(const std::string& path, std::string_view target) {
  Result<std::string> leads_to = resolve_link_target(path, target);
  GUNRAR_TRY(leads_to);
  steps_left_ += kStepsPerLink + leads_to->size();
  links_.push_back({path, std::move(*leads_to)});
  GUNRAR_TRY(follow(links_.size() - 1));

  const uint64_t place = place_of(path).value();
  for (auto watch = watches_.lower_bound({place, 0});
       watch != watches_.end() && watch->first == place; ++watch) {
    if (const Status earlier = follow(watch->second); !earlier.ok()) {
      return {GUNRAR_UNSAFE_PATH,
              "for the earlier link " + links_[watch->second].path +
                  ", which goes through this one: " + std::string(earlier.message())};
    }
  }
  return {};
}

// Replaces the first link in the path with where that leads, until no link is left.
Status LinkGuard::follow(size_t link) {
  // The links whose own targets are still being resolved, each with the size of what followed it.
  std::vector<std::pair<std::string, size_t>> unresolved;
  std::string path = links_[link].leads_to;
  for (size_t hop = 0; hop < kMaxHops; ++hop) {
    const Result<Obstacle> obstacle = find_obstacle(path);
    GUNRAR_TRY(obstacle);
    if (obstacle->end == std::string::npos) {
      return {};
    }
    GUNRAR_TRY(watch(path, obstacle->end, link));
    if (!obstacle->is_link) {
      return {};
    }
    const std::string name = path.substr(0, obstacle->end);
    const std::string rest = path.substr(obstacle->end);
    while (!unresolved.empty() && unresolved.back().second > rest.size()) {
      unresolved.pop_back();
    }
    if (std::ranges::any_of(unresolved, [&](const auto& outer) { return outer.first == name; })) {
      return {};  // a loop leads nowhere
    }
    unresolved.emplace_back(name, rest.size());
    path = obstacle->leads_to.empty() && !rest.empty() ? rest.substr(1) : obstacle->leads_to + rest;
  }
  return unchecked("it passes through too many others");
}

Result<LinkGuard::Obstacle> LinkGuard::find_obstacle(const std::string& path) {
  for (size_t end = 0; end < path.size();) {
    GUNRAR_TRY(spend_step());
    end = std::min(path.find('/', end + 1), path.size());
    const std::string name = path.substr(0, end);
    const Result<Folder> folder = tree_.find(parent_of(name));
    if (!folder.ok()) {
      return unchecked(std::string(folder.status().message()));
    }
    struct stat found {};
    const int error =
        fstatat((*folder)->number(), leaf_of(name), &found, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
    if (const Link& newest = links_.back();
        name == newest.path
            ? !S_ISDIR(found.st_mode)
            : error == ENOENT && place_of(name).value() == place_of(newest.path).value()) {
      return Obstacle{end, newest.leads_to, true};
    }
    // Nothing can have a name that is too long, or that the filesystem refuses.
    if (error != 0 && error != ENOENT && error != ENAMETOOLONG && error != EINVAL &&
        error != EILSEQ) {
      return unchecked(std::string(Status::io(GUNRAR_IO_OPEN, error, name).message()));
    }
    if (S_ISLNK(found.st_mode)) {
      std::string target(kMaxPathBytes + 1, '\0');
      const ssize_t size =
          readlinkat((*folder)->number(), leaf_of(name), target.data(), target.size());
      if (size < 0) {
        return unchecked("the link " + name + " cannot be read");
      }
      target.resize(size);
      Result<std::string> leads_to = resolve_link_target(name, target);
      if (!leads_to.ok()) {
        return Status(GUNRAR_UNSAFE_PATH,
                      "the link could lead outside the destination through the link " + name);
      }
      return Obstacle{end, std::move(*leads_to), true};
    }
    if (!S_ISDIR(found.st_mode)) {
      return Obstacle{end, {}, false};
    }
  }
  return Obstacle{};
}

// Has `link` followed again if a symlink is later made at the component of `path` that ends at
// `from`, or below it, since a directory may yet replace that component. The last component needs
// no watch: admit() checks a symlink that is made there.
Status LinkGuard::watch(std::string_view path, size_t from, size_t link) {
  PathHash place = place_of(path.substr(0, from));
  while (from < path.size()) {
    GUNRAR_TRY(spend_step());
    watches_.emplace(place.value(), link);
    const size_t end = std::min(path.find('/', from + 1), path.size());
    extend_place(place, path.substr(from, end - from));
    from = end;
  }
  return {};
}

Status LinkGuard::spend_step() {
  if (steps_left_ == 0) {
    return unchecked("the archive's links are too entangled");
  }
  --steps_left_;
  return {};
}

}  // namespace gunrar::output
