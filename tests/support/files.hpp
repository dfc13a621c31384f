// Files and folders for tests, which run from the project's root.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace gunrar::test {

using ByteVector = std::vector<uint8_t>;

// Both throw if they fail.
ByteVector read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, Bytes content);

ByteVector bytes_of(std::string_view text);
std::string noise(size_t size, uint32_t seed = 1);

// A new empty folder, removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gunrar::test
