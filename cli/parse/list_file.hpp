// Small text files that users hand to the command: lists of masks, and passwords.
#pragma once

#include <string>
#include <vector>

namespace gunrar::cli {

// The lines of a file as UTF-8, whichever editor saved it: a byte order mark is dropped, UTF-16 is
// recognised, and any line ending will do. An empty path is standard input. Throws gunrar::Error.
std::vector<std::string> read_lines(const std::string& path, bool assume_utf16 = false);

// One mask a line, without blank lines, // comments, or the blanks and quotes around a mask.
std::vector<std::string> read_list_file(const std::string& path, bool assume_utf16);

}  // namespace gunrar::cli
