// One member, read as a file on the caller's thread: what is behind a reader.
#pragma once

#include <memory>

#include "engine/context.hpp"
#include "engine/plan/limits.hpp"

namespace gunrar {

// The bytes come from the context's cache, straight from the archive if they are stored, or else
// from a cursor. One thread at a time.
class MemberFile {
 public:
  struct Terms {
    // Gives the limits for a pass over the member, which starts again after a seek backwards.
    std::function<std::shared_ptr<Limits>()> limits;
    JobCounters& counters;
    int64_t priority;
    // For a job: it has charged the member's announced size, and its paused streams may be holding
    // the memory that this reader needs.
    bool is_prepaid = false, may_overdraw = false;
  };

  // The context and the archive outlive the reader.
  static Result<std::unique_ptr<MemberFile>> open(Context& context, Archive& archive, size_t index,
                                                  const Terms& terms,
                                                  const Interruption& interruption);
  virtual ~MemberFile() = default;

  // As gunrar_reader_read, from `offset`. It adds to `count`, also when it fails.
  virtual Status read(uint64_t offset, MutableBytes into, size_t& count,
                      const Interruption& interruption) = 0;
};

}  // namespace gunrar
