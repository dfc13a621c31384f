#include "scheduling/parallel_for.hpp"

#include <gtest/gtest.h>

#include <set>

#include "scheduling/scheduler.hpp"
#include "support/child_process.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

// The threads that run a loop whose calls are slow enough for every helper to get some.
std::set<std::thread::id> threads_of_loop(uint64_t threads) {
  std::vector<std::thread::id> runners(40);
  const Status status = parallel_for(runners.size(), threads, [&](size_t index) {
    runners[index] = std::this_thread::get_id();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    return Status();
  });
  EXPECT_TRUE(status.ok());
  return {runners.begin(), runners.end()};
}

// A body that succeeds once `count` calls are under way together.
LoopBody meeting_of(size_t count) {
  return [count, arrived = std::make_shared<std::atomic<size_t>>(0)](size_t /*index*/) {
    ++*arrived;
    return eventually([&] { return *arrived >= count; }) ? Status() : Status(GUNRAR_TIMED_OUT);
  };
}

TEST(ParallelFor, UsesAsManyThreadsAsItIsGiven) {
  EXPECT_EQ(threads_of_loop(1), std::set{std::this_thread::get_id()});
  EXPECT_LE(threads_of_loop(3).size(), 3U);
  EXPECT_TRUE(parallel_for(3, 3, meeting_of(3)).ok());
}

TEST(ParallelFor, KeepsToTheThreadsOfTheJobThatCallsItButWaitsStillOverlap) {
  Scheduler scheduler(1);
  const std::shared_ptr<WorkQueue> queue = scheduler.make_queue();
  Task task = queue->start([&] {
    EXPECT_EQ(WorkQueue::current(), queue.get());
    EXPECT_EQ(threads_of_loop(8), std::set{std::this_thread::get_id()});
    EXPECT_TRUE(overlap_waits(8, 8, meeting_of(8)).ok());
    EXPECT_TRUE(succeeds_in_child([] { return WorkQueue::current() == nullptr; }));
  });
  task.wait();
  EXPECT_EQ(WorkQueue::current(), nullptr);
}

TEST(ParallelFor, RunsEveryCallAndGivesTheEarliestFailure) {
  std::atomic<size_t> calls = 0;
  const Status status = parallel_for(50, 4, [&](size_t index) {
    ++calls;
    return Status(index < 7 ? GUNRAR_OK : index == 7 ? GUNRAR_CORRUPT : GUNRAR_TRUNCATED);
  });
  EXPECT_EQ(status.code(), GUNRAR_CORRUPT);
  EXPECT_EQ(calls, 50U);
}

}  // namespace
}  // namespace gunrar::test
