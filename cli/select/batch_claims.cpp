#include "select/batch_claims.hpp"

#include <filesystem>
#include <utility>

#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

PathHash folded_hash(std::string_view path) {
  return PathHash(path, PathHash::Case::kIsFolded);
}

// One spelling for each place, without a final slash.
std::string real_path(const std::string& path) {
  std::error_code error;
  std::string real = std::filesystem::weakly_canonical(
      std::filesystem::absolute(path.empty() ? "." : path, error), error);
  real = error ? path : real;
  return real.erase(real.find_last_not_of('/') + 1);
}

}  // namespace

void BatchClaims::begin_archive(const std::string& root) {
  ++current_;
  root_ = real_path(root) + '/';
  root_hash_ = folded_hash(root_);
  root_is_claimed_ = false;
}

// Claims each folder of `path` as passed, and `path` itself as named unless it ends in a slash.
bool BatchClaims::claim(PathHash hash, std::string_view path) {
  bool conflicts = is_earlier(claimant_of_everything_);
  for (const char next : path) {
    if (next == '/') {
      Claim& folder = claims_[hash.value()];
      conflicts |= is_earlier(folder.named_by);
      // `earlier_passed_by` remembers that an earlier archive passed through the folder, in case
      // this archive names the folder later.
      folder.earlier_passed_by =
          folder.passed_by != current_ ? folder.passed_by : folder.earlier_passed_by;
      folder.passed_by = current_;
    }
    hash.extend(next);
  }
  if (!path.ends_with('/')) {
    Claim& leaf = claims_[hash.value()];
    conflicts |= is_earlier(std::exchange(leaf.named_by, current_)) || is_earlier(leaf.passed_by) ||
                 is_earlier(leaf.earlier_passed_by);
  }
  return conflicts;
}

bool BatchClaims::claim_member(std::string_view path) {
  const bool root_conflicts =
      !std::exchange(root_is_claimed_, true) && claim(folded_hash({}), root_);
  return claim(root_hash_, path) || root_conflicts;
}

void BatchClaims::claim_input(const std::string& path) {
  // Only the file itself: reading it does not depend on the modes or times of its folders.
  claims_[folded_hash(real_path(path)).value()].named_by = current_;
}

bool BatchClaims::claim_everything() {
  claimant_of_everything_ = current_;
  return is_earlier(current_ - 1);
}

bool BatchClaims::touches_file(const std::string& path) const {
  const auto found = claims_.find(folded_hash(real_path(path)).value());
  return claimant_of_everything_ > released_ ||
         (found != claims_.end() && found->second.named_by > released_);
}

bool BatchClaims::touches_folder_of(const std::string& path) const {
  const auto found = claims_.find(folded_hash(real_path(std::string(folder_of(path)))).value());
  return found != claims_.end() && found->second.passed_by > released_;
}

void BatchClaims::release_oldest() {
  ++released_;
  // Sweeping only when the table has doubled keeps both the time and the memory in proportion.
  if (claims_.size() > 2 * size_after_sweep_) {
    std::erase_if(claims_, [&](const auto& claim) {
      return claim.second.named_by <= released_ && claim.second.passed_by <= released_;
    });
    size_after_sweep_ = claims_.size();
  }
}

}  // namespace gunrar::cli
