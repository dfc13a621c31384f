#include "stop.hpp"

#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "failure.hpp"

namespace gunrar::cli {
namespace {

std::atomic<Stop> first_reason = Stop::kNone;
std::atomic<bool> deferring = false;
std::atomic<bool> signalled = false;
std::atomic<bool> typing_hidden = false;
termios usual_terminal;

void show_typing() {
  if (typing_hidden.exchange(false)) {
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_terminal);
  }
}

void on_signal(int /*number*/) {
  if (deferring && !signalled.exchange(true)) {
    request_stop(Stop::kUserBreak);
    return;
  }
  show_typing();
  _exit(static_cast<int>(ExitCode::kUserBreak));
}

}  // namespace

void handle_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    // What nohup or a shell's & chose to ignore stays ignored.
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      // No SA_RESTART: a write that a full pipe has blocked must notice.
      action = {};
      action.sa_handler = on_signal;
      sigaction(number, &action, nullptr);
    }
  }
  // The write fails instead, and is dealt with like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void defer_signals(bool defer) {
  deferring = defer;
}

void request_stop(Stop reason) {
  Stop none = Stop::kNone;
  first_reason.compare_exchange_strong(none, reason);
}

Stop stop_reason() {
  return first_reason;
}

void die_of_closed_pipe() {
  std::signal(SIGPIPE, SIG_DFL);
  std::raise(SIGPIPE);
  _exit(128 + SIGPIPE);
}

HiddenTyping::HiddenTyping() {
  if (tcgetattr(STDIN_FILENO, &usual_terminal) == 0) {
    termios hidden = usual_terminal;
    hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
    typing_hidden = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  }
}

HiddenTyping::~HiddenTyping() {
  show_typing();
}

}  // namespace gunrar::cli
