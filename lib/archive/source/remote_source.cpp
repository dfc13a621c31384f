#include "archive/source/remote_source.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "scheduling/parallel_for.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar::archive {
namespace {

// Enough for a header and a small member behind it.
constexpr uint64_t kSmallestRange = 4 * kKiB;
constexpr uint64_t kGrowth = 4;
// A read this far past a range's end still goes on from it, as from header to header.
constexpr uint64_t kContinuingGapBytes = 64 * kKiB;
constexpr uint64_t kLargestCall = 8 * kMiB;
constexpr uint64_t kLargestRange = 32 * kMiB;
// Splitting a range any finer would only add calls.
constexpr uint64_t kSmallestParallelCall = 256 * kKiB;
constexpr uint64_t kMostParallelReads = 16;
constexpr size_t kMostKeptRanges = 48;
constexpr std::chrono::microseconds kPollInterval{200};

class RemoteSource final : public Source {
 public:
  RemoteSource(const gunrar_source& description, RangeCache& ranges)
      : Source(description.size, {}, {}),
        read_at_(description.read_at),
        user_(description.user),
        ranges_(ranges),
        permits_(std::clamp<uint64_t>(description.parallel_reads, 1, kMostParallelReads)) {}
  ~RemoteSource() override { ranges_.forget(*this); }

  Status read(uint64_t offset, MutableBytes into) const override {
    if (std::ranges::any_of(permits_, &OwnedMutex::is_held_by_this_thread)) {
      return {GUNRAR_INVALID_ARGUMENT, "a source cannot be read from inside its own read_at"};
    }
    const Blocking blocking;
    return ranges_.read({*this, std::min(permits_.size() * kLargestCall, kLargestRange),
                         [this](uint64_t at, MutableBytes range) { return fetch(at, range); }},
                        offset, into);
  }

  [[nodiscard]] bool is_callback() const override { return true; }

 private:
  Status fetch(uint64_t offset, MutableBytes into) const {
    const size_t count =
        std::clamp<size_t>(into.size() / kSmallestParallelCall, 1, permits_.size());
    const auto fetch_part = [&](size_t part) {
      const size_t start = into.size() * part / count;
      const size_t end = into.size() * (part + 1) / count;
      return call(offset + start, into.subspan(start, end - start));
    };
    return overlap_waits(count, count, fetch_part);
  }

  Status call(uint64_t offset, MutableBytes into) const {
    const std::lock_guard lock(permits_[next_permit_++ % permits_.size()]);
    while (!into.empty()) {
      const Result<size_t> count = read_by_callback(
          into.size(), [&] { return read_at_(user_, offset, into.data(), into.size()); });
      GUNRAR_TRY(count);
      if (*count == 0) {
        return shrank();
      }
      offset += *count;
      into = into.subspan(*count);
    }
    return {};
  }

  decltype(gunrar_source::read_at) read_at_;
  void* user_;
  RangeCache& ranges_;
  mutable std::vector<OwnedMutex> permits_;  // one is held for each call that is under way
  mutable std::atomic<size_t> next_permit_ = 0;
};

}  // namespace

struct RangeCache::Range {
  enum class State : uint8_t { kFetching, kReady, kFailed };

  Range(const Source& of, uint64_t first, uint64_t length)
      : source(&of), start(first), size(length) {}

  [[nodiscard]] uint64_t end() const { return start + size; }
  // The thread that was fetching it does not exist in a forked child.
  [[nodiscard]] bool is_lost() const {
    const State seen = state;
    return seen == State::kFailed || (seen == State::kFetching && generation != fork_generation());
  }

  const Source* source;
  const uint64_t start, size;
  const uint32_t generation = fork_generation();
  std::unique_ptr<uint8_t[]> bytes;
  std::atomic<State> state = State::kFetching;
  bool is_passed = false;  // whether reading has gone on to another range; under the mutex
};

Status RangeCache::read(const Origin& origin, uint64_t offset, MutableBytes into) {
  while (!into.empty()) {
    const auto found = find_or_add(origin, offset, into.size());
    Range& range = *found.first;
    if (found.second) {
      const Status fetched = guarded([&] {
        range.bytes = std::make_unique_for_overwrite<uint8_t[]>(range.size);
        return origin.fetch(range.start, {range.bytes.get(), range.size});
      });
      range.state = fetched.ok() ? Range::State::kReady : Range::State::kFailed;
      // A fault among bytes that nobody has asked for must fail nothing.
      if (!fetched.ok()) {
        return range.size > into.size() ? origin.fetch(offset, into) : fetched;
      }
    }
    while (range.state == Range::State::kFetching) {
      std::this_thread::sleep_for(kPollInterval);
    }
    if (range.state == Range::State::kReady) {
      const size_t count = std::min(into.size(), range.end() - offset);
      std::copy_n(&range.bytes[offset - range.start], count, into.begin());
      offset += count;
      into = into.subspan(count);
    }
  }
  return {};
}

std::pair<RangeCache::Shared, bool> RangeCache::find_or_add(const Origin& origin, uint64_t offset,
                                                            size_t needed) {
  const std::lock_guard lock(mutex_);
  ranges_.remove_if([](const Shared& range) { return range->is_lost(); });
  Range* before = nullptr;
  uint64_t end = origin.source.size();
  for (auto each = ranges_.begin(); each != ranges_.end(); ++each) {
    Range& range = **each;
    if (range.source != &origin.source) {
      continue;
    }
    if (range.start > offset) {
      end = std::min(end, range.start);
    } else if (offset < range.end()) {
      ranges_.splice(ranges_.begin(), ranges_, each);
      return {ranges_.front(), false};
    } else if (offset - range.end() <= kContinuingGapBytes &&
               (before == nullptr || range.size > before->size)) {
      before = &range;
    }
  }
  uint64_t size = kSmallestRange;
  if (before != nullptr) {
    before->is_passed = true;
    // The more ranges are still being read, the less this one grows. Otherwise it would evict a
    // range that another thread is about to read, which would be fetched again and again.
    uint64_t room = 3 * origin.largest_range;
    for (const Shared& range : ranges_) {
      room -= range->is_passed ? 0 : std::min(room, range->size);
    }
    size = std::min(kGrowth * before->size, room / 2);
  }
  evict(origin.largest_range);
  size = std::min({std::max<uint64_t>(size, needed), origin.largest_range, end - offset});
  return {ranges_.emplace_front(std::make_shared<Range>(origin.source, offset, size)), true};
}

// Ranges with `is_passed` stay until they add up to `largest_range`, since a decoder reads a block
// that lies across a range's end again.
void RangeCache::evict(uint64_t largest_range) {
  uint64_t passed_bytes = 0;
  size_t count = 0;
  ranges_.remove_if([&](const Shared& range) {
    passed_bytes += range->is_passed ? range->size : 0;
    return (range->is_passed && passed_bytes > largest_range) || ++count >= kMostKeptRanges;
  });
}

void RangeCache::clear() {
  const std::lock_guard lock(mutex_);
  ranges_.clear();
}

void RangeCache::forget(const Source& source) {
  const std::lock_guard lock(mutex_);
  ranges_.remove_if([&](const Shared& range) { return range->source == &source; });
}

std::unique_ptr<Source> make_remote_source(const gunrar_source& description, RangeCache& ranges) {
  return std::make_unique<RemoteSource>(description, ranges);
}

}  // namespace gunrar::archive
