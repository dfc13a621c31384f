// Finds the archives of a batch whose result depends on an earlier one's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/path_hash.hpp"

namespace gunrar::cli {

// A batch must leave what its archives would leave one by one. Two of them can run side by side if
// they have no path in common, other than folders that both merely pass through. This keeps the
// paths of the archives that are still running, as hashes: a false match costs only a wait.
class BatchClaims {
 public:
  // Starts on the next archive, which goes into the folder `root`.
  void begin_archive(const std::string& root);
  void claim_input(const std::string& path);
  // These return whether the earlier archives must finish first. `path` lies within the root.
  [[nodiscard]] bool claim_member(std::string_view path);
  // For an archive that could depend on any path, as one with a symlink does.
  [[nodiscard]] bool claim_everything();

  // Whether a running archive may write this file, or anything in its folder.
  [[nodiscard]] bool touches_file(const std::string& path) const;
  [[nodiscard]] bool touches_folder_of(const std::string& path) const;

  // The oldest of the running archives has finished.
  void release_oldest();

 private:
  // The latest archives, counted from 1, to name a path and to pass through it.
  struct Claim {
    size_t named_by = 0, passed_by = 0;
    size_t earlier_passed_by = 0;  // the one before `passed_by`
  };

  bool claim(PathHash hash, std::string_view path);
  [[nodiscard]] bool is_earlier(size_t archive) const {
    return archive > released_ && archive < current_;
  }

  std::unordered_map<uint64_t, Claim> claims_;
  size_t size_after_sweep_ = 0;
  size_t current_ = 0, released_ = 0;
  size_t claimant_of_everything_ = 0;
  std::string root_;
  PathHash root_hash_;
  bool root_is_claimed_ = false;
};

}  // namespace gunrar::cli
