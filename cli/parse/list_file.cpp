#include "parse/list_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "common/to_utf8.hpp"
#include "gunrar/gunrar.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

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

std::string from_utf16(std::string_view bytes, bool big_endian) {
  return utf16_to_utf8(bytes, big_endian ? std::endian::big : std::endian::little);
}

std::string decode(std::string bytes, bool assume_utf16) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return from_utf16(bytes, bytes[0] == '\xFE');
  }
  // Without a mark, the zero halves of ASCII characters give away UTF-16 and its byte order.
  std::array<size_t, 2> zeros_by_parity{};
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    zeros_by_parity[offset % 2] += bytes[offset] == '\0' ? 1 : 0;
  }
  const auto [even, odd] = zeros_by_parity;
  return assume_utf16 || even + odd > 0 ? from_utf16(bytes, even > odd) : std::move(bytes);
}

std::string from_windows_1252(std::string_view bytes) {
  const auto converter = ToUtf8::open("WINDOWS-1252");
  return (converter ? converter->convert(bytes) : std::nullopt).value_or(std::string(bytes));
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos
             ? std::string_view()
             : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

}  // namespace

std::vector<std::string> read_lines(const std::string& path, bool assume_utf16) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string text = decode(read_bytes(path), assume_utf16);
  std::vector<std::string> lines;
  for (std::string_view rest = text; !rest.empty();) {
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
    if (mask.empty()) {
      continue;
    }
    masks.emplace_back(mask);
    // The bytes may be meant as they are, for an old archive, or come from a Windows editor.
    if (!is_utf8(mask)) {
      masks.push_back(from_windows_1252(mask));
    }
  }
  return masks;
}

}  // namespace gunrar::cli
