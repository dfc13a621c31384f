// The caller's callbacks: UNRARCALLBACK with its narrow and wide messages, and the two older ones.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "gunrar/unrar.h"

namespace gunrar::unrar {

// Thrown to end a call with one of the ERAR_* codes.
struct Failure {
  int code;
};

struct Callbacks {
  [[nodiscard]] std::optional<std::string> ask_password() const;
  // The path to try in place of a missing one, which may be the same. Nothing if it is to give up.
  [[nodiscard]] std::optional<std::string> ask_volume(const std::string& path) const;
  // These two throw Failure if the caller gives up.
  void announce_volume(const std::string& path) const;
  void pass_data(std::span<const std::byte> bytes) const;
  [[nodiscard]] bool wants_data() const { return general != nullptr || on_data != nullptr; }

  UNRARCALLBACK general = nullptr;
  intptr_t user = 0;
  CHANGEVOLPROC on_volume = nullptr;
  PROCESSDATAPROC on_data = nullptr;

 private:
  template <class Char>
  int send(unsigned message, std::basic_string<Char>& text, intptr_t second) const;
  [[nodiscard]] std::optional<std::string> tell_volume(const std::string& path, int mode) const;
};

}  // namespace gunrar::unrar
