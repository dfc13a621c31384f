// Keeps the symlinks of one extraction from leading outside the destination.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "output/directory/folder_tree.hpp"

namespace gunrar::output {

// Links that pass resolve_link_target() cannot lead out among themselves, but they can by way of a
// link that was on disk already. So each new link is followed on disk, and every link that it meets
// must pass that test too.
//
// A later link can change where an earlier one leads: `a -> b/ext` is harmless while there is no
// `b`, and not once `b -> .` exists and `ext` points outside. So the guard remembers the places on
// each link's way that are no directories, since only those can still become links, and follows the
// link again before anything is made there.
class LinkGuard {
 public:
  explicit LinkGuard(FolderTree& tree) : tree_(tree) {}

  // Whether a link to `target` may have the clean path `path`. What cannot be checked is refused.
  Status admit(const std::string& path, std::string_view target);

 private:
  struct Link {
    std::string path;
    std::string leads_to;  // as a clean path
  };
  // The first component of a path that is no directory.
  struct Obstacle {
    size_t end = std::string::npos;  // its end in the path; npos if there is none
    std::string leads_to;
    bool is_link = false;
  };

  Status follow(size_t link);
  Result<Obstacle> find_obstacle(const std::string& path);
  Status watch(std::string_view path, size_t from, size_t link);
  Status spend_step();

  FolderTree& tree_;
  // The last is the link being admitted, and counts as if it were on disk.
  std::vector<Link> links_;
  // The hash of a path, and the index in `links_` of a link that is resolved through that path.
  std::set<std::pair<uint64_t, size_t>> watches_;
  // The budget of spend_step(). Each link adds to it, so the time is linear in the archive's size.
  uint64_t steps_left_ = uint64_t{1} << 20;
};

}  // namespace gunrar::output
