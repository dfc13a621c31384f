// Streams, and the queues in which a job's planner hands them to a backend.
#pragma once

#include <atomic>

#include "base/assert.hpp"
#include "os/fork.hpp"
#include "scheduling/stable_vector.hpp"
#include "work/member.hpp"

namespace gunrar {

// Members that share one decoder state: a solid run, or a single member. While an archive's headers
// are still arriving, its last stream may gain members as it is decoded, until it is sealed.
class Stream {
  // Here it shares a word with `codec`, and all that the GPU's planner reads fits a cache line.
  std::atomic<bool> is_sealed_ = false;

 public:
  struct Length {
    size_t members;
    bool is_final;
  };

  Stream(StableVector<Member>& members, Codec first_codec)
      : codec(first_codec), members_(members), first_(members.size()) {}

  [[nodiscard]] Length length() const {
    // In this order, a stream that is seen as sealed is seen with all its members.
    const bool is_sealed = is_sealed_.load(std::memory_order_acquire);
    return {count_.load(std::memory_order_acquire), is_sealed};
  }
  Member& operator[](size_t index) const { return members_[first_ + index]; }
  [[nodiscard]] JobLink& job() const { return (*this)[0].job(); }

  // How far back a match can really go.
  [[nodiscard]] uint64_t reach() const { return std::min(dictionary_size, unpacked_bytes); }

  // Only a thread that has the stream to itself may call finished_count(), is_finished() or
  // rewind().
  [[nodiscard]] size_t finished_count() const;
  [[nodiscard]] bool is_finished() const;
  // Prepares for decoding again from the start; what was delivered will not be repeated.
  void rewind();

  // A member has not been decoded whole, for a `cause` that does not lie in the archive, such as a
  // failed read. Any thread may call this and gap_before().
  void note_gap(size_t entry_index, const Status& cause);
  // That cause, if there is a gap before the entry, whose matches may then have copied wrong bytes.
  [[nodiscard]] Status gap_before(size_t entry_index) const;

  // Whether a decoder that was set up for sizes() can take the member at `index` too. That can be
  // false only for a member that was added after the stream was published. grow_for() then enlarges
  // sizes(), and the stream has to start again.
  [[nodiscard]] bool has_room_for(size_t index) const;
  void grow_for(size_t index);
  struct Sizes {
    uint64_t dictionary, packed, unpacked;
  };
  [[nodiscard]] Sizes sizes() const;

  // These are fixed once the stream is published.
  Codec codec;  // of the first member; the others have the same CodecTraits::family
  uint64_t dictionary_size = 0;
  uint64_t packed_bytes = 0, unpacked_bytes = 0;  // UINT64_MAX if unknown

  // Memory that the stream's codec has been found to need beside the window, as for a statistical
  // model. No header tells it, so it grows while the stream is decoded.
  std::atomic<uint64_t> codec_state_bytes = 0;

 private:
  friend class StreamQueue;

  StableVector<Member>& members_;
  size_t first_;
  std::atomic<size_t> count_ = 0;
  size_t sized_count_ = 0;                      // the members that were added before publishing
  std::atomic<uint64_t> grown_dictionary_ = 0;  // set by grow_for()

  mutable LeafMutex gap_mutex_;  // guards `gap_cause_`, and writes to `first_gap_`
  std::atomic<size_t> first_gap_ = SIZE_MAX;
  Status gap_cause_;
};

// The planner adds to it while a backend reads it. Streams and members are in archive order.
class StreamQueue {
 public:
  // For the planner. A member goes to the latest stream.
  void start_stream(Codec codec);
  void add_member(JobLink& job, size_t entry_index, const Entry& entry, Member::Place place);
  void seal_stream();
  // Shows the backend what has been added. If `is_complete`, nothing more will be.
  // A last stream that is not sealed gets unknown sizes, unless `keeps_sizes`, which is for a
  // stream that is not expected to grow and will be on the CPU.
  void publish(bool is_complete, bool keeps_sizes = false);
  // Whether any member so far has one of these GUNRAR_ENTRY_* flags.
  [[nodiscard]] bool has_any(uint32_t flags) const { return (member_flags_ & flags) != 0; }

  // For the backend.
  struct Length {
    size_t streams;
    bool is_final;
  };
  [[nodiscard]] Length length() const {
    const bool is_complete = is_complete_.load(std::memory_order_acquire);
    return {published_.load(std::memory_order_acquire), is_complete};
  }
  Stream& operator[](size_t index) { return streams_[index]; }

  // Ends the members that are still open, once no backend has them.
  void interrupt(const Status& cause) noexcept;

 private:
  StableVector<Member::ProgressRoom> progress_rooms_;
  StableVector<Member> members_;
  StableVector<Stream> streams_;
  uint32_t member_flags_ = 0;
  std::atomic<size_t> published_ = 0;
  std::atomic<bool> is_complete_ = false;
};

// The planner calls these three for each member, so they are inline.
inline void StreamQueue::start_stream(Codec codec) {
  seal_stream();
  streams_.emplace_back(members_, codec);
}

inline void StreamQueue::add_member(JobLink& job, size_t entry_index, const Entry& entry,
                                    Member::Place place) {
  Stream& stream = streams_.back();
  GUNRAR_ASSERT(!stream.is_sealed_);
  const Member& member =
      members_.emplace_back(job, stream, entry_index, entry, place, progress_rooms_.emplace_back());
  member_flags_ |= entry.flags;
  if (streams_.size() > published_.load(std::memory_order_relaxed)) {
    ++stream.sized_count_;
    stream.dictionary_size =
        std::max(stream.dictionary_size, dictionary_of(stream.codec, entry.dictionary_size));
    // Of a member that goes on in a volume not yet opened, only the first part's size is known.
    const bool is_whole =
        !entry.has(GUNRAR_ENTRY_SPLIT_AFTER) || !job.archive->opens_volumes_on_demand();
    stream.packed_bytes =
        saturating_add(stream.packed_bytes, is_whole ? entry.packed_size : UINT64_MAX);
    stream.unpacked_bytes = saturating_add(stream.unpacked_bytes, member.room());
  }
  stream.count_.store(members_.size() - stream.first_, std::memory_order_release);
}

inline void StreamQueue::seal_stream() {
  if (streams_.size() != 0) {
    streams_.back().is_sealed_.store(true, std::memory_order_release);
  }
}

}  // namespace gunrar
