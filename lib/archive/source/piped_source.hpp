// Input that cannot seek: drained into a spool, or passed through as it arrives.
#pragma once

#include "archive/source/source.hpp"

namespace gunrar::archive {

// A `max_spool_bytes` of zero is the default. These stop early if no archive starts within the room
// for a self-extractor's program, and reading the headers then says what the input is instead.
Result<std::unique_ptr<Source>> drain_callback(const gunrar_source& description,
                                               uint64_t max_spool_bytes,
                                               const Interruption& interruption);
Result<std::unique_ptr<Source>> drain_pipe(const Descriptor& pipe, const std::string& path,
                                           uint64_t max_spool_bytes,
                                           const Interruption& interruption);

// The first `spool_bytes` can be read again at any time.
std::unique_ptr<Source> make_sequential_source(const gunrar_source& description,
                                               uint64_t spool_bytes);

}  // namespace gunrar::archive
