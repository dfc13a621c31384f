// Extraction into a directory, and nowhere outside it.
#pragma once

#include <memory>
#include <string>

#include "output/destination.hpp"

namespace gunrar {

// `flags` are GUNRAR_JOB_*. Touches the disk only once there is something to put there.
std::unique_ptr<Destination> make_directory_destination(std::string root,
                                                        gunrar_overwrite overwrite, uint32_t flags);

}  // namespace gunrar
