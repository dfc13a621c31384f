#include "parse/list_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "common/to_utf8.hpp"
#include "gunrar/gunrar.hpp"
#include "parse/options.hpp"

namespace gunrar::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string read_bytes(const std::string& path) {
  const int file = path.empty() ? STDIN_FILENO : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  std::string bytes;
  std::array<char, 16384> chunk{};
  ssize_t count = -1;
  while (file >= 0 && (count = read(file, chunk.data(), chunk.size())) > 0) {
    bytes.append(chunk.data(), count);
  }
  const int error = errno;
  if (file > STDIN_FILENO) {
    close(file);
  }
  if (count < 0) {
    throw Error({GUNRAR_IO, GUNRAR_IO_OPEN, error, std::strerror(error), path.c_str()});
  }
  return bytes;
}

// UTF-8 is left as it is, and so is any other encoding that nothing announces: such bytes may be
// meant for an old archive, and whoever uses them names the encoding if they do not fit.
std::optional<std::string> to_utf8(std::string bytes, bool assume_utf16) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    const std::unique_ptr<ToUtf8> converter = ToUtf8::open("UTF-32");
    return converter != nullptr ? converter->convert(bytes) : std::nullopt;
  }
  if (bytes.starts_with("\xFE\xFF")) {
    return utf16_to_utf8(bytes, std::endian::big);
  }
  if (bytes.starts_with("\xFF\xFE") || (assume_utf16 && !bytes.starts_with(kByteOrderMark))) {
    return utf16_to_utf8(bytes);
  }
  return bytes;
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos
             ? std::string_view()
             : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

}  // namespace

std::vector<std::string> read_lines(const std::string& path, bool assume_utf16) {
  const std::optional<std::string> text = to_utf8(read_bytes(path), assume_utf16);
  // No name, password or switch has a NUL, which would cut it short without a word.
  if (!text || text->find('\0') != std::string::npos) {
    throw UsageError((path.empty() ? "standard input" : path) +
                     " is not text in the expected encoding; save it as UTF-8, or as UTF-16 with "
                     "a byte order mark");
  }
  std::vector<std::string> lines;
  for (std::string_view rest = *text; !rest.empty();) {
    // Files that were joined have a mark in the middle too.
    rest.remove_prefix(rest.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    lines.emplace_back(rest.substr(0, rest.find_first_of("\r\n")));
    rest.remove_prefix(lines.back().size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
  }
  return lines;
}

std::vector<std::string> read_list_file(const std::string& path, bool assume_utf16) {
  std::vector<std::string> masks;
  for (const std::string& line : read_lines(path, assume_utf16)) {
    std::string_view mask = trimmed(std::string_view(line).substr(0, line.find("//")));
    if (mask.size() >= 2 && mask.front() == '"' && mask.back() == '"') {
      mask = mask.substr(1, mask.size() - 2);
    }
    if (!mask.empty()) {
      masks.emplace_back(mask);
    }
  }
  return masks;
}

}  // namespace gunrar::cli
