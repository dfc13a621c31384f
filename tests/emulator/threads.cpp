// Runs a kernel's threads as fibers, which give way to each other at every barrier.
#include <cuda_runtime.h>

#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulator {
namespace {

namespace context = boost::context;

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = 128 * 1024;

// A thread can be one meeting ahead of another, so meetings alternate between two sets of values.
template <unsigned kSize>
struct Meeting {
  std::array<std::array<uint64_t, kSize>, 2> values{};
  std::array<bool, 2> has_nonzero{};
  unsigned arrived = 0;
  unsigned generation = 0;
};

// Stacks whose tops lay at one place in their pages would all compete for a few lines of the cache.
struct StaggeredStack {
  context::stack_context allocate() const {
    context::stack_context stack = context::protected_fixedsize_stack(kStackBytes).allocate();
    stack.sp = static_cast<char*>(stack.sp) - unused_bytes;
    return stack;
  }
  static void deallocate(context::stack_context& /*stack*/) {}  // no fiber ever ends

  size_t unused_bytes;
};

// Fibers live for ever and stay on one system thread, which keeps the sanitizers' books straight.
class Processor {
 public:
  Processor() {
    std::thread([this] { serve(); }).detach();
  }

  void run(unsigned blocks, unsigned threads, size_t shared_bytes,
           const std::function<void()>& kernel) {
    const std::lock_guard one_grid_at_a_time(launch_mutex_);
    std::unique_lock lock(mutex_);
    gridDim = dim3(blocks);
    blockDim = dim3(threads);
    // A fresh allocation, so that a sanitizer knows its end.
    dynamic_shared = std::vector<uint4>(shared_bytes / sizeof(uint4), {~0U, ~0U, ~0U, ~0U});
    kernel_ = &kernel;
    changed_.notify_all();
    changed_.wait(lock, [this] { return kernel_ == nullptr; });
  }

  template <unsigned kSize>
  const uint64_t* meet(Meeting<kSize>& meeting, unsigned place, unsigned expected, uint64_t value) {
    const unsigned generation = meeting.generation;
    meeting.values[generation % 2][place] = value;
    bool& has_nonzero = meeting.has_nonzero[generation % 2];
    has_nonzero = value != 0 || (has_nonzero && meeting.arrived != 0);
    if (++meeting.arrived == expected) {
      meeting.arrived = 0;
      ++meeting.generation;
    } else {
      Thread& thread = threads_[threadIdx.x];
      thread.awaited = &meeting.generation;
      thread.generation_seen = generation;
      give_way(thread.fiber);
    }
    return meeting.values[generation % 2].data();
  }

  std::array<Meeting<kWarpSize>, kMaxThreads / kWarpSize> warps;
  Meeting<kMaxThreads> block;
  std::vector<uint4> dynamic_shared;

 private:
  struct Thread {
    context::fiber fiber;
    const unsigned* awaited = nullptr;
    unsigned generation_seen = 0;
    bool finished = true;

    [[nodiscard]] bool can_run() const {
      return !finished && (awaited == nullptr || *awaited != generation_seen);
    }
  };

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return kernel_ != nullptr; });
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        run_block();
      }
      kernel_ = nullptr;
      changed_.notify_all();
    }
  }

  void run_block() {
    for (unsigned index = 0; index < blockDim.x; ++index) {
      begin(index);
    }
    threadIdx.x = blockDim.x - 1;
    give_way(server_);
    if (!std::all_of(threads_.begin(), threads_.begin() + blockDim.x,
                     [](const Thread& thread) { return thread.finished; })) {
      std::fputs("emulated kernel: some threads wait at a barrier that others never reach\n",
                 stderr);
      std::abort();
    }
  }

  // A warp goes on for as long as any of its threads can. Later warps go first, so that code which
  // counts on the order of warps fails.
  Thread* next_thread() {
    const unsigned warp_count = (blockDim.x + kWarpSize - 1) / kWarpSize;
    unsigned warp = threadIdx.x / kWarpSize;
    unsigned first_lane = threadIdx.x + 1;
    for (unsigned tried = 0; tried < warp_count; ++tried) {
      for (unsigned lane = first_lane; lane < first_lane + kWarpSize; ++lane) {
        if (const unsigned index = warp * kWarpSize + lane % kWarpSize; threads_[index].can_run()) {
          threadIdx.x = index;
          threads_[index].awaited = nullptr;
          return &threads_[index];
        }
      }
      warp = (warp == 0 ? warp_count : warp) - 1;
      first_lane = 0;
    }
    return nullptr;
  }

  // Goes straight to the next thread, or to the server if there is none. Whoever is resumed puts
  // the fiber that it came from in its place.
  [[gnu::always_inline]] void give_way(context::fiber& own_place) {
    Thread* next = next_thread();
    place_of_suspended_ = &own_place;
    context::fiber suspended = std::move(next != nullptr ? next->fiber : server_).resume();
    *place_of_suspended_ = std::move(suspended);
  }

  void begin(unsigned index) {
    Thread& thread = threads_[index];
    thread.finished = false;
    if (thread.fiber) {
      return;
    }
    constexpr size_t kStepBytes = 5 * 64;
    thread.fiber = context::fiber(std::allocator_arg, StaggeredStack{index * kStepBytes % 4096},
                                  [this, &thread](context::fiber&& suspended) -> context::fiber {
                                    *place_of_suspended_ = std::move(suspended);
                                    while (true) {
                                      (*kernel_)();
                                      thread.finished = true;
                                      give_way(thread.fiber);
                                    }
                                  });
  }

  context::fiber server_;
  context::fiber* place_of_suspended_ = nullptr;
  std::array<Thread, kMaxThreads> threads_;
  std::mutex launch_mutex_, mutex_;
  std::condition_variable changed_;
  const std::function<void()>* kernel_ = nullptr;
};

// Never destroyed, since its thread never ends. It is made before main(), because ThreadSanitizer
// does not see this file and so would miss how a later start is ordered before other threads' use.
Processor& processor = *new Processor();

}  // namespace

const uint64_t* exchange_in_warp(uint64_t value) {
  return processor.meet(processor.warps[threadIdx.x / kWarpSize], threadIdx.x % kWarpSize,
                        kWarpSize, value);
}

const uint64_t* exchange_in_block(uint64_t value) {
  return processor.meet(processor.block, threadIdx.x, blockDim.x, value);
}

unsigned lanes_with(uint32_t wanted, uint32_t value) {
  const uint64_t* values = exchange_in_warp(value);
  unsigned lanes = 0;
#pragma GCC unroll 32
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    lanes |= (values[lane] == wanted ? 1U : 0U) << lane;
  }
  return lanes;
}

void* dynamic_shared() {
  return processor.dynamic_shared.data();
}

void run_grid(unsigned blocks, unsigned threads, size_t shared_bytes,
              const std::function<void()>& kernel) {
  processor.run(blocks, threads, shared_bytes, kernel);
}

}  // namespace emulator

int __syncthreads_or(int predicate) {  // NOLINT(bugprone-reserved-identifier): CUDA's name
  const auto& meeting = emulator::processor.block;
  const unsigned generation = meeting.generation;
  emulator::exchange_in_block(predicate);
  return meeting.has_nonzero[generation % 2] ? 1 : 0;
}
