#include "run/watchdog.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "report/failure.hpp"
#include "run/stop.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLookInterval{50};
constexpr std::chrono::seconds kTimeForLibrary{1};
constexpr std::chrono::seconds kTimeToCleanUp{2};
// It is ignored by default, so it has no other meaning to the command.
constexpr int kWakingSignal = SIGURG;

struct Watch {
  std::mutex mutex;
  Clock::duration limit{};  // zero for none
  TimeAccount* account = nullptr;
  std::string archive;                     // of the account, and fixed once the time is up
  Clock::time_point start = Clock::now();  // when the account would have begun, had it never paused
};

// Never destroyed, since the thread runs until the process ends.
Watch& watch() {
  static Watch& only = *new Watch();
  return only;
}

void stop_if_overdue_by(Clock::duration margin) {
  Watch& state = watch();
  const std::lock_guard lock(state.mutex);
  if (state.limit != Clock::duration() && Clock::now() - state.start >= state.limit + margin) {
    request_stop(Stop::kTimedOut);
  }
}

// The console may be locked by a thread that is stuck in a write.
[[noreturn]] void abandon(bool is_silent) {
  const std::string message = '\n' + timeout_message() + '\n';
  if (pollfd room{STDERR_FILENO, POLLOUT, 0}; !is_silent && poll(&room, 1, 0) > 0) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  }
  show_typing();
  _exit(static_cast<int>(ExitCode::kFatal));
}

void keep_watch(pthread_t main_thread, bool is_silent) {
  for (; !stopping(); stop_if_overdue_by(kTimeForLibrary)) {
    std::this_thread::sleep_for(kLookInterval);
  }
  // A run that stops for another reason may take the rest of its time to clean up.
  const Clock::duration allowed =
      kTimeToCleanUp + (stop_reason() == Stop::kTimedOut ? Clock::duration() : watch().limit);
  for (const Clock::time_point end = Clock::now() + allowed; Clock::now() < end;) {
    pthread_kill(main_thread, kWakingSignal);
    std::this_thread::sleep_for(kLookInterval);
  }
  abandon(is_silent);
}

}  // namespace

void start_watchdog(const Options& options) {
  if (options.job.timeout_ms == 0) {
    return;
  }
  watch().limit = std::chrono::milliseconds(options.job.timeout_ms);
  // Without SA_RESTART, a call that blocks returns, and its caller sees that the run is stopping.
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) {};
  sigaction(kWakingSignal, &action, nullptr);
  std::thread(keep_watch, pthread_self(), options.messages.silent).detach();
}

TimeAccount::Turn::Turn(TimeAccount& account) : earlier_(watch().account) {
  switch_to(&account);
}

TimeAccount::Turn::~Turn() {
  switch_to(earlier_);
}

void TimeAccount::switch_to(TimeAccount* account) {
  Watch& state = watch();
  const std::lock_guard lock(state.mutex);
  const Clock::time_point now = Clock::now();
  if (state.account != nullptr) {
    state.account->spent_ = now - state.start;
  }
  state.account = account;
  state.start = now - (account != nullptr ? account->spent_ : Duration());
  if (!stopping()) {
    state.archive = account != nullptr ? account->archive_ : "";
  }
}

TimeAccount::Duration TimeAccount::spent() const {
  return watch().account == this ? Clock::now() - watch().start : spent_;
}

void TimeAccount::set_spent(Duration spent) {
  Watch& state = watch();
  const std::lock_guard lock(state.mutex);
  spent_ = spent;
  if (state.account == this) {
    state.start = Clock::now() - spent;
  }
}

void stop_if_overdue() {
  stop_if_overdue_by({});
}

std::string timeout_message() {
  const std::lock_guard lock(watch().mutex);
  const std::string& archive = watch().archive;
  return "ERROR: " + (archive.empty() ? "" : printable(archive) + ": ") +
         gunrar_status_message(GUNRAR_TIMED_OUT) + "\nHint: the archive needs a longer --timeout.";
}

}  // namespace gunrar::cli
