// Decides whether a member may take the place of what has its name, asking the user if need be.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "terminal/console.hpp"

namespace gunrar::cli {

// The file that has a member's path, on disk or once an earlier member has been extracted.
struct ExistingFile {
  uint64_t size = 0;
  gunrar_time modified{};
};

struct PathStatus {
  enum Kind : uint8_t { kAbsent, kFolder, kPresent, kUnknown };

  Kind kind = kAbsent;
  ExistingFile file{};
};

// `root` is empty or ends in a slash.
PathStatus look_at(const std::string& root, const std::string& path);

// Thread-safe: the library's threads come here about files that appear while they work.
class OverwritePrompt {
 public:
  enum class Verdict : uint8_t { kReplace, kKeep, kRename, kQuit };

  OverwritePrompt(const Options& options, Console& console)
      : options_(options), console_(console), policy_(options.overwrite) {}

  // False if the command line alone says what happens to every file that exists.
  [[nodiscard]] bool needs_to_look() const {
    return options_.overwrite == Overwrite::kAsk || options_.refresh != Refresh::kAll;
  }
  // Whether -u or -f keeps `old`.
  [[nodiscard]] bool is_fresh_enough(const ExistingFile& old, const gunrar_entry& entry) const;
  [[nodiscard]] bool would_ask(const ExistingFile& old, const gunrar_entry& entry) const;
  // An empty `old` means that the path exists but could not be examined.
  Verdict decide(const std::string& shown_path, const std::optional<ExistingFile>& old,
                 const gunrar_entry& entry);

 private:
  const Options& options_;
  Console& console_;
  std::mutex asking_;
  std::atomic<Overwrite> policy_;  // All and nEver change it
};

}  // namespace gunrar::cli
