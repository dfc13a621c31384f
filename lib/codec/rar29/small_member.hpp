// Decodes a member that is small enough to hold whole, such as a comment, with no backend.
#pragma once

#include <vector>

#include "base/status.hpp"
#include "scheduling/interruption.hpp"

namespace gunrar::rar29 {

// `packed` is under 256 MiB. The result has exactly `size` bytes.
Result<std::vector<uint8_t>> decode_small_member(std::vector<uint8_t> packed, size_t size,
                                                 const Interruption& interruption = {});

}  // namespace gunrar::rar29
