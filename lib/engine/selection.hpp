// Which entries a job's options select, and under what names.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "archive/archive.hpp"

namespace gunrar {

struct Selected {
  size_t index;
  const char* path;  // null for the entry's own name; it lives as long as the selection
};

// Walks the candidates, which are the listed entries or else all, in rising order.
class Selection {
 public:
  // Copies the list.
  Selection(const gunrar_job_options& options, const Archive& archive);

  static Status check(const gunrar_job_options& options);

  // Nothing after the last listed entry. Without a list there is always one more, which the archive
  // may not have.
  [[nodiscard]] std::optional<size_t> next_candidate() const;
  // Moves past that candidate, asking on_select about it.
  std::optional<Selected> decide();
  // Decides all the candidates, in an archive that has been read to its end.
  Result<std::vector<Selected>> decide_all();

 private:
  const gunrar_job_options& options_;
  const Archive& archive_;
  std::optional<std::vector<uint64_t>> listed_;
  size_t decided_count_ = 0;
  std::list<std::string> paths_;
};

}  // namespace gunrar
