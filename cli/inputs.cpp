#include "inputs.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "list_file.hpp"
#include "masks.hpp"
#include "stop.hpp"
#include "text.hpp"

namespace gunrar::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

enum class Signature : uint8_t { kNone, kBeforeRar5, kRar5 };

Signature signature_of(const std::string& path) {
  std::string start(7, '\0');
  if (FILE* file = is_file(path) ? std::fopen(path.c_str(), "rbe") : nullptr) {
    start.resize(std::fread(start.data(), 1, start.size(), file));
    std::fclose(file);
  }
  if (start == "Rar!\x1a\x07\x01") {
    return Signature::kRar5;
  }
  return start.starts_with("Rar!\x1a\x07") || start.starts_with("RE~^") ? Signature::kBeforeRar5
                                                                        : Signature::kNone;
}

// `user` is the time at which to give up, if there is one. The library cannot end a call that
// blocks.
int64_t read_stdin(void* user, void* buffer, size_t size) {
  constexpr int kPollMs = 20;
  const auto& deadline = *static_cast<const std::optional<Clock::time_point>*>(user);
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; deadline && poll(&input, 1, kPollMs) <= 0;) {
    if (Clock::now() > *deadline) {
      return -1;
    }
  }
  ssize_t count = 0;
  while ((count = read(STDIN_FILENO, buffer, size)) < 0 && errno == EINTR) {
  }
  return count;
}

// `folder` is empty or ends in a slash.
void add_matches(const std::string& folder, std::string_view mask, bool recurse,
                 std::vector<std::string>& matches) {
  std::error_code error;
  for (fs::directory_iterator next(folder.empty() ? "." : folder, error), end;
       !error && next != end; next.increment(error)) {
    std::error_code ignored;
    const std::string leaf = next->path().filename();
    if (!next->is_directory(ignored)) {
      if (matches_wildcard(mask, leaf)) {
        matches.push_back(folder + leaf);
      }
    } else if (recurse && !next->is_symlink(ignored)) {
      add_matches(folder + leaf + '/', mask, recurse, matches);
    }
  }
}

std::vector<std::string> expand(std::string name, bool recurse) {
  std::error_code ignored;
  const bool exists = fs::exists(name, ignored) && !fs::is_directory(name, ignored);
  if (!exists && leaf_of(name).find('.') == std::string_view::npos) {
    name += name.ends_with('/') ? "*.rar" : ".rar";
  }
  std::vector<std::string> matches;
  const bool is_mask = !exists && has_wildcard(leaf_of(name));
  if (is_mask || recurse) {
    add_matches(std::string(folder_of(name)), leaf_of(name), recurse, matches);
    std::sort(matches.begin(), matches.end());
  }
  if (matches.empty() && !is_mask) {
    matches.push_back(name);
  }
  return matches;
}

bool is_whole(const ArchiveInfo& info) {
  return info.damage == nullptr && info.first_volume_number == 0;
}

// The one input that `names` make up, if they are the volumes of a set.
std::optional<Input> as_volume_set(const std::vector<std::string>& names, bool must_be_whole,
                                   Opener& opener) {
  const auto is_rar = [](const std::string& name) {
    return signature_of(name) != Signature::kNone;
  };
  if (names.size() < 2 || !std::all_of(names.begin(), names.end(), is_rar)) {
    return std::nullopt;
  }
  try {
    const Archive by_name = opener.open({names.front()});
    if ((by_name.info().flags & GUNRAR_ARCHIVE_VOLUME) == 0) {
      return std::nullopt;
    }
    VisitedVolumes found;
    found.add(by_name);
    if (std::all_of(names.begin(), names.end(), [&](auto& name) { return found.contains(name); })) {
      return Input{names.front()};
    }
    if (is_whole(by_name.info())) {
      return std::nullopt;
    }
    const Archive as_listed = opener.open(names);
    const ArchiveInfo info = as_listed.info();
    if (!must_be_whole || (is_whole(info) && info.volume_count == names.size())) {
      return names;
    }
  } catch (const Error&) {
    // They are no set, and whatever is wrong with the first is reported when its turn comes.
    return std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::string> identity_of(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? std::nullopt : std::optional(real.string());
}

}  // namespace

bool is_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Opener::Opener(const Options& options, Console& console)
    : options_(options), console_(console), password_(options.password) {
  if (!options.password_file.empty()) {
    const auto lines = read_lines(options.password_file == "-" ? "" : options.password_file);
    password_ = lines.empty() ? "" : lines.front();
  } else if (options.ask_password_first && !ask_password("Enter password (will not be echoed): ")) {
    request_stop(Stop::kUserBreak);
  }
}

bool Opener::would_ask() {
  const std::lock_guard lock(mutex_);
  return !password_ && !options_.never_ask_password;
}

bool Opener::ask_password_for(std::string_view name) {
  return ask_password("Enter password (will not be echoed) for " + printable(name) + ": ");
}

bool Opener::ask_password(const std::string& prompt) {
  const std::lock_guard lock(mutex_);
  const HiddenTyping hidden;
  password_ = console_.ask(prompt);
  return password_.has_value();
}

int Opener::supply_password(void* user, const char* member, char* buffer, size_t size) {
  auto& self = *static_cast<Opener*>(user);
  const std::lock_guard lock(self.mutex_);
  if (self.would_ask() && !self.ask_password_for(member != nullptr ? member : self.being_opened_)) {
    request_stop(Stop::kUserBreak);
  }
  if (!self.password_) {
    return 1;
  }
  std::snprintf(buffer, size, "%s", self.password_->c_str());
  return 0;
}

int Opener::announce_volume(void* user, uint32_t /*number*/, gunrar_source* source) {
  return source->path != nullptr && static_cast<Opener*>(user)->before_volume(source->path) ? 0 : 1;
}

Archive Opener::open(const Input& input, uint32_t flags, uint64_t timeout_ms) {
  OpenOptions settings;
  settings.flags = flags;
  settings.timeout_ms = timeout_ms != 0 ? timeout_ms : options_.job.timeout_ms;
  settings.user = this;
  settings.on_password = supply_password;
  settings.on_volume = (flags & GUNRAR_OPEN_VOLUMES_ON_DEMAND) != 0 ? announce_volume : nullptr;
  settings.max_members = options_.job.max_members;
  settings.max_key_rounds = options_.job.max_key_rounds;
  {
    const std::lock_guard lock(mutex_);
    being_opened_ = input.front();
  }
  // It is later than the library's, which then reports the failed read as a timeout.
  constexpr std::chrono::milliseconds kGrace{50};
  std::optional<Clock::time_point> deadline;
  if (settings.timeout_ms != 0) {
    deadline = Clock::now() + std::chrono::milliseconds(settings.timeout_ms) + kGrace;
  }
  std::vector<gunrar_source> sources;
  for (const std::string& path : input) {
    gunrar_source& source = sources.emplace_back(Sized<gunrar_source>());
    if (options_.from_stdin) {
      source.read = read_stdin;
      source.user = &deadline;
    } else {
      source.path = path.c_str();
    }
  }
  // Opening can take long: a pipe, a slow disk, thousands of volumes.
  console_.flush();
  return Archive(sources, settings);
}

Failure Opener::failure_of(const Error& error, const Input& input) {
  Failure failure(error, signature_of(input.front()) != Signature::kBeforeRar5);
  if (failure.fault == Fault::kOpen && failure.system_error == ENOENT) {
    failure.fault = Fault::kNoSuchArchive;
  }
  return failure;
}

std::vector<Input> find_inputs(Options& options, Opener& opener) {
  if (options.from_stdin) {
    return {options.archives};
  }
  std::vector<std::string> names = options.archives;
  names.insert(names.end(), options.wanted.masks.begin(), options.wanted.masks.end());
  if (!options.pause_before_volumes) {
    // In a batch, an incomplete set may well be followed by an unrelated archive.
    if (std::optional<Input> set = as_volume_set(names, options.batch, opener)) {
      options.wanted.masks.clear();
      return {*set};
    }
  }
  std::vector<Input> inputs;
  for (const std::string& name : options.archives) {
    for (std::string& path : expand(name, options.search_subfolders)) {
      inputs.push_back({std::move(path)});
    }
  }
  return inputs;
}

void VisitedVolumes::add(const Archive& archive) {
  const ArchiveInfo info = archive.info();
  for (uint32_t index = 0; (info.flags & GUNRAR_ARCHIVE_VOLUME) != 0 && index < info.volume_count;
       ++index) {
    if (const auto identity = identity_of(std::string(archive.volume_path(index)))) {
      files_.insert(*identity);
    }
  }
}

bool VisitedVolumes::contains(const std::string& path) const {
  const auto identity = files_.empty() ? std::nullopt : identity_of(path);
  return identity && files_.contains(*identity);
}

}  // namespace gunrar::cli
