// Copies a stored member in ranges, on many threads at once.
#pragma once

#include <deque>

#include "os/pages.hpp"
#include "scheduling/memory_budget.hpp"
#include "work/member.hpp"

namespace gunrar::cpu {

// Reading, AES in CBC mode and CRC32 all work on any range by itself, and so does filling a buffer
// of the caller's. Each range is a task. Only the bookkeeping is left to do in order, and the
// writing, where the destination or a checksum needs the bytes in order.
class StoredRanges {
 public:
  explicit StoredRanges(const MemoryBudget& budget) : budget_(budget) {}

  // For an open member.
  static bool suits(const Member& member);

  void start(Member& member);
  // Finishes one range, and returns whether any are left.
  bool step();
  // Waits for the tasks, and for what they have left to the GPU.
  void stop() noexcept;

 private:
  struct Range {
    uint64_t offset = 0;
    size_t size = 0;
    // What came of it.
    size_t read_count = 0;
    uint32_t crc32 = 0;
    DeviceMemory::PendingCrc32 pending_crc32;  // in its place, if the GPU decrypts the range
    Status input_fault, output_fault;

    Pages buffer;  // if the bytes are needed in order
    Task task;
  };

  [[nodiscard]] size_t ordered_range_bytes() const;
  void start_ranges();
  void copy(Range& range) const;
  bool try_decrypt_on_device(Range& range) const;
  static void await_device(Range& range);
  void read_and_copy(Range& range, uint8_t* copy_to) const;
  void read(Range& range, MutableBytes space, uint8_t* copy_to) const;
  Range& at(uint64_t number) { return ranges_[number % depth_]; }

  const MemoryBudget& budget_;
  Member* member_ = nullptr;
  bool is_ordered_ = false;
  Placement placement_;  // without an address if the tasks do not fill it
  size_t range_bytes_ = 0, depth_ = 0;
  uint64_t range_count_ = 0, started_count_ = 0, finished_count_ = 0;
  std::deque<Range> ranges_;
};

}  // namespace gunrar::cpu
