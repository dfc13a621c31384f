// libarchive as an oracle and as a rival.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "support/files.hpp"

namespace gunrar::test {

// Gives the bytes of each member to `receive`, and says whether libarchive met no error.
bool read_with_libarchive(Bytes archive,
                          const std::function<void(size_t member, Bytes bytes)>& receive);
// Nothing if it met one.
std::optional<std::vector<ByteVector>> contents_by_libarchive(Bytes archive);

}  // namespace gunrar::test
