// Small text files that users hand to the command: lists of masks, and passwords.
#pragma once

#include <string>
#include <vector>

namespace gunrar::cli {

// The lines of a file, with any line ending. It is UTF-8 unless a byte order mark or `assume_utf16`
// says otherwise. An empty path is standard input. Throws gunrar::Error, or UsageError if the file
// is no text.
std::vector<std::string> read_lines(const std::string& path, bool assume_utf16 = false);

// One mask a line, without blank lines, // comments, or the blanks and quotes around a mask.
std::vector<std::string> read_list_file(const std::string& path, bool assume_utf16);

}  // namespace gunrar::cli
