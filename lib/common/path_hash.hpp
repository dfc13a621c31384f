// A number that stands for a path in tables.
#pragma once

#include <cstdint>
#include <string_view>

#include "os/random.hpp"

namespace gunrar {

// Seeded, so that no archive can be built to crowd one bucket. A path may be given in any pieces,
// which yields the hash of each of its folders on the way.
class PathHash {
 public:
  // Some filesystems take names that differ only in case for the same. This follows them for ASCII.
  enum class Case : uint8_t { kMatters, kIsFolded };

  explicit PathHash(std::string_view start = {}, Case letters = Case::kMatters)
      : folds_case_(letters == Case::kIsFolded) {
    extend(start);
  }

  void extend(char next) {
    constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
    const bool folded = folds_case_ && next >= 'A' && next <= 'Z';
    value_ = (value_ ^ static_cast<uint8_t>(folded ? next - 'A' + 'a' : next)) * kOddMultiplier;
    value_ ^= value_ >> 32;
  }
  void extend(std::string_view more) {
    for (const char next : more) {
      extend(next);
    }
  }
  [[nodiscard]] uint64_t value() const { return value_; }

 private:
  static uint64_t seed() {
    static const uint64_t only = unpredictable_number();
    return only;
  }

  uint64_t value_ = seed();
  bool folds_case_;
};

}  // namespace gunrar
