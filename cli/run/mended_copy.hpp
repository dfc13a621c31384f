// What the command r writes.
#pragma once

#include <string>

#include "gunrar/gunrar.hpp"

namespace gunrar::cli {

// Copies a volume as the library has mended it. The file gets its name only once it is whole, and
// a stop leaves nothing. Throws gunrar::Error.
void write_volume(const Archive& archive, uint32_t volume, const std::string& path, bool replace);

}  // namespace gunrar::cli
