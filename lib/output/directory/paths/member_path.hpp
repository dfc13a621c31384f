// What can be decided about a member's path or a link's target from its text alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.hpp"

namespace gunrar::output {

// Deeper trees could be made through descriptors, but few programs could read or remove them.
inline constexpr size_t kMaxPathBytes = 4095;

// A clean path is relative, and none of its components is empty, "." or "..". The empty path is the
// root. Leading slashes are dropped; ".." and NUL are refused. A drive letter or a backslash means
// nothing to the system, so they stay as ordinary characters.
Result<std::string> clean_path(std::string_view name);

std::string_view parent_of(std::string_view path);
// Points into `path`.
const char* leaf_of(const std::string& path);

// "d/a.txt" and 2 give "d/a(2).txt".
std::string numbered_path(const std::string& path, uint64_t number);

// The target with which a symlink at `link_path` leads to the clean path `path`.
std::string link_target_for(std::string_view link_path, std::string_view path);

// Turns a target written on Windows into the form used here. A drive becomes an absolute path.
std::string from_windows_target(std::string target);

// The clean path that a symlink at `link_path` leads to, or a refusal if it could lead outside.
// ".." may only open the target: there it climbs real directories, whereas after a name it would
// climb from wherever that name leads once later links exist. So no chain of accepted links
// escapes, in whatever order they are made.
Result<std::string> resolve_link_target(std::string_view link_path, std::string_view target);

}  // namespace gunrar::output
