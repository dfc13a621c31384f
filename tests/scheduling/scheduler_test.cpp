#include "scheduling/scheduler.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <future>
#include <string>

#include "base/clock.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

struct Item {
  Item(char letter, int64_t priority, unsigned weight) : name(letter), rotation_node(priority) {
    rotation_node.set_weight(weight);
  }

  char name;
  Rotation<Item>::Node rotation_node;
};

class Turns : public testing::Test {
 protected:
  std::shared_ptr<Item> add(char name, int64_t priority = 0, unsigned weight = 1) {
    auto item = std::make_shared<Item>(name, priority, weight);
    rotation.add(item);
    return item;
  }

  std::string take(size_t count) {
    std::string names;
    while (names.size() < count) {
      names += rotation.front()->name;
      rotation.send_to_back(*rotation.front());
    }
    return names;
  }

  void TearDown() override {
    while (!rotation.empty()) {
      rotation.remove(*rotation.front());
    }
  }

  Rotation<Item> rotation;
};

TEST_F(Turns, GoRoundAmongTheHighestPriority) {
  add('a');
  add('b');
  add('z', -1);
  EXPECT_EQ(take(5), "ababa");
  const auto urgent = add('u', 1);
  EXPECT_EQ(take(2), "uu");
  rotation.remove(*urgent);
  EXPECT_EQ(take(2), "ba");
}

TEST_F(Turns, OnlySoManyLongJobsBeginButShortAndUrgentOnesAlwaysDo) {
  const auto first = add('a', 0, kRotationCapacity / 2);
  add('b', 0, kRotationCapacity / 2);
  const auto third = add('c');
  EXPECT_EQ(take(4), "abab");
  const auto small = add('s', 0, 0);
  EXPECT_EQ(take(3), "abs");
  rotation.remove(*small);
  const auto urgent = add('u', 1);
  EXPECT_EQ(take(1), "u");
  rotation.remove(*urgent);
  rotation.remove(*first);
  EXPECT_EQ(take(3), "cbc");
}

TEST_F(Turns, OneThatIsPutFirstPassesEvenThoseThatHaveBegun) {
  add('a', 5, kRotationCapacity);
  EXPECT_EQ(take(1), "a");
  rotation.put_first(*add('b'));
  EXPECT_EQ(take(2), "bb");
}

class Script final : public Actor, public std::enable_shared_from_this<Script> {
 public:
  Script(std::shared_ptr<WorkQueue> queue, std::function<Step()> body)
      : Actor(*queue), queue_(std::move(queue)), body_(std::move(body)) {}

  static std::shared_ptr<Script> run(Scheduler& scheduler, std::function<Step()> body,
                                     int64_t priority = 0) {
    auto script = std::make_shared<Script>(scheduler.make_queue(priority), std::move(body));
    script->start(script);
    return script;
  }

 private:
  Step step() noexcept override { return body_(); }

  std::shared_ptr<WorkQueue> queue_;
  std::function<Step()> body_;
};

TEST(Scheduler, EndlessActorsDoNotKeepOneThreadFromAnother) {
  std::atomic<bool> has_run = false;
  Scheduler scheduler(1);
  for (int index = 0; index < 3; ++index) {
    Script::run(scheduler, [&] { return has_run ? Step::kDone : Step::kMore; });
  }
  Script::run(scheduler, [&] {
    has_run = true;
    return Step::kDone;
  });
  EXPECT_TRUE(eventually([&] { return has_run.load(); }));
}

TEST(Scheduler, BlockedWorkersAreReplacedWhetherOrNotTheySaySo) {
  for (const bool says_so : {true, false}) {
    constexpr size_t kActors = 5;
    Gate gate;
    Scheduler scheduler(2);
    for (size_t index = 0; index < kActors; ++index) {
      Script::run(scheduler, [&] {
        std::optional<Blocking> blocking;
        if (says_so) {
          blocking.emplace();
        }
        gate.pass();
        return Step::kDone;
      });
    }
    EXPECT_TRUE(gate.await_arrivals(kActors));
    gate.open();
  }
}

TEST(Scheduler, SpareWorkersLeaveDespiteATrickleOfWorkAndOthersCanFollow) {
  constexpr size_t kActors = 5;
  const auto worker_count = [] {
    size_t count = 0;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(thread.path() / "comm") >> name;
      count += name == "gunrar-worker" ? 1 : 0;
    }
    return count;
  };
  std::array<Gate, 2> gates;
  Scheduler scheduler(2);
  for (Gate& gate : gates) {
    for (size_t index = 0; index < kActors; ++index) {
      Script::run(scheduler, [&] {
        const Blocking blocking;
        gate.pass();
        return Step::kDone;
      });
    }
    EXPECT_TRUE(gate.await_arrivals(kActors));
    EXPECT_GE(worker_count(), kActors);
    gate.open();
    EXPECT_TRUE(eventually([&] {
      Script::run(scheduler, [] { return Step::kDone; });
      return worker_count() <= 2;
    }));
  }
}

TEST(Scheduler, NoWakeIsLostAndStepsNeverOverlap) {
  constexpr int kWakes = 20'000;
  std::atomic<int> sent = 0, seen = 0;
  int unguarded_step_count = 0;
  Scheduler scheduler(3);
  const auto actor = Script::run(scheduler, [&] {
    ++unguarded_step_count;
    seen = sent.load();
    return seen == 2 * kWakes ? Step::kDone : Step::kWait;
  });
  const auto send = [&] {
    for (int count = 0; count < kWakes; ++count) {
      ++sent;
      actor->wake();
    }
  };
  const std::jthread first(send), second(send);
  EXPECT_TRUE(eventually([&] { return seen == 2 * kWakes; }));
  EXPECT_LE(unguarded_step_count, 2 * kWakes + 1);
}

TEST(Scheduler, AWaiterRunsTheTasksThatNoWorkerTakes) {
  Scheduler scheduler(1);
  const std::shared_ptr<WorkQueue> queue = scheduler.make_queue();
  std::thread::id runner;
  queue->start([&] { runner = std::this_thread::get_id(); }).wait();
  EXPECT_EQ(runner, std::this_thread::get_id());
  EXPECT_THROW(queue->for_each(3, [](size_t) { throw std::bad_alloc(); }), std::bad_alloc);
}

TEST(Scheduler, UrgentTasksGoFirstAndEachKindInItsOrder) {
  std::mutex mutex;
  std::string order;
  Scheduler scheduler(2);
  const Scheduler::ReservedPermits all_but_one(scheduler, 1);
  const std::shared_ptr<WorkQueue> queue = scheduler.make_queue();
  std::vector<Task> tasks;
  // The only worker starts them, so none runs before all are queued.
  Task starting = queue->start([&] {
    for (const char name : std::string("abUcV")) {
      const auto note = [&, name] {
        const std::lock_guard lock(mutex);
        order += name;
      };
      tasks.push_back(queue->start(note, name < 'a' ? Urgency::kUrgent : Urgency::kNormal));
    }
  });
  ASSERT_TRUE(
      eventually([&] { return starting.done() && std::ranges::all_of(tasks, &Task::done); }));
  EXPECT_EQ(order, "UVabc");
}

TEST(Scheduler, TimersFireInOrderUnlessCancelled) {
  std::string order;
  std::promise<void> over;
  Gate gate;
  Scheduler scheduler(1);
  scheduler.set_timer(0, [&] { gate.pass(); });
  scheduler.set_timer(4, [&] { over.set_value(); });
  scheduler.set_timer(3, [&] { order += 'c'; });
  scheduler.cancel_timer(scheduler.set_timer(2, [&] { order += 'b'; }));
  scheduler.set_timer(1, [&] { order += 'a'; });
  scheduler.set_timer(now_ns() + 1000 * kSecond, [&] { order += 'z'; });
  gate.open();
  over.get_future().wait();
  EXPECT_EQ(order, "ac");
}

TEST(Scheduler, WorkersDoNotInheritAPinnedSubmittersAffinity) {
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  if (CPU_COUNT(&all) < 2) {
    GTEST_SKIP() << "with one core, every thread is pinned";
  }
  std::promise<int> cores;
  Scheduler scheduler(1);
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    Script::run(scheduler, [&] {
      cpu_set_t own;
      sched_getaffinity(0, sizeof own, &own);
      cores.set_value(CPU_COUNT(&own));
      return Step::kDone;
    });
  }).join();
  EXPECT_EQ(cores.get_future().get(), CPU_COUNT(&all));
}

}  // namespace
}  // namespace gunrar::test
