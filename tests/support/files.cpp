#include "support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <random>
#include <stdexcept>

namespace gunrar::test {

ByteVector read_file(const std::filesystem::path& path) {
  ByteVector content(std::filesystem::file_size(path));
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(content.data()), std::ssize(content))) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return content;
}

void write_file(const std::filesystem::path& path, Bytes content) {
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(content.data()), std::ssize(content)).flush()) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

ByteVector bytes_of(std::string_view text) {
  return {text.begin(), text.end()};
}

std::string noise(size_t size, uint32_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(round_up(size, 8), '\0');
  for (size_t at = 0; at < bytes.size(); at += 8) {
    store_le(reinterpret_cast<uint8_t*>(&bytes[at]), random());
  }
  return bytes.substr(0, size);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "gunrar-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::runtime_error("cannot create " + name);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace gunrar::test
