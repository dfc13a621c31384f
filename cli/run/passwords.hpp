// The passwords of a run: from the command line, from files, or typed when they are needed.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "parse/options.hpp"
#include "terminal/console.hpp"

namespace gunrar::cli {

// What has been typed is tried on every later archive before the user is asked again. Thread-safe.
class Passwords {
 public:
  // Reads --password-file and --password-list, and throws gunrar::Error if it cannot.
  Passwords(const Options& options, Console& console);

  // Whether the user may be asked, now or once the typed ones have proved wrong.
  [[nodiscard]] bool may_ask() const { return may_ask_; }

  // The one that -p or --password-file gives; null if there is none.
  [[nodiscard]] const char* given() const { return given_ ? given_->c_str() : nullptr; }
  // The listed or typed ones. The pointers live as long as this object.
  std::vector<const char*> candidates();
  // The line of the list that has the password of that number; 0 if it is not from the list.
  [[nodiscard]] uint64_t line_of(uint64_t number) const;

  // For a run in which none fitted: names an encoding or a blank that may be why.
  void explain_misfit() const;

  // `subject` is a member, or an archive with encrypted headers.
  std::optional<std::string> ask_for(std::string_view subject);

 private:
  std::optional<std::string> ask(const std::string& prompt);

  Console& console_;
  std::optional<std::string> given_;
  std::string first_flaw_;  // for explain_misfit()
  bool may_ask_ = false;
  std::mutex mutex_;
  std::deque<std::string> candidates_;
  std::optional<std::string> last_subject_;
};

}  // namespace gunrar::cli
