// A RAR5 stream spelled out symbol by symbol, for building what RAR itself rarely writes.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace gunrar::test {

struct Symbol {
  enum Kind : uint8_t { kLiteral, kMatch, kRecent, kRepeat, kFilter };

  Kind kind;
  uint8_t small = 0;     // the literal, the recent slot or the filter type
  uint8_t channels = 0;  // of a delta filter
  uint32_t length = 0;
  uint64_t distance = 0;  // for a filter, the gap before it

  static Symbol literal(uint8_t byte) { return {kLiteral, byte}; }
  static Symbol match(uint32_t length, uint64_t distance) {
    return {kMatch, 0, 0, length, distance};
  }
  static Symbol recent(uint8_t slot, uint32_t length) { return {kRecent, slot, 0, length}; }
  static Symbol repeat() { return {kRepeat}; }
  static Symbol filter(uint8_t type, uint32_t gap, uint32_t length, uint8_t channels = 1) {
    return {kFilter, type, channels, length, gap};
  }
};

// A new match is never shorter than this.
uint32_t shortest_match(uint64_t distance);

enum class CodeShape : uint8_t {
  kFlat,    // all of a length, so that a decoder out of step stays out of step
  kRagged,  // any lengths up to 15
};

struct BlockScript {
  std::vector<Symbol> symbols;
  std::optional<CodeShape> tables = CodeShape::kRagged;  // absent to reuse the last ones
};

using MemberScript = std::vector<BlockScript>;

// One solid run.
struct StreamScript {
  std::vector<MemberScript> members;
  uint32_t dictionary_log2 = 22;
  bool rar70 = false;
};

struct PackedMember {
  ByteVector packed;
  uint64_t size = 0;
  uint32_t crc32 = 0;
  bool size_unknown = false;
};

struct PackedStream {
  std::vector<PackedMember> members;
  uint32_t dictionary_log2 = 22;
  bool rar70 = false;
};

// What the script means, worked out from its symbols without any decoder.
std::vector<ByteVector> play(const StreamScript& script);
// The bits alone: sizes and checksums are left zero.
PackedStream encode(const StreamScript& script, uint32_t seed = 0);

// An archive of the streams, whose members are named m0, m1 and so on.
std::string archive_of(const std::vector<PackedStream>& streams);

struct Sample {
  std::vector<PackedStream> streams;
  std::vector<ByteVector> contents;  // of every member

  void add(const StreamScript& script, uint32_t seed = 0);
  [[nodiscard]] std::string archive() const { return archive_of(streams); }
};

struct RandomOptions {
  size_t symbols = 3000;  // about how many
  bool rar70 = false;
  bool empty_members = true;
};

// A valid stream in which every feature of the format is common.
StreamScript random_script(std::mt19937& random, const RandomOptions& options = {});
// Damages the packed bytes or the sizes in one of several ways.
void mutate(PackedStream& stream, std::mt19937& random);

}  // namespace gunrar::test
