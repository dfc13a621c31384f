// Stops the run early: on a signal, a closed pipe, Quit at a prompt, or --timeout.
#pragma once

namespace gunrar::cli {

enum class Stop : int { kNone, kUserBreak, kClosedPipe, kWriteFailed, kTimedOut };

// From here on SIGINT, SIGTERM and SIGHUP end the process with the exit code for a user's break.
void handle_signals();

// From here on the other signals that end a process from outside let it clean up first. They are
// some forty, and testing a small archive is over so soon that their handlers would slow it down.
void handle_fatal_signals();

// While jobs have something to clean up, a signal only requests a stop.
void defer_signals(bool defer);

// If a stop has been requested already, its reason is kept.
void request_stop(Stop reason);
Stop stop_reason();
inline bool stopping() {
  return stop_reason() != Stop::kNone;
}

// If a closed pipe or a signal other than those three stopped the run, ends the way that it ends
// any program.
void die_of_deferred_signal();

// Undoes HiddenTyping, for a process that is about to end. A signal handler may call it.
void show_typing();

// Hides typing on the terminal. A signal that ends the process shows it again.
class HiddenTyping {
 public:
  HiddenTyping();
  ~HiddenTyping();
  HiddenTyping(const HiddenTyping&) = delete;
  HiddenTyping& operator=(const HiddenTyping&) = delete;
};

}  // namespace gunrar::cli
