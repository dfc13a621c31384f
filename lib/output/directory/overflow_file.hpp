// One nameless file that holds the bytes of the members for which the Backlog has no room.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "output/directory/staged_file.hpp"

namespace gunrar::output {

// It lies on the destination's disk, which has to have room for these bytes anyway. Thread-safe.
class OverflowFile {
 public:
  struct Range {
    uint64_t offset, size;
  };

  // Copies a sealed file that is not parked. Gives nothing if that fails for any reason.
  std::optional<Range> append(const StagedFile& file);
  // Passes the range to `receive` piece by piece. `path` is for messages.
  Status read(Range range, const std::string& path, const std::function<Status(Bytes)>& receive);
  // Gives the range's disk space back. The file is closed with the last range.
  void release(Range range);
  // Drops all ranges. No other thread may be using this object.
  void close() {
    file_ = Descriptor();
    range_count_ = 0;
  }

 private:
  std::mutex mutex_;
  Descriptor file_;
  size_t range_count_ = 0;
};

}  // namespace gunrar::output
