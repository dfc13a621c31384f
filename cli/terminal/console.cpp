#include "terminal/console.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

#include "run/stop.hpp"
#include "run/watchdog.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

constexpr size_t kBatchBytes = size_t{64} * 1024;
constexpr int kStopCheckMilliseconds = 50;

// A signal may have gone to another thread, so the wait is in slices.
bool wait_until_ready(int descriptor, short event) {
  pollfd wanted{descriptor, event, 0};
  while (!stopping()) {
    if (poll(&wanted, 1, kStopCheckMilliseconds) > 0) {
      return true;
    }
    stop_if_overdue();
  }
  return false;
}

// Byte by byte: what follows the line is the answer to a later question.
std::optional<std::string> read_answer() {
  constexpr size_t kLongestAnswer = 4096;
  std::string line;
  char next = 0;
  while (next != '\n' && line.size() < kLongestAnswer) {
    if (!wait_until_ready(STDIN_FILENO, POLLIN)) {
      return std::nullopt;
    }
    const ssize_t count = read(STDIN_FILENO, &next, 1);
    if (count > 0) {
      line += next;
    } else if (count == 0 || (errno != EINTR && errno != EAGAIN)) {
      break;
    }
  }
  if (line.empty()) {
    return std::nullopt;
  }
  line.erase(line.find_last_not_of("\r\n") + 1);
  return line;
}

}  // namespace

void Console::data(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  append(STDOUT_FILENO, bytes);
}

void Console::say(std::string_view text) {
  if (!messages_.names_only) {
    list(text);
  }
}

void Console::list(std::string_view text) {
  if (messages_.silent || messages_.errors_only || text.empty()) {
    return;
  }
  const std::lock_guard lock(mutex_);
  append(message_stream(), text);
  line_open_ = text.back() != '\n';
}

void Console::end_line() {
  const std::lock_guard lock(mutex_);
  end_line_locked();
}

bool Console::line_is_open() {
  const std::lock_guard lock(mutex_);
  return line_open_;
}

void Console::complain(std::string_view line, bool on_stdout) {
  if (messages_.silent) {
    return;
  }
  const std::lock_guard lock(mutex_);
  end_line_locked();
  const int stream = on_stdout && !messages_.errors_only && !messages_.names_only ? message_stream()
                                                                                  : STDERR_FILENO;
  append(stream, line);
  append(stream, "\n");
}

std::optional<std::string> Console::ask(std::string_view prompt) {
  // Held while waiting, so that nothing is printed over the question.
  const std::lock_guard lock(mutex_);
  if (stopping()) {
    return std::nullopt;
  }
  end_line_locked();
  if (!messages_.silent) {
    append(STDERR_FILENO, prompt);
  }
  flush_locked();
  std::optional<std::string> answer = has_input_ ? read_answer() : std::nullopt;
  if (!messages_.silent && (!answer || isatty(STDIN_FILENO) == 0)) {
    append(STDERR_FILENO, "\n");
  }
  return answer;
}

std::optional<char> Console::choose(std::string_view question, std::string_view choices,
                                    std::string_view letters, std::optional<char> by_default) {
  std::string prompt = std::string(question).append(choices);
  while (const std::optional<std::string> answer = ask(prompt)) {
    if (answer->empty() && by_default) {
      return by_default;
    }
    if (const char letter = ascii_lower(*answer)[0]; letters.find(letter) != std::string::npos) {
      return letter;
    }
    prompt = choices;
  }
  return std::nullopt;
}

void Console::show_status(std::string_view line) {
  const std::lock_guard lock(mutex_);
  end_line_locked();
  flush_locked();
  write_all(STDERR_FILENO, '\r' + std::string(line) + "\x1b[K");
  status_shown_ = true;
}

void Console::hide_status() {
  const std::lock_guard lock(mutex_);
  hide_status_locked();
}

void Console::flush() {
  const std::lock_guard lock(mutex_);
  flush_locked();
}

void Console::insist_on_stdout() {
  const std::lock_guard lock(mutex_);
  insists_ = true;
}

int Console::stdout_error() {
  const std::lock_guard lock(mutex_);
  return stdout_error_;
}

int Console::message_stream() const {
  return messages_.to_stderr ? STDERR_FILENO : STDOUT_FILENO;
}

void Console::append(int stream, std::string_view text) {
  if (stream != pending_stream_ || pending_.size() + text.size() > kBatchBytes) {
    flush_locked();
    pending_stream_ = stream;
  }
  if (text.size() > kBatchBytes) {
    write_all(stream, text);
  } else {
    pending_ += text;
  }
}

void Console::end_line_locked() {
  if (std::exchange(line_open_, false)) {
    append(message_stream(), "\n");
  }
}

void Console::hide_status_locked() {
  if (std::exchange(status_shown_, false)) {
    write_all(STDERR_FILENO, "\r\x1b[K");
  }
}

void Console::flush_locked() {
  if (!pending_.empty()) {
    hide_status_locked();
    write_all(pending_stream_, pending_);
    pending_.clear();
  }
}

void Console::write_all(int stream, std::string_view bytes) {
  while (!bytes.empty()) {
    // Once stopping, a reader that has stalled must not hold up the exit.
    pollfd room{stream, POLLOUT, 0};
    if (stopping() && poll(&room, 1, kStopCheckMilliseconds) == 0) {
      return;
    }
    const ssize_t written = write(
        stream, bytes.data(), stopping() ? std::min<size_t>(bytes.size(), PIPE_BUF) : bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      wait_until_ready(stream, POLLOUT);
    } else if (errno == EPIPE) {
      request_stop(Stop::kClosedPipe);
      return;
    } else if (errno != EINTR) {
      if (stream == STDOUT_FILENO && insists_) {
        stdout_error_ = errno;
        request_stop(Stop::kWriteFailed);
      }
      return;
    }
  }
}

}  // namespace gunrar::cli
