#include "callbacks.hpp"

#include "wide_text.hpp"

namespace gunrar::unrar {
namespace {

// Callers write a path into the buffer without being told its size.
constexpr size_t kPathCharacters = 4096;
constexpr size_t kPasswordCharacters = 512;

}  // namespace

// The callback may change the text.
template <class Char>
int Callbacks::send(unsigned message, std::basic_string<Char>& text, intptr_t second) const {
  text.resize(text.size() + kPathCharacters);
  const int answer = general != nullptr
                         ? general(message, user, reinterpret_cast<intptr_t>(text.data()), second)
                         : 0;
  text.resize(std::min(text.find(Char()), text.size()));
  return answer;
}

std::optional<std::string> Callbacks::ask_password() const {
  std::wstring wide;
  if (send(UCM_NEEDPASSWORDW, wide, kPasswordCharacters) != -1 && !wide.empty()) {
    return to_narrow(wide.c_str());
  }
  std::string narrow;
  const bool is_given =
      send(UCM_NEEDPASSWORD, narrow, kPasswordCharacters) != -1 && !narrow.empty();
  return is_given ? std::optional(narrow) : std::nullopt;
}

std::optional<std::string> Callbacks::tell_volume(const std::string& path, int mode) const {
  std::wstring wide = to_wide(path);
  if (send(UCM_CHANGEVOLUMEW, wide, mode) == -1) {
    return std::nullopt;
  }
  std::string narrow = to_narrow(wide.c_str());
  if (narrow == path && send(UCM_CHANGEVOLUME, narrow, mode) == -1) {
    return std::nullopt;
  }
  narrow.resize(narrow.size() + kPathCharacters);
  if (on_volume != nullptr && on_volume(narrow.data(), mode) == 0) {
    return std::nullopt;
  }
  return narrow.c_str();  // NOLINT(readability-redundant-string-cstr): it ends at the first NUL
}

std::optional<std::string> Callbacks::ask_volume(const std::string& path) const {
  return general != nullptr || on_volume != nullptr ? tell_volume(path, RAR_VOL_ASK) : std::nullopt;
}

void Callbacks::announce_volume(const std::string& path) const {
  if (!tell_volume(path, RAR_VOL_NOTIFY)) {
    throw Failure{ERAR_EOPEN};
  }
}

void Callbacks::pass_data(std::span<const std::byte> bytes) const {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  if ((general != nullptr &&
       general(UCM_PROCESSDATA, user, reinterpret_cast<intptr_t>(data), bytes.size()) == -1) ||
      (on_data != nullptr && on_data(data, static_cast<int>(bytes.size())) == 0)) {
    throw Failure{ERAR_UNKNOWN};
  }
}

}  // namespace gunrar::unrar
