#include "scheduling/work_queue.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "scheduling/scheduler.hpp"

namespace gunrar {

void Actor::start(std::shared_ptr<void> owner, Step first) noexcept {
  owner_ = std::move(owner);
  if (first == Step::kMore || !try_sleep()) {
    queue_.scheduler_.enqueue(*this);
  }
}

void Actor::wake() noexcept {
  if (note_wake()) {
    queue_.scheduler_.enqueue(*this);
  }
}

void Actor::wake_here() noexcept {
  if (note_wake() && Scheduler::run_step(*this)) {
    queue_.scheduler_.enqueue(*this);
  }
}

bool Actor::note_wake() {
  // Writing even a state that stays the same orders the waker's earlier stores before the next
  // step.
  State seen = state_;
  while (seen != State::kDone &&
         !state_.compare_exchange_weak(seen,
                                       seen == State::kAsleep ? State::kActive : State::kWoken)) {
  }
  return seen == State::kAsleep;
}

// This fails if a wake has come since the step began, so that none is lost.
bool Actor::try_sleep() {
  State expected = State::kActive;
  return state_.compare_exchange_strong(expected, State::kAsleep);
}

struct Task::State {
  enum Phase : uint8_t { kQueued, kRunning, kDone };

  explicit State(std::function<void()> work_to_do) : work(std::move(work_to_do)) {}

  // A worker, the waiter and abandon() all race for this, and only the winner may run the work.
  bool claim() {
    Phase expected = kQueued;
    return phase.compare_exchange_strong(expected, kRunning);
  }

  void wait() {
    // The task may be inside the caller's read_at.
    const Blocking blocking;
    std::unique_lock lock(mutex);
    finished.wait(lock, [this] { return phase == kDone; });
  }

  std::function<void()> work;
  std::atomic<Phase> phase = kQueued;
  bool threw = false;
  std::mutex mutex;
  std::condition_variable finished;
};

bool Task::try_run(State& state) {
  if (!state.claim()) {
    return false;
  }
  try {
    state.work();
  } catch (const std::exception&) {
    state.threw = true;
  }
  {
    const std::lock_guard lock(state.mutex);
    state.phase = State::kDone;
  }
  state.finished.notify_all();
  return true;
}

bool Task::is_queued(const State& state) {
  return state.phase == State::kQueued;
}

Task& Task::operator=(Task&& other) noexcept {
  abandon();
  state_ = std::move(other.state_);
  return *this;
}

bool Task::done() const {
  return !state_ || state_->phase == State::kDone;
}

bool Task::try_run() {
  return state_ && try_run(*state_);
}

void Task::wait() {
  if (const std::shared_ptr<State> state = std::move(state_)) {
    if (!try_run(*state)) {
      state->wait();
    }
    if (state->threw) {
      throw std::bad_alloc();
    }
  }
}

void Task::abandon() noexcept {
  if (const std::shared_ptr<State> state = std::move(state_); state && !state->claim()) {
    state->wait();
  }
}

unsigned WorkQueue::threads() const {
  return scheduler_.threads();
}

Task WorkQueue::start(std::function<void()> work, Urgency urgency) {
  Task task;
  task.state_ = std::make_shared<Task::State>(std::move(work));
  if (threads() > 1) {
    scheduler_.enqueue(*this, task.state_, urgency);
  }
  return task;
}

void WorkQueue::for_each(size_t count, const std::function<void(size_t)>& body,
                         size_t most_threads) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      body(index);
    }
  };
  // This thread drains too, and wait() runs a helper that no worker has taken. So the loop ends
  // even if every worker is busy.
  std::vector<Task> helpers;
  while (helpers.size() + 1 < std::min<size_t>({count, threads(), most_threads}) && next < count) {
    helpers.push_back(start(drain));
  }
  drain();
  for (Task& helper : helpers) {
    helper.wait();
  }
}

void WorkQueue::hurry() noexcept {
  scheduler_.hurry(*this);
}

}  // namespace gunrar
