// RAR 2.9 streams for tests: random ones, their archives, and the plain decoder that says what any
// of them means.
#pragma once

#include <gunrar/gunrar.h>

#include <string_view>

#include "streams/script.hpp"

namespace gunrar::test::rar29 {

struct Decoded {
  ByteVector bytes;
  gunrar_status status = GUNRAR_OK;  // the checksum included
};

// It reads a bit at a time and keeps the whole stream in memory. Of the library it uses only the
// PPMd model, and the filters with their records. Without PPMd it refuses as a forced GPU does.
std::vector<Decoded> decode_plainly(const PackedStream& stream, bool has_ppmd = true);
// Sets every member's checksum, and unless `keeps_sizes` its size, to what it decodes to.
std::vector<ByteVector> seal(PackedStream& stream, bool keeps_sizes = false);

// The members are named m0, m1 and so on.
std::string archive_of(const std::vector<PackedStream>& streams);
// Each volume holds `data_bytes` of packed data, so members are split.
std::vector<std::string> volumes_of(const PackedStream& stream, size_t data_bytes);

// A .members file, as testdata/legacy has them, is one stream or several.
std::vector<PackedStream> parse_streams(Bytes file);

enum class Codes : uint8_t {
  kTypical,     // such as RAR writes, so that the blocks can be found
  kIncomplete,  // some codes are left over
  kMixed,       // those two, and some with more lengths than codes
};

struct RandomOptions {
  size_t members = 3;
  // Each of these two is drawn from 1 to twice the figure.
  size_t member_symbols = 600, block_symbols = 300;
  Codes codes = Codes::kTypical;
  // One in so many far matches repeats the low bits, and one in so many symbols is a filter.
  uint32_t repeat_rarity = 40, filter_rarity = 200;  // 0 for no filters
  size_t longest_record = 0;                         // its bytes of data that no program reads
};

// A valid stream whose sizes and checksums are left zero.
PackedStream random_stream(std::mt19937& random, const RandomOptions& options = {});
// One block of literals, whose packed bytes are nearly those of `payload`.
PackedStream carrier_of(Bytes payload);

}  // namespace gunrar::test::rar29
