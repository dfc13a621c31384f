// The codecs, and all that code outside a codec's own folders may know of them.
//
// No switch over Codec has a `default`. So a new enumerator makes the compiler point at each place
// that has to take it in: traits_of() here, and each backend's front_ends.cpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.hpp"
#include "codec/deflate/format.hpp"
#include "codec/lz/limits.hpp"
#include "codec/rar5/format.hpp"

namespace gunrar {

// kUnknown stays the last.
enum class Codec : uint8_t {
  kStored,
  kRar15,
  kRar20,
  kRar29,
  kRar50,
  kRar70,
  kDeflate,
  kDeflate64,
  kGzip,  // a whole gzip file: Deflate streams in frames, each with a header and a trailer
  kUnknown
};
inline constexpr size_t kCodecCount = static_cast<size_t>(Codec::kUnknown) + 1;

// A codec may cut a member into frames, which copy nothing from each other and are checked one by
// one. This is what a frame's trailer says of its output.
struct FrameCheck {
  uint32_t crc32;
  uint32_t size;  // modulo 2^32
};

struct CodecTraits {
  const char* name;    // for messages, as in "<name> has no GPU path"
  const char* method;  // for gunrar_entry
  // Codecs of one family have one front end, and their members can share a solid stream.
  Codec family;
  // Whether one stream can use all cores, or the GPU.
  bool has_parallel_path = false;
  // Whether the CPU can copy one stream's matches on all cores too, as a short window allows.
  bool has_parallel_replay = false;
  // Whether blocks have no length in front, so that their starts have to be searched for.
  bool has_unmarked_blocks = false;
  // Whether output that is out of bounds fails a member: a match from before the stream, bytes past
  // the member's size, or a filter that starts after its end. Otherwise the checksum decides.
  bool has_strict_bounds = false;
  // How far back a match may reach is the dictionary size in the header, clamped to these two.
  uint64_t min_dictionary = 0, max_dictionary = 0;
  // The most output that one filter covers; 0 if the codec has no filters.
  uint64_t max_filter_bytes = 0;
  // The most packed bytes that a backend has to see at once in order to make progress.
  uint64_t max_block_bytes = 0;
  // The most output that one packed byte yields; UINT64_MAX if there is no useful bound.
  uint64_t max_expansion = UINT64_MAX;
};

constexpr CodecTraits make_traits(Codec codec) {
  switch (codec) {
    case Codec::kStored:
      return {.name = "stored data", .method = "stored", .family = codec, .max_expansion = 1};
    case Codec::kRar15:
      return {.name = "RAR 1.5 compression",
              .method = "rar",
              .family = codec,
              .min_dictionary = 64 * kKiB,
              .max_dictionary = 64 * kKiB};
    case Codec::kRar20:
      return {.name = "RAR 2.0 compression",
              .method = "rar",
              .family = codec,
              .min_dictionary = kMiB,
              .max_dictionary = kMiB};
    case Codec::kRar29:
      // PPMd can pack thousands of matches into a byte, so max_expansion has no bound.
      return {.name = "RAR 2.9 compression",
              .method = "rar",
              .family = codec,
              .has_parallel_path = true,
              .has_unmarked_blocks = true,
              .min_dictionary = 4 * kMiB,
              .max_dictionary = 4 * kMiB,
              .max_filter_bytes = 256 * kKiB};
    case Codec::kRar50:
    case Codec::kRar70:
      return {
          .name = "RAR5 compression",
          .method = "rar",
          .family = Codec::kRar50,
          .has_parallel_path = true,
          .has_strict_bounds = true,
          .min_dictionary = rar5::kMinDictionary,
          .max_dictionary = lz::kMaxDictionary,
          .max_filter_bytes = lz::kMaxFilterLength,
          .max_block_bytes = rar5::kMaxBlockBytes,
          .max_expansion = uint64_t{8} * lz::kMaxMatchLength};  // the longest match for each bit
    case Codec::kDeflate:
    case Codec::kGzip:
      return {.name = "Deflate compression",
              .method = "deflate",
              .family = Codec::kDeflate,
              .has_parallel_path = true,
              .has_parallel_replay = true,
              .has_unmarked_blocks = true,
              .has_strict_bounds = true,
              .min_dictionary = deflate::kWindowBytes,
              .max_dictionary = deflate::kWindowBytes,
              .max_block_bytes = deflate::kMaxGzipHeaderBytes,
              .max_expansion = deflate::kMaxExpansion};
    case Codec::kDeflate64:
      return {.name = "Deflate64 compression",
              .method = "deflate64",
              .family = codec,
              .has_unmarked_blocks = true,
              .has_strict_bounds = true,
              .min_dictionary = deflate::kWindowBytes64,
              .max_dictionary = deflate::kWindowBytes64,
              .max_expansion = deflate::kMaxExpansion64};
    case Codec::kUnknown:
      break;
  }
  return {.name = "an unknown compression method", .method = "unknown", .family = Codec::kUnknown};
}

// Planning asks for each member, and should not have to make all the traits to read one.
inline constexpr auto kCodecTraits = [] {
  std::array<CodecTraits, kCodecCount> all{};
  for (size_t index = 0; index < kCodecCount; ++index) {
    all[index] = make_traits(static_cast<Codec>(index));
  }
  return all;
}();

constexpr const CodecTraits& traits_of(Codec codec) {
  return kCodecTraits[static_cast<size_t>(codec)];
}

// The largest value that any codec has for a trait, for sizing what all codecs share.
constexpr uint64_t largest_of_any_codec(uint64_t CodecTraits::*trait) {
  uint64_t largest = 0;
  for (const CodecTraits& traits : kCodecTraits) {
    largest = std::max(largest, traits.*trait);
  }
  return largest;
}

constexpr bool has_parallel_path(Codec codec) {
  return traits_of(codec).has_parallel_path;
}

constexpr bool has_strict_bounds(Codec codec) {
  return traits_of(codec).has_strict_bounds;
}

constexpr bool can_share_stream(Codec one, Codec other) {
  return traits_of(one).family == traits_of(other).family;
}

// How far back the matches of a member may reach, if its header declares `declared_bytes`.
constexpr uint64_t dictionary_of(Codec codec, uint64_t declared_bytes) {
  const CodecTraits& traits = traits_of(codec);
  return std::clamp(declared_bytes, traits.min_dictionary, traits.max_dictionary);
}

}  // namespace gunrar
