// Extraction into a directory, and nowhere outside it.
#pragma once

#include <memory>
#include <string>

#include "output/destination.hpp"

namespace gunrar {

// How a file is kept until it is verified. Filesystems without O_TMPFILE get hidden names anyway.
enum class UnverifiedFiles : uint8_t { kNameless, kHiddenNames };

// `flags` are GUNRAR_JOB_*. Touches the disk only once there is something to put there.
// Under GUNRAR_OVERWRITE_SKIP, commit too can return GUNRAR_SKIPPED.
std::unique_ptr<Destination> make_directory_destination(
    std::string root, gunrar_overwrite overwrite, uint32_t flags,
    UnverifiedFiles unverified = UnverifiedFiles::kNameless);

}  // namespace gunrar
