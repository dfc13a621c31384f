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

Contest NameClaims::claim(std::string_view clean_path, bool is_directory) {
  bool under_file = false;
  uint64_t hash = seed_;
  for (const char next : clean_path) {
    if (next == '/') {
      under_file |= claimed_by_file_[hash];
    }
    hash = extend_hash(hash, next);
  }
  const auto [claim, is_first] = claimed_by_file_.try_emplace(hash, false);
  claim->second |= !is_directory;
  if (under_file) {
    return Contest::kParent;
  }
  return is_first ? Contest::kNone : Contest::kName;
}

}  // namespace gunrar::output
