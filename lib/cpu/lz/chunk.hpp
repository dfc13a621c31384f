// The seam between a codec and the rest of the CPU backend. A codec cuts a stream into chunks, and
// decodes each to sequences without knowing the output or the matches that came before it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "codec/lz/filter_queue.hpp"
#include "codec/lz/recent_matches.hpp"
#include "os/pages.hpp"
#include "work/stream.hpp"

namespace gunrar::cpu {

using Recent = lz::RecentMatches<uint64_t>;

// Literals, then a match. Bits 0-11 literal count, 12-24 length, 25-63 distance.
struct Sequence {
  static constexpr uint32_t kMaxLiterals = 0xfff;

  uint64_t bits;

  static Sequence of(uint64_t literals, uint64_t length, uint64_t distance) {
    return {literals | length << 12 | distance << 25};
  }
  [[nodiscard]] size_t literals() const { return bits & kMaxLiterals; }
  [[nodiscard]] size_t length() const { return bits >> 12 & 0x1fff; }
  [[nodiscard]] uint64_t distance() const { return bits >> 25; }
};

// Where a codec's symbols go. A symbol takes at least one bit and yields at most one literal or
// sequence, so a stride of kStrideBits needs no check for room or for the literal count
// overflowing.
struct SequenceWriter {
  static constexpr uint32_t kStrideBits = (Sequence::kMaxLiterals + 1) / 2;

  GUNRAR_HD void literal(uint32_t byte) { *next_literal++ = byte; }
  GUNRAR_HD void match(uint64_t distance, uint32_t length) {
    *next_sequence++ = Sequence::of(next_literal - literal_run, length, distance);
    literal_run = next_literal;
  }
  GUNRAR_HD void end_stride() {
    if (next_literal - literal_run >= kStrideBits) {
      end_literals();
    }
  }
  GUNRAR_HD void end_literals() {
    if (next_literal != literal_run) {
      match(Recent::kTooFar, 0);
    }
  }

  Sequence* next_sequence;
  uint8_t* next_literal;
  const uint8_t* literal_run;  // the first literal that belongs to no sequence yet
};

// Something that happens between two sequences.
struct Event {
  enum Kind : uint8_t {
    kMemberStart,
    kFilter,
    kFault,      // in the symbols
    kReadFault,  // why the packed bytes end here
    kEarlyEnd,   // see Member::note_early_end
    kMemberEnd,
  };

  size_t sequence_index;
  Kind kind;
  Member* member = nullptr;
  // The member's, so that the thread that replays need not fetch it from another core's cache.
  uint64_t room = 0;
  lz::FilterCode filter{};
  Status cause{};
};

class Chunk {
 public:
  // Sequences may be read this far past the last, for prefetching; literals, for wide copies.
  static constexpr size_t kReadAhead = 64;

  // The most that the buffers for the output hold, apart from a margin.
  static constexpr size_t kMaxSequences = 192 * kKiB;
  static constexpr size_t kMaxLiterals = 512 * kKiB;
  // Bounds a chunk of empty members, or of nothing but filters.
  static constexpr size_t kMaxEvents = 64 * kKiB;

  Chunk() {
    constexpr size_t kMargin = 2 * SequenceWriter::kStrideBits + kReadAhead;
    sequences_.reserve((kMaxSequences + kMargin) * sizeof(Sequence));
    literals_.reserve(kMaxLiterals + kMargin);
  }
  virtual ~Chunk() = default;
  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;

  // Filled by the splitter. `input` has lz::kInputPadding bytes to spare.
  Pages input;
  size_t input_bytes = 0;

  // Replaces the output with that of the input that remains, unless that is so dense that the
  // buffers fill. Values marked as inherited refer to the state before this call.
  void decode() {
    events.clear();
    recent_at_end = Recent::inherited();
    writer_ = {reinterpret_cast<Sequence*>(sequences_.data()), literals_.data(), literals_.data()};
    decode_more();
  }
  [[nodiscard]] virtual bool decoded_all() const = 0;
  // Once it has: whether it ended where the splitter took it to, so that the chunks after it are
  // right.
  [[nodiscard]] virtual bool confirms_next() const { return true; }
  // For a kFilter, in the order of replay. `position` is where it stands in its member's output.
  virtual Status declare_filter(const Event& event, uint64_t position, lz::FilterQueue& queue) = 0;

  [[nodiscard]] const Sequence* sequences() const {
    return reinterpret_cast<const Sequence*>(sequences_.data());
  }
  [[nodiscard]] const Sequence* sequences_end() const { return writer_.next_sequence; }
  [[nodiscard]] const uint8_t* literals() const { return literals_.data(); }
  std::vector<Event> events;
  Recent recent_at_end{};

 protected:
  virtual void decode_more() = 0;

  [[nodiscard]] bool has_room_after(const SequenceWriter& writer) const {
    return writer.next_sequence < sequences() + kMaxSequences &&
           writer.next_literal < literals() + kMaxLiterals;
  }
  Event& add_event(Event::Kind kind, SequenceWriter& writer) {
    writer.end_literals();
    events.push_back({static_cast<size_t>(writer.next_sequence - sequences()), kind});
    return events.back();
  }
  void start_member(Member& member) {
    Event& event = add_event(Event::kMemberStart, writer_);
    event.member = &member;
    event.room = member.room();
  }

  // Hot loops work on a copy, because a store of a literal could alias anything in memory.
  SequenceWriter writer_{};

 private:
  Pages sequences_, literals_;
};

// A front end asks this before it allocates `bytes` of state beside its chunks. `what` names that
// state in a refusal. After a refusal the front end has to end the member with that status; the
// stream may then be started again with more memory.
using ReserveState = std::function<Status(std::string_view what, uint64_t bytes)>;

// Reads a stream's members and cuts them into chunks. One thread at a time.
class Splitter {
 public:
  virtual ~Splitter() = default;

  [[nodiscard]] virtual std::unique_ptr<Chunk> make_chunk() = 0;
  virtual void start(const Stream& stream) = 0;
  // Lets the splitter go on until it has read this many of the stream's members.
  virtual void extend_to(size_t member_count) = 0;
  // Whether it has read those, or cannot tell how to go on until its last chunk is decoded.
  [[nodiscard]] virtual bool empty() const = 0;
  // Gives one of its own chunks about `target_bytes`.
  virtual void fill(Chunk& chunk, size_t target_bytes) = 0;
  // Goes on from the true end of a chunk that did not confirm the next.
  virtual void resume_after(const Chunk& /*chunk*/) {}
};

}  // namespace gunrar::cpu
