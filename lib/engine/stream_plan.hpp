// Groups the members that a job wants into streams, with the unwanted ones they depend on.
#pragma once

#include <vector>

#include "base/large_blocks.hpp"
#include "engine/limits.hpp"
#include "work/member.hpp"

namespace gunrar {

// Whether the entry shares decoder state with its neighbours. Stored members never do, even in the
// middle of a solid run.
inline bool is_compressed(const Entry& entry) {
  return entry.has_data && entry.codec != Codec::kStored;
}

// Every entry up to the last wanted one is shown once, in order: to visit(), and then to take() if
// it is wanted and affordable or else to pass().
class StreamPlan {
 public:
  explicit StreamPlan(JobLink& job) : job_(job) {}

  void reserve(size_t members);
  void visit(const Entry& entry);
  // Books the entry and what it depends on against the limits.
  Status charge(const Entry& entry, Limits& limits) const;
  void take(size_t index, const Entry& entry, size_t slot);
  void pass(size_t index, const Entry& entry);

  // The streams of the compressed members and then of the stored ones, each in archive order. They
  // point into this object. Call it once, last.
  std::pmr::vector<Stream> take_streams();
  [[nodiscard]] uint64_t announced_bytes() const { return announced_bytes_; }
  void clear();

 private:
  JobLink& job_;
  std::pmr::vector<Member> compressed_{large_blocks()}, stored_{large_blocks()};
  std::pmr::vector<Stream> streams_{large_blocks()};
  std::vector<size_t> stream_starts_;
  // The current solid run: whether any of it is taken, and what has been passed over since.
  bool run_taken_ = false;
  Codec run_codec_ = Codec::kUnknown;
  std::vector<size_t> passed_;
  uint64_t passed_bytes_ = 0;
  uint64_t run_dictionary_ = 0;
  uint64_t announced_bytes_ = 0;
};

// Whether `entry` goes on from the state left by a compressed member of `previous` codec.
bool continues_from(Codec previous, const Entry& entry);

}  // namespace gunrar
