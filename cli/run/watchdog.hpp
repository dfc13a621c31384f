// Enforces --timeout where the library cannot: on a prompt, a pipe that nobody reads or writes, a
// filesystem that does not answer, and the command's own work.
#pragma once

#include <chrono>
#include <string>

#include "parse/options.hpp"

namespace gunrar::cli {

// The library ends an archive that is over its time, and the run goes on with the next. Only if the
// command is still held up a second later does the watchdog stop the whole run, and two seconds
// after that it ends the process. Without --timeout, none of this does anything.
void start_watchdog(const Options& options);

// The time that the main thread has given to one archive.
class TimeAccount {
 public:
  using Duration = std::chrono::steady_clock::duration;

  explicit TimeAccount(std::string archive) : archive_(std::move(archive)) {}

  // While it lives, time is charged to this account and not to the one before. Time that is charged
  // to no archive has a limit of its own. Main thread only.
  class Turn {
   public:
    explicit Turn(TimeAccount& account);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    TimeAccount* const earlier_;
  };

  [[nodiscard]] Duration spent() const;
  void set_spent(Duration spent);

 private:
  static void switch_to(TimeAccount* account);

  const std::string archive_;
  Duration spent_{};
};

// For a wait that need not be given the extra second: stops the run if the time is up.
void stop_if_overdue();

// The message for a run that Stop::kTimedOut has ended.
std::string timeout_message();

}  // namespace gunrar::cli
