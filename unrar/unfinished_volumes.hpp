// Recognises a set that is still being downloaded, and whose listing is whole all the same.
#pragma once

#include <string>

#include "gunrar/gunrar.hpp"

namespace gunrar::unrar {

// Whether the only corrupt headers of a damaged set are zeros at the ends of volumes, behind a
// member that goes on in the next volume. No member can follow such a one, and UnRAR never reads
// there.
bool has_only_unfinished_volumes(const Archive& archive, const std::string& password);

}  // namespace gunrar::unrar
