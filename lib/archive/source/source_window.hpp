// Buffered access to a source for reading its headers.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "archive/source/source.hpp"
#include "base/prefetch.hpp"

namespace gunrar::archive {

// Reads far ahead where headers lie close together, and little where large members lie between
// them.
class SourceWindow {
 public:
  SourceWindow(const Source& source, const Interruption& interruption)
      : source_(source), interruption_(interruption), held_(source.head()) {}

  [[nodiscard]] const Source& source() const { return source_; }

  // The `size` bytes at `offset`, or as many as the source has. They last until the next call. A
  // failed read looks like the end of the source, and failure() tells the two apart.
  Bytes at(uint64_t offset, size_t size) {
    const uint64_t skipped = offset - start_;
    if (offset >= start_ && skipped <= held_.size() && size <= held_.size() - skipped) {
      return held_.subspan(skipped, size);
    }
    return fetch(offset, size);
  }

  // The byte at `offset`, if that takes no read.
  [[nodiscard]] std::optional<uint8_t> held_byte(uint64_t offset) const {
    return offset - start_ < held_.size() ? std::optional(held_[offset - start_]) : std::nullopt;
  }

  // Fills `into`, which ends within the source, and leaves the window where it is. Says whether it
  // could.
  bool read(uint64_t offset, MutableBytes into) {
    failure_.update(source_.read(offset, into));
    return failure_.ok();
  }

  // The next header is rarely in the cache, and its place is known before this one is parsed.
  void prefetch(uint64_t offset) const {
    for (const uint64_t ahead : {uint64_t{0}, kCacheLineBytes, 2 * kCacheLineBytes}) {
      if (const uint64_t skipped = offset + ahead - start_; skipped < held_.size()) {
        prefetch_line(&held_[skipped]);
      }
    }
  }

  // Makes an interruption the failure. A long walk calls it now and then, since the window may hold
  // the whole source and never read.
  bool is_interrupted() {
    const Status interruption = interruption_.interruption();
    failure_.update(interruption);
    return !interruption.ok();
  }

  [[nodiscard]] const Status& failure() const { return failure_; }
  // Lets it read again.
  Status take_failure() { return std::exchange(failure_, {}); }

 private:
  Bytes fetch(uint64_t offset, size_t size);

  const Source& source_;
  const Interruption& interruption_;
  Bytes held_;
  uint64_t start_ = 0;
  std::vector<uint8_t> buffer_;
  size_t read_ahead_ = 0;
  Status failure_;
};

}  // namespace gunrar::archive
