// Follows a stream exactly, from a place whose state is known or assumed. It keeps no output and
// needs no window: what it finds goes to a sink, as in symbol_step.hpp.
#pragma once

#include <algorithm>
#include <vector>

#include "base/bytes.hpp"
#include "base/status.hpp"
#include "codec/lz/bit_reader.hpp"
#include "codec/rar29/fast_loop.hpp"
#include "codec/rar29/symbol_step.hpp"

namespace gunrar::rar29 {

class PpmdBlocks;

// Some of one member's packed bytes, with lz::kInputPadding to spare after them.
struct Input {
  const uint8_t* data;
  uint32_t bit_offset;
  uint32_t end_bit;
  bool is_final;  // the member has no more
};

// What a step of PPMd yields: literals or a match.
struct PpmdOutput {
  Bytes literals;
  uint32_t distance = 0, length = 0;
};

enum class Parsed : uint8_t {
  kSymbols,      // literals and matches of an LZ block
  kRecord,       // a filter record, which record() has
  kHeader,       // that of an LZ block
  kBlockEnd,     // of either kind
  kPpmdSymbols,  // or the header before them
  kMemberEnd,    // by its end marker, unless fault() says otherwise
  // After these two, the position and the state are as they were.
  kNeedsInput,
  kNeedsPpmd,  // a PPMd block comes next, and the parser has no model
};

// Appends the record that starts at `bit_offset`, as its flags and then its body.
void copy_record(const uint8_t* data, uint32_t bit_offset, std::vector<uint8_t>& to);

class Parser {
 public:
  // A step takes about this many bits at most, and yields no more literals and matches than that.
  static constexpr uint32_t kStepBits = 2048;

  // Without `ppmd`, it stops before PPMd blocks.
  void start(const State& state, PpmdBlocks* ppmd = nullptr) {
    state_ = state;
    ppmd_ = ppmd;
    has_tables_ = false;
  }
  [[nodiscard]] const State& state() const { return state_; }

  template <class Sink>
  GUNRAR_HD Parsed step(Input& input, lz::RecentMatches<uint64_t>& recent, Sink& sink) {
    if (state_.next == Next::kSymbols && decode_symbols(input, recent, sink)) {
      return Parsed::kSymbols;
    }
    ppmd_output_ = {};
    const Parsed parsed = read_other(input);
    for (const uint8_t byte : ppmd_output_.literals) {
      sink.literal(byte);
    }
    if (ppmd_output_.length != 0) {
      sink.match(ppmd_output_.distance, ppmd_output_.length);
    }
    return parsed;
  }

  // As copy_record() gives it.
  [[nodiscard]] Bytes record() const { return record_; }
  // Why the member ended without its marker. That harms the member only if some of it is missing,
  // but the solid members that follow cannot be decoded.
  [[nodiscard]] const Status& fault() const { return fault_; }
  // Whether that was for want of packed bytes.
  [[nodiscard]] bool has_run_out() const { return has_run_out_; }

 private:
  // Takes literals and matches, and says whether there were any. The state is copied into locals
  // because a store of a literal could alias anything that lives in memory.
  template <class Sink>
  GUNRAR_HD bool decode_symbols(Input& input, lz::RecentMatches<uint64_t>& recent, Sink& sink) {
    need_tables();
    const uint32_t first_bit = input.bit_offset;
    const uint32_t end_bit = input.end_bit;
    LowBits low_bits = state_.low_bits;
    uint32_t done_bit = first_bit;
    // The fast loop stops at any uncommon symbol, and shortly before `stop_bit`. The symbol step
    // then takes one, for which a bit is kept back. Ending the step once it is half over spares its
    // last bits from going through the symbol step one symbol at a time.
    do {
      if (low_bits.repeats == 0) {
        const uint32_t stop_bit = std::min(first_bit + kStepBits - 1, end_bit);
        done_bit = fast_loop_.run(input.data, done_bit, stop_bit, recent, low_bits.value, sink);
      }
      lz::BitReader bits(input.data, done_bit);
      if (decode_symbol(tables_, bits, end_bit, recent, low_bits, sink) != Symbol::kOutput) {
        break;
      }
      done_bit = bits.bit_offset();
    } while (done_bit < first_bit + kStepBits / 2);
    state_.low_bits = low_bits;
    input.bit_offset = done_bit;
    return done_bit != first_bit;
  }

  void need_tables();
  Parsed read_other(Input& input);
  Parsed read_header(Input& input);
  Parsed read_command(Input& input);
  Parsed read_ppmd(Input& input);
  Parsed run_out(const Input& input);
  Parsed give_up(Status cause);

  State state_;
  PpmdBlocks* ppmd_ = nullptr;
  bool has_tables_ = false;
  bool has_run_out_ = false;
  Status fault_;
  PpmdOutput ppmd_output_;
  std::vector<uint8_t> record_;
  Tables tables_{};
  FastLoop fast_loop_;
};

// For those who only want to know where things are.
struct NoSink {
  GUNRAR_HD void literal(uint32_t /*byte*/) {}
  GUNRAR_HD void match(uint64_t /*distance*/, uint32_t /*length*/) {}
};

}  // namespace gunrar::rar29
