#include "run/passwords.hpp"

#include <utility>

#include "parse/list_file.hpp"
#include "run/stop.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {

namespace {

// What an editor or another system may have done to a password unseen. Null if nothing shows.
const char* hidden_flaw(std::string_view password) {
  if (!is_utf8(password)) {
    return "is not UTF-8, and a password in another encoding does not fit";
  }
  if (password.ends_with(' ') || password.ends_with('\t')) {
    return "ends in a blank, which counts as part of the password";
  }
  // In UTF-8, the combining accents U+0300 to U+033F start with this byte.
  return password.find('\xCC') != std::string_view::npos
             ? "has decomposed accents (NFD), which differ from composed ones in UTF-8"
             : nullptr;
}

}  // namespace

Passwords::Passwords(const Options& options, Console& console)
    : console_(console), given_(options.password) {
  const auto look_for_flaw = [this](const std::string& password, const std::string& origin) {
    if (const char* flaw = hidden_flaw(password); flaw != nullptr && first_flaw_.empty()) {
      first_flaw_ = printable(origin) + ' ' + flaw;
    }
  };
  const auto lines_of = [&](const std::string& path) {
    return read_lines(path == "-" ? "" : path, options.utf16_password_files);
  };
  if (!options.password_file.empty()) {
    const std::vector<std::string> lines = lines_of(options.password_file);
    given_ = lines.empty() ? "" : lines.front();
  }
  look_for_flaw(given_.value_or(""), options.password_file.empty()
                                         ? "what follows -p"
                                         : "line 1 of " + options.password_file);
  if (!options.password_list.empty()) {
    for (std::string& line : lines_of(options.password_list)) {
      look_for_flaw(
          line, "line " + std::to_string(candidates_.size() + 1) + " of " + options.password_list);
      candidates_.push_back(std::move(line));
    }
  }
  may_ask_ = !given_ && options.password_list.empty() && !options.never_ask_password;
  if (may_ask_ && options.ask_password_first) {
    ask("Enter password (will not be echoed): ");
  }
}

std::vector<const char*> Passwords::candidates() {
  const std::lock_guard lock(mutex_);
  std::vector<const char*> texts;
  for (const std::string& candidate : candidates_) {
    texts.push_back(candidate.c_str());
  }
  return texts;
}

void Passwords::explain_misfit() const {
  if (!first_flaw_.empty()) {
    console_.complain("Cause: " + first_flaw_);
  }
}

uint64_t Passwords::line_of(uint64_t number) const {
  const uint64_t before = given_ && !given_->empty() ? 1 : 0;
  return may_ask_ || number <= before ? 0 : number - before;
}

std::optional<std::string> Passwords::ask_for(std::string_view subject) {
  const std::lock_guard lock(mutex_);
  const bool is_retry = std::exchange(last_subject_, subject) == subject;
  return ask(std::string(is_retry ? "The specified password is incorrect.\n" : "") +
             "Enter password (will not be echoed) for " + printable(subject) + ": ");
}

// The end of input stops the run, unless a password has been typed. Then it only says that there is
// no other, and the exit code is that for a wrong one, as scripts that pipe it in expect.
std::optional<std::string> Passwords::ask(const std::string& prompt) {
  const HiddenTyping hidden;
  std::optional<std::string> answer = console_.ask(prompt);
  if (answer && !answer->empty()) {
    candidates_.push_back(*answer);
  } else if (!answer && candidates_.empty()) {
    request_stop(Stop::kUserBreak);
  }
  return answer;
}

}  // namespace gunrar::cli
