// The switch -ag, which puts the date and time into the archive's name.
#pragma once

#include <ctime>
#include <string>
#include <string_view>

namespace gunrar::cli {

// docs/command.md has the letters of `format`. With N, it is the last such archive that exists.
std::string dated_name(std::string_view name, std::string_view format, time_t now);

}  // namespace gunrar::cli
