#include "run/stop.hpp"

#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "report/failure.hpp"

namespace gunrar::cli {
namespace {

constexpr std::array kUserBreaks{SIGINT, SIGTERM, SIGHUP};

std::atomic<Stop> first_reason = Stop::kNone;
std::atomic<bool> deferring = false;
std::atomic<int> fatal_signal = 0;
std::atomic<bool> typing_hidden = false;
termios usual_terminal;

bool is_user_break(int number) {
  return std::ranges::count(kUserBreaks, number) != 0;
}

// Ends the process by the signal's default action.
[[noreturn]] void die_of(int number) {
  std::signal(number, SIG_DFL);
  sigset_t just_it;
  sigemptyset(&just_it);
  sigaddset(&just_it, number);
  pthread_sigmask(SIG_UNBLOCK, &just_it, nullptr);
  std::raise(number);
  _exit(128 + number);
}

// A second signal does not cut the cleaning up short, which would leave hidden files behind.
void on_signal(int number) {
  if (deferring) {
    if (!is_user_break(number) && !stopping()) {
      fatal_signal = number;
    }
    request_stop(Stop::kUserBreak);
    return;
  }
  show_typing();
  if (!is_user_break(number)) {
    die_of(number);
  }
  _exit(static_cast<int>(ExitCode::kUserBreak));
}

void handle(int number) {
  struct sigaction action {};
  // What nohup or a shell's & chose to ignore stays ignored, and a profiler keeps its handler.
  if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    // No SA_RESTART: a write that a full pipe has blocked must notice.
    action = {};
    action.sa_handler = on_signal;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

void show_typing() {
  if (typing_hidden.exchange(false)) {
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_terminal);
  }
}

void handle_signals() {
  std::ranges::for_each(kUserBreaks, handle);
  // The write fails instead, and is dealt with like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void handle_fatal_signals() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const int number : {SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGIO, SIGVTALRM, SIGPROF,
                             SIGPWR, SIGSTKFLT}) {
      handle(number);
    }
    for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
      handle(number);
    }
  });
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

void die_of_deferred_signal() {
  if (const int number = stop_reason() == Stop::kClosedPipe ? SIGPIPE : fatal_signal.load();
      number != 0) {
    die_of(number);
  }
}

HiddenTyping::HiddenTyping() {
  handle_fatal_signals();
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
