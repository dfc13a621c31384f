#include "cpu/lz/prefaulter.hpp"

#include <algorithm>

#include "os/pages.hpp"

namespace gunrar::cpu {
namespace {

// A header may claim far more output than there is, so the tasks stay only this far ahead.
constexpr size_t kRangesAhead = 4;

}  // namespace

void Prefaulter::start(MutableBytes memory, WorkQueue& workers) {
  workers_ = &workers;
  memory_ = memory;
  assigned_bytes_ = 0;
  start_tasks();
}

void Prefaulter::claim(size_t bytes) {
  while (!ranges_.empty() && ranges_.front().offset < bytes) {
    ranges_.front().task.wait();
    ranges_.pop_front();
    start_tasks();
  }
}

void Prefaulter::stop() noexcept {
  ranges_.clear();
}

// Ranges end on the boundaries of huge pages, so that no two tasks wait for the same fault.
void Prefaulter::start_tasks() {
  while (assigned_bytes_ < memory_.size() && ranges_.size() < kRangesAhead) {
    const MutableBytes rest = memory_.subspan(assigned_bytes_);
    const size_t into_page = reinterpret_cast<uintptr_t>(rest.data()) % kHugePageBytes;
    const MutableBytes range = rest.first(std::min(rest.size(), kHugePageBytes - into_page));
    const auto touch = [range] {
      constexpr size_t kSmallestPageBytes = 4 * kKiB;
      for (size_t offset = 0; offset < range.size(); offset += kSmallestPageBytes) {
        range[offset] = 0;
      }
    };
    ranges_.push_back({assigned_bytes_, workers_->start(touch)});
    assigned_bytes_ += range.size();
  }
}

}  // namespace gunrar::cpu
