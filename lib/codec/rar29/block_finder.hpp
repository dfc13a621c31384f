// Guesses where LZ blocks start, without decoding them. docs/rar29.md explains the method.
//
// Nothing here decides a byte of output. A guess holds only once the block before it, decoded from
// a true start, has ended there.
#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "codec/rar29/block_header.hpp"

namespace gunrar::rar29 {

// Appends the typical headers that start from `begin` to before `end` and lie wholly in `input`,
// which has lz::kInputPadding to spare. Where there are far more than real data has, it stops
// early, so that its time and their number stay in proportion to the bytes.
void find_headers(Bytes input, size_t begin, size_t end, std::vector<BlockHeader>& found);

// Applies a header that was found, and says whether that gives codes such as RAR writes.
bool apply_if_likely(const BlockHeader& header, const Lengths& before, Lengths& after);

}  // namespace gunrar::rar29
