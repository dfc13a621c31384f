// The course of a member, which is the same for both formats.
#pragma once

#include <array>
#include <cstdint>

#include "codec/codec.hpp"
#include "codec/legacy/decoder.hpp"
#include "codec/legacy/packed_input.hpp"
#include "codec/lz/window.hpp"

namespace gunrar::legacy {

// A distance beyond every window: what the recent distances hold before the first match.
inline constexpr uint32_t kNowhere = 1U << 23;

// Turns tokens into sequences, without checks. A token may start while has_room().
struct TokenWriter {
  [[nodiscard]] bool has_room() const { return room > 0; }

  void put(uint8_t byte) {
    sequences.literal(byte);
    --room;
  }
  // A match that starts before the stream or at distance 0 yields zeros, as it does in UnRAR.
  void copy(uint32_t distance, uint32_t length) {
    // Empty matches take no `room`, so nothing would bound their sequences.
    if (length != 0) [[likely]] {
      sequences.match(distance != 0 ? distance : kNowhere, length);
      room -= length;
    }
  }

  lz::SequenceWriter sequences;
  int64_t room;  // in bytes of output; the last match may overshoot it
};

// A format supplies step(). This class calls it until the member is complete, replays its
// sequences, writes the output, notices the end of the input, and keeps track of whether a solid
// member can follow.
class WindowDecoder : public Decoder {
 public:
  void begin(const MemberShape& shape, MemberIo& io) final;
  std::optional<Status> advance() final;

 protected:
  explicit WindowDecoder(Codec codec) : dictionary_size_(traits_of(codec).max_dictionary) {}

  // Forgets all earlier members. It is called before the first, solid or not.
  virtual void reset() = 0;
  virtual void begin_member() {}
  // Decodes one header, or a run of tokens into `out`. If the input overruns, all that the step
  // appended is dropped, so a run is to end once the input says that it cannot continue.
  virtual Status step(TokenWriter& out) = 0;
  // Reads what follows the last token of a member.
  virtual Status read_trailer() { return {}; }

  PackedInput& input() { return input_; }

  static Status bad_code() { return {GUNRAR_CORRUPT, "the packed data holds an unassigned code"}; }
  static Status bad_table() { return {GUNRAR_CORRUPT, "a table of code lengths is malformed"}; }

 private:
  // Whether a solid member can go on from the decoder's state.
  enum class History : uint8_t { kNone, kIntact, kBroken };

  // The `room` of one step(), whose literals then fit in one sequence.
  static constexpr size_t kStepBytes = lz::Sequence::kMaxLiterals;

  std::optional<Status> open_member();
  Status decode_some();
  Status replay(const lz::Sequence* end);
  Status flush();
  Status close_member(const Status& fault);

  PackedInput input_;
  const uint64_t dictionary_size_;
  lz::Window window_;
  std::array<lz::Sequence, kStepBytes + lz::Sequence::kReadAhead> sequences_{};
  std::array<uint8_t, kStepBytes + lz::Sequence::kReadAhead> literals_{};
  History history_ = History::kNone;

  // The current member.
  MemberShape shape_;
  MemberIo* io_ = nullptr;
  bool is_open_ = false;
  // The last match may take `decoded_` past the member's size. The excess is not written, but it
  // stays in the window, where UnRAR too lets the next solid member see it.
  uint64_t decoded_ = 0, flushed_ = 0;
  Status write_failure_;
};

}  // namespace gunrar::legacy
