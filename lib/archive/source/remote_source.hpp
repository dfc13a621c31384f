// Input through the caller's read_at, where each call may cost a trip over a network.
#pragma once

#include <functional>
#include <list>

#include "archive/source/source.hpp"
#include "os/fork.hpp"

namespace gunrar::archive {

// The ranges that have been read ahead, for all the volumes of one archive. A read that goes on
// where an earlier range ends fetches four times as much as that one did. So a long member takes
// few calls, while a lone header or a small member costs little more than its own bytes.
//
// Thread-safe. Threads that read neighbouring members share one range, and wait for its one fetch.
class RangeCache {
 public:
  struct Origin {
    const Source& source;
    uint64_t largest_range;
    std::function<Status(uint64_t offset, MutableBytes into)> fetch;
  };

  Status read(const Origin& origin, uint64_t offset, MutableBytes into);
  void clear();
  void forget(const Source& source);

 private:
  struct Range;
  using Shared = std::shared_ptr<Range>;

  // Returns the range that has `offset`, and whether the caller has to fetch it.
  std::pair<Shared, bool> find_or_add(const Origin& origin, uint64_t offset, size_t needed);
  void evict(uint64_t largest_range);

  LeafMutex mutex_;
  std::list<Shared> ranges_;  // the most recently used first
};

// `ranges` outlives it.
std::unique_ptr<Source> make_remote_source(const gunrar_source& description, RangeCache& ranges);

}  // namespace gunrar::archive
