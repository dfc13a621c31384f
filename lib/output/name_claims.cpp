#include "output/name_claims.hpp"

namespace gunrar::output {
namespace {

// Ignores the case of ASCII letters, as some filesystems do.
uint64_t extend_hash(uint64_t hash, char next) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  const auto byte = static_cast<uint8_t>(next >= 'A' && next <= 'Z' ? next - 'A' + 'a' : next);
  hash = (hash ^ byte) * kOddMultiplier;
  return hash ^ (hash >> 32);
}

}  // namespace

void NameClaims::enter(std::string_view folder) {
  folder_ = folder;
  folder_hash_ = seed_;
  folder_is_contested_ = false;
  for (const char next : folder) {
    if (next == '/') {
      folder_is_contested_ |= claimed_by_file_[folder_hash_];
    }
    folder_hash_ = extend_hash(folder_hash_, next);
  }
}

Contest NameClaims::claim(std::string_view clean_path, bool is_directory) {
  const std::string_view folder = clean_path.substr(0, clean_path.rfind('/') + 1);
  if (folder != folder_) {
    enter(folder);
  }
  uint64_t hash = folder_hash_;
  for (const char next : clean_path.substr(folder.size())) {
    hash = extend_hash(hash, next);
  }
  const auto [claim, is_first] = claimed_by_file_.try_emplace(hash, false);
  claim->second |= !is_directory;
  if (folder_is_contested_) {
    return Contest::kParent;
  }
  return is_first ? Contest::kNone : Contest::kName;
}

}  // namespace gunrar::output
