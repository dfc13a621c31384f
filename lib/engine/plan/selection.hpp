// Which entries a job's options select, and under what names.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "archive/archive.hpp"

namespace gunrar {

inline bool has_random_access(const gunrar_job_options& options) {
  return (options.flags & GUNRAR_JOB_RANDOM_ACCESS) != 0;
}

struct Selected {
  size_t index;
  const char* path;  // null for the entry's own name; it lives as long as the selection
  bool is_fetched = false;
};

// Walks the candidates, which are the listed entries or else all, in rising order.
class Selection {
 public:
  // Copies the list, and sorts it if it may be in any order.
  Selection(const gunrar_job_options& options, const Archive& archive);

  static Status check(const gunrar_job_options& options, const Archive& archive);
  // Fails if a listed member is not there, in an archive that has been read to its end.
  [[nodiscard]] Status check_range() const;
  // For each listed member, its place in the sorted list. Empty without random access.
  std::vector<size_t> take_places() { return std::move(places_); }
  [[nodiscard]] size_t candidate_count() const {
    return listed_ ? listed_->size() : archive_.entry_count();
  }

  // Nothing after the last listed entry. Without a list there is always one more, which the archive
  // may not have.
  [[nodiscard]] std::optional<size_t> next_candidate() const;
  // Moves past that candidate, asking on_select about it.
  std::optional<Selected> decide();
  // Decides all the candidates, in such an archive. `may_fetch_solid` lets a small selection from
  // a solid archive be fetched, if the job has random access.
  std::vector<Selected> decide_all(bool may_fetch_solid);

 private:
  const gunrar_job_options& options_;
  const Archive& archive_;
  std::optional<std::vector<uint64_t>> listed_;
  std::vector<size_t> places_;
  size_t decided_count_ = 0;
  std::list<std::string> paths_;
};

}  // namespace gunrar
