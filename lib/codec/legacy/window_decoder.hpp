// The course of a member, which is the same for both formats.
#pragma once

#include <cstdint>

#include "codec/legacy/decoder.hpp"
#include "codec/legacy/packed_input.hpp"
#include "codec/legacy/window.hpp"

namespace gunrar::legacy {

// A format supplies step(). This class calls it until the member is complete, writes the output,
// notices the end of the input, and keeps track of whether a solid member can follow.
class WindowDecoder : public Decoder {
 public:
  void begin(const MemberShape& shape, MemberIo& io) final;
  std::optional<Status> advance() final;

 protected:
  explicit WindowDecoder(size_t reach) : window_(reach) {}

  // Forgets all earlier members. It is called before the first, solid or not.
  virtual void reset() = 0;
  virtual void begin_member(const MemberShape& /*shape*/) {}
  // Decodes one header, or a run of tokens into `cursor`. If the input overruns, all that the step
  // appended is dropped, so a run is to end once the input says that it cannot continue.
  virtual Status step(WindowCursor& cursor) = 0;
  // Reads what follows the last token of a member.
  virtual Status read_trailer() { return {}; }

  PackedInput& input() { return input_; }

  static Status bad_code() { return {GUNRAR_CORRUPT, "the packed data holds an unassigned code"}; }
  static Status bad_table() { return {GUNRAR_CORRUPT, "a table of code lengths is malformed"}; }

 private:
  enum class Stream : uint8_t { kUnused, kIntact, kBroken };

  std::optional<Status> open_member();
  Status decode_some();
  Status flush();
  Status close_member(const Status& fault);

  PackedInput input_;
  Window window_;
  Stream stream_ = Stream::kUnused;

  // The current member.
  MemberShape shape_;
  MemberIo* io_ = nullptr;
  bool is_open_ = false;
  uint64_t written_ = 0, end_ = 0, next_flush_ = 0;  // positions in the window
  Status write_failure_;
};

}  // namespace gunrar::legacy
