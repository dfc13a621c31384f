// Decodes a member that is small enough to hold whole, such as a comment, with no backend.
#pragma once

#include <functional>
#include <vector>

#include "base/status.hpp"
#include "scheduling/interruption.hpp"

namespace gunrar::rar29 {

// `packed` is under 256 MiB. The result has exactly `size` bytes. `allow_model` is asked before a
// PPMd model of so many bytes is started.
Result<std::vector<uint8_t>> decode_small_member(
    std::vector<uint8_t> packed, size_t size, const Interruption& interruption = {},
    std::function<Status(uint64_t)> allow_model = [](uint64_t /*bytes*/) { return Status(); });

}  // namespace gunrar::rar29
