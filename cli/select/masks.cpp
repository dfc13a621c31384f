#include "select/masks.hpp"

#include "parse/list_file.hpp"
#include "terminal/text.hpp"

namespace gunrar::cli {
namespace {

// Going back only to the latest star is enough, and keeps the cost to the product of the lengths.
bool matches_stars(std::string_view mask, std::string_view name) {
  std::optional<std::string_view> mask_after_star;
  std::string_view name_at_star;
  while (!name.empty()) {
    if (mask.starts_with('*')) {
      mask.remove_prefix(1);
      mask_after_star = mask;
      name_at_star = name;
    } else if (mask.starts_with('?') || mask.starts_with(name[0])) {
      name.remove_prefix(mask[0] == '?' ? first_character(name).bytes : 1);
      mask.remove_prefix(1);
    } else if (mask_after_star) {
      name_at_star.remove_prefix(first_character(name_at_star).bytes);
      mask = *mask_after_star;
      name = name_at_star;
    } else {
      return false;
    }
  }
  return mask.find_first_not_of('*') == std::string_view::npos;
}

// The leaves must match. A wildcard in the mask's folder spans slashes; one in its leaf reaches
// into subfolders.
bool matches_path(std::string_view mask, std::string_view name) {
  const std::string_view mask_folder = folder_of(mask);
  if (has_wildcard(mask_folder)) {
    return matches_wildcard(mask, name);
  }
  const bool in_folder =
      has_wildcard(mask) ? name.starts_with(mask_folder) : folder_of(name) == mask_folder;
  return in_folder && matches_wildcard(leaf_of(mask), leaf_of(name));
}

template <class Set>
void add_all(Set& set, const MaskSources& sources, bool utf16) {
  for (const std::string& mask : sources.masks) {
    set.add(mask);
  }
  for (const std::string& path : sources.list_files) {
    for (const std::string& mask : read_list_file(path, utf16)) {
      set.add(mask);
    }
  }
}

}  // namespace

bool has_wildcard(std::string_view text) {
  return text.find_first_of("*?") != std::string_view::npos;
}

bool matches_wildcard(std::string_view mask, std::string_view name) {
  if (matches_stars(mask, name)) {
    return true;
  }
  if (mask.ends_with(".*")) {
    return matches_stars(mask.substr(0, mask.size() - 2), name);
  }
  if (mask.ends_with("*.") && leaf_of(name).find('.') != std::string_view::npos) {
    return false;
  }
  return mask.ends_with('.') && matches_stars(mask.substr(0, mask.size() - 1), name);
}

std::string full_name(const gunrar_entry& entry) {
  std::string name = entry.name;
  if (entry.file_version != 0) {
    const std::string suffix = ';' + std::to_string(entry.file_version);
    name += name.ends_with(suffix) ? "" : suffix;
  }
  return name;
}

void MaskSet::add(std::string mask) {
  has_escapes_ |= mask.find("\\x") != std::string::npos;
  const auto [stored, is_new] = plain_.insert(std::move(mask));
  if (is_new && (has_wildcard(*stored) || stored->ends_with('.'))) {
    wild_.push_back(*stored);
  }
}

// A listing spells some bytes as \xNN, and what it shows has to work as a mask too.
std::optional<std::string_view> MaskSet::find(std::string_view name, bool leaf_wildcards) const {
  const std::optional<std::string_view> found = find_as_spelled(name, leaf_wildcards);
  return found || !has_escapes_ ? found : find_as_spelled(printable(name), leaf_wildcards);
}

std::optional<std::string_view> MaskSet::find_as_spelled(std::string_view name,
                                                         bool leaf_wildcards) const {
  for (size_t end = 0; end != std::string_view::npos && !plain_.empty();) {
    end = name.find('/', end + 1);
    if (const auto found = plain_.find(name.substr(0, end)); found != plain_.end()) {
      return *found;
    }
  }
  for (const std::string& mask : wild_) {
    const std::string_view leaf = leaf_of(mask);
    if ((leaf_wildcards || !has_wildcard(leaf) || leaf == "*" || leaf == "*.*") &&
        matches_path(mask, name)) {
      return mask;
    }
  }
  return std::nullopt;
}

void FilterMasks::add(std::string_view mask) {
  while (mask.starts_with("./")) {
    mask.remove_prefix(2);
  }
  // A leading "*/" also stands for no folder at all.
  const std::string_view at_top = mask.starts_with("*/") ? mask.substr(2) : mask;
  for (const std::string_view form : {mask, at_top}) {
    if (mask.ends_with('/')) {
      directories_.add(std::string(form.substr(0, form.size() - 1)));
      contents_.add(std::string(form) + '*');
    } else {
      ordinary_.add(std::string(form));
    }
  }
}

bool FilterMasks::matches(std::string_view name, bool is_directory) const {
  return ordinary_.find(name, !is_directory) ||
         (is_directory ? directories_ : contents_).find(name);
}

MemberFilter::MemberFilter(const Options& options) : options_(options) {
  add_all(wanted_, options.wanted, options.utf16_list_files);
  add_all(required_, options.required, options.utf16_list_files);
  add_all(excluded_, options.excluded, options.utf16_list_files);
}

std::string MemberFilter::name_of(const gunrar_entry& entry) const {
  return options_.letter_case == LetterCase::kKeep
             ? full_name(entry)
             : with_case(full_name(entry), options_.letter_case == LetterCase::kUpper);
}

std::optional<std::string_view> MemberFilter::match(const gunrar_entry& entry,
                                                    std::string_view name) const {
  const bool is_directory = entry.type == GUNRAR_ENTRY_DIRECTORY;
  const bool wrong_size = (options_.smaller_than && entry.size >= *options_.smaller_than) ||
                          (options_.larger_than && entry.size <= *options_.larger_than);
  if ((wrong_size && !is_directory) || !options_.times.passes(entry) ||
      (options_.excluded.given() && excluded_.matches(name, is_directory)) ||
      (options_.required.given() && !required_.matches(name, is_directory))) {
    return std::nullopt;
  }
  return options_.wanted.given() ? wanted_.find(name) : std::string_view();
}

}  // namespace gunrar::cli
