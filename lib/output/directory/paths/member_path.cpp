#include "output/directory/paths/member_path.hpp"

#include <algorithm>

namespace gunrar::output {
namespace {

// Removes the first component that names something from `rest`. Empty once there is none.
std::string_view take_component(std::string_view& rest) {
  while (!rest.empty()) {
    const std::string_view component = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), component.size() + 1));
    if (!component.empty() && component != ".") {
      return component;
    }
  }
  return {};
}

void append_component(std::string& path, std::string_view component) {
  if (!path.empty()) {
    path += '/';
  }
  path += component;
}

size_t leaf_offset(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? 0 : slash + 1;
}

bool has_nul(std::string_view text) {
  return text.find('\0') != std::string_view::npos;
}

Status unsafe(const char* reason) {
  return {GUNRAR_UNSAFE_PATH, reason};
}

}  // namespace

Result<std::string> clean_path(std::string_view name) {
  if (has_nul(name)) {
    return unsafe("the name contains a NUL byte");
  }
  std::string path;
  path.reserve(name.size());
  for (auto part = take_component(name); !part.empty(); part = take_component(name)) {
    if (part == "..") {
      return unsafe("the name contains \"..\", which could lead outside the destination");
    }
    append_component(path, part);
  }
  return path;
}

std::string_view parent_of(std::string_view path) {
  const size_t leaf = leaf_offset(path);
  return path.substr(0, leaf == 0 ? 0 : leaf - 1);
}

const char* leaf_of(const std::string& path) {
  return path.c_str() + leaf_offset(path);
}

std::string numbered_path(const std::string& path, uint64_t number) {
  const size_t dot = path.rfind('.');
  const size_t stem_end = dot != std::string::npos && dot >= leaf_offset(path) ? dot : path.size();
  return path.substr(0, stem_end) + '(' + std::to_string(number) + ')' + path.substr(stem_end);
}

std::string link_target_for(std::string_view link_path, std::string_view path) {
  std::string target;
  std::string_view folder = parent_of(link_path);
  for (; !folder.empty() && !path.starts_with(std::string(folder) + '/');
       folder = parent_of(folder)) {
    target += "../";
  }
  return target.append(path.substr(folder.empty() ? 0 : folder.size() + 1));
}

std::string from_windows_target(std::string target) {
  std::replace(target.begin(), target.end(), '\\', '/');
  return target.size() >= 2 && target[1] == ':' ? '/' + target : target;
}

Result<std::string> resolve_link_target(std::string_view link_path, std::string_view target) {
  if (target.empty() || has_nul(target)) {
    return unsafe("the link's target is empty or contains a NUL byte");
  }
  if (target.front() == '/') {
    return unsafe("the link's target is an absolute path");
  }
  std::string path(parent_of(link_path));
  bool descended = false;
  for (auto part = take_component(target); !part.empty(); part = take_component(target)) {
    if (part != "..") {
      append_component(path, part);
      descended = true;
    } else if (descended || path.empty()) {
      return unsafe("the link could lead outside the destination");
    } else {
      path.resize(parent_of(path).size());
    }
  }
  return path;
}

}  // namespace gunrar::output
