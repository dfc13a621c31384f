// The records by which a RAR 2.9 stream calls for a filter.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/status.hpp"
#include "codec/lz/filter_queue.hpp"

namespace gunrar::rar29 {

inline constexpr size_t kMaxFilterPrograms = 8192;
// The memory of the virtual machine that the filters were written for.
inline constexpr uint32_t kMaxFilterBytes = 256 * kKiB;

// Parameters that the filter's program could not have served give the identity, which leaves the
// verdict to the member's checksum.
lz::FilterSettings settings_for(lz::FilterType type, uint32_t length, uint32_t first_register,
                                uint32_t second_register);

// The programs of one stream. A record names one by its number, and brings its code the first time.
// The code is only fingerprinted, never run.
class FilterPrograms {
 public:
  void reset();
  // Queues the filter of a record that stands at `position` in its member's output. `record` is as
  // copy_record() gives it.
  Status declare(Bytes record, uint64_t position, lz::FilterQueue& queue);

 private:
  struct Program {
    lz::FilterType type;
    uint32_t latest_length;
  };

  Result<lz::FilterCode> parse(uint8_t flags, Bytes body);

  std::vector<Program> programs_;
  size_t latest_ = 0;
};

}  // namespace gunrar::rar29
