// Everything that the command prints or asks.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "parse/options.hpp"

namespace gunrar::cli {

// Text is gathered until flush(), or until there is plenty, or until the other stream is written
// to, so the two keep their order when a client merges them. Every method is thread-safe. Callers
// pass names through printable().
class Console {
 public:
  explicit Console(const Messages& messages) : messages_(messages) {}

  // Bytes for standard output, which no switch hides or redirects.
  void data(std::string_view bytes);
  // Ordinary messages. They may leave a line open.
  void say(std::string_view text);
  // The same for the members in a listing. If that is bare, nothing else is said.
  void list(std::string_view text);
  // Ends the open line of say(), if there is one.
  void end_line();
  [[nodiscard]] bool line_is_open();
  // A whole line that only -inul hides, on standard error or, for `on_stdout`, where say() writes.
  void complain(std::string_view line, bool on_stdout = false);

  // Standard input holds the archive, so every question gets no answer.
  void stop_reading() { has_input_ = false; }
  // Returns the next line of standard input, or nothing at its end or on a request to stop.
  std::optional<std::string> ask(std::string_view prompt);
  // Repeats `choices` until the answer starts with one of the lower-case `letters`. An empty line
  // gives `by_default`, if there is one.
  std::optional<char> choose(std::string_view question, std::string_view choices,
                             std::string_view letters, std::optional<char> by_default = {});

  // Shows `line` below the other output on the terminal. Any further output erases it.
  void show_status(std::string_view line);
  void hide_status();
  void flush();
  // Makes a failed write to standard output stop the run. Mere messages are not worth that.
  void insist_on_stdout();
  // The errno value of that failure, or 0.
  [[nodiscard]] int stdout_error();

 private:
  [[nodiscard]] int message_stream() const;
  void append(int stream, std::string_view text);
  void end_line_locked();
  void hide_status_locked();
  void flush_locked();
  void write_all(int stream, std::string_view bytes);

  const Messages& messages_;
  std::mutex mutex_;
  std::string pending_;
  int pending_stream_ = 1;
  bool line_open_ = false;
  bool status_shown_ = false;
  bool insists_ = false;
  bool has_input_ = true;
  int stdout_error_ = 0;
};

}  // namespace gunrar::cli
