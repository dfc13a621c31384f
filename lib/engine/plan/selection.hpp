// Which entries a job's options select, and under what names.
#pragma once

#include <list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "archive/archive.hpp"

namespace gunrar {

inline bool has_random_access(const gunrar_job_options& options) {
  return (options.flags & GUNRAR_JOB_RANDOM_ACCESS) != 0;
}

// Whether the one checksum of all the members comes after the last of them.
inline bool is_verified_at_end(const Archive& archive) {
  return archive.is_sequential() && archive.info().format == GUNRAR_FORMAT_TAR_GZIP;
}

struct Selected {
  size_t index;
  const char* path;         // null for the entry's own name; it lives as long as the selection
  bool is_fetched = false;  // by a reader in its turn, and not by a stream of the job
};

// Walks the candidates, which are the listed entries or else all, in rising order.
class Selection {
 public:
  // Copies the list, and sorts it if it may be in any order. `may_fetch_solid` lets a small
  // selection from a solid archive be fetched, if the job has random access.
  Selection(const gunrar_job_options& options, const Archive& archive, bool may_fetch_solid);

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
  [[nodiscard]] std::optional<size_t> next_candidate() const {
    if (decided_) {
      return position_ < decided_->size() ? std::optional((*decided_)[position_].index)
                                          : std::nullopt;
    }
    if (listed_) {
      return position_ < listed_->size() ? std::optional((*listed_)[position_]) : std::nullopt;
    }
    return position_;
  }
  // Moves past that candidate, asking on_select about it.
  std::optional<Selected> decide() {
    return takes_all_ ? Selected{position_++, nullptr}
           : decided_ ? (*decided_)[position_++]
                      : decide_next();
  }
  // Decides all the candidates in advance, in an archive that has been read to its end, and returns
  // how many are selected. The two calls above then walk the result.
  size_t decide_in_advance();
  // After that, the entry which is selected at this position.
  [[nodiscard]] size_t index_at(size_t position) const {
    return decided_ ? (*decided_)[position].index : listed_ ? (*listed_)[position] : position;
  }
  [[nodiscard]] bool may_ask_caller() const { return options_.on_select != nullptr && !decided_; }

 private:
  std::optional<Selected> decide_next();
  [[nodiscard]] bool is_fetched(size_t position) const;

  const gunrar_job_options& options_;
  const Archive& archive_;
  const bool may_fetch_solid_;
  std::optional<std::vector<uint64_t>> listed_;
  std::vector<size_t> places_;
  // By decide_in_advance(), unless every candidate is sure to be selected.
  std::optional<std::vector<Selected>> decided_;
  bool takes_all_ = false;  // decide_in_advance() has found that every entry is selected
  size_t position_ = 0;     // of the next candidate: in `decided_`, in `listed_`, or in the archive
  std::list<std::string> paths_;
};

}  // namespace gunrar
