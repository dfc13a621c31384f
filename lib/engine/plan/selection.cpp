#include "engine/plan/selection.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "engine/describe.hpp"

namespace gunrar {
namespace {

// What on_select leaves out has no position, so the list's order could not be kept.
bool may_be_unordered(const gunrar_job_options& options) {
  return has_random_access(options) && options.on_select == nullptr;
}

}  // namespace

Selection::Selection(const gunrar_job_options& options, const Archive& archive)
    : options_(options), archive_(archive) {
  if (options.members != nullptr) {
    listed_.emplace(options.members, options.members + options.member_count);
  }
  if (listed_ && may_be_unordered(options)) {
    std::vector<size_t> order(listed_->size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t position) { return options.members[position]; });
    places_.resize(order.size());
    for (size_t place = 0; place < order.size(); ++place) {
      places_[order[place]] = place;
      (*listed_)[place] = options.members[order[place]];
    }
  }
}

Status Selection::check(const gunrar_job_options& options, const Archive& archive) {
  if (has_random_access(options) && archive.is_sequential()) {
    return {GUNRAR_INVALID_ARGUMENT, "sequential input has no random access"};
  }
  if (options.members != nullptr && !may_be_unordered(options)) {
    const uint64_t* end = options.members + options.member_count;
    if (std::adjacent_find(options.members, end, std::greater_equal<>()) != end) {
      return {GUNRAR_INVALID_ARGUMENT, "the selected members are not in rising order"};
    }
  }
  return {};
}

std::optional<size_t> Selection::next_candidate() const {
  if (!listed_) {
    return decided_count_;
  }
  return decided_count_ < listed_->size() ? std::optional((*listed_)[decided_count_])
                                          : std::nullopt;
}

std::optional<Selected> Selection::decide() {
  const size_t index = listed_ ? (*listed_)[decided_count_] : decided_count_;
  ++decided_count_;
  if (options_.on_select == nullptr) {
    const bool is_left_out = !listed_ && options_.destination == GUNRAR_TO_DIRECTORY &&
                             archive_.entry(index).file_version != 0;
    return is_left_out ? std::nullopt : std::optional(Selected{index, nullptr});
  }
  const gunrar_entry described = describe(archive_.entry(index), index);
  const char* renamed = nullptr;
  if (options_.on_select(options_.user, &described, &renamed) != 0) {
    return std::nullopt;
  }
  return Selected{index, renamed != nullptr ? paths_.emplace_back(renamed).c_str() : nullptr};
}

Status Selection::check_range() const {
  if (listed_ && !listed_->empty() && listed_->back() >= archive_.entry_count()) {
    GUNRAR_TRY(archive_.damage());
    return {GUNRAR_INVALID_ARGUMENT, "a selected member is past the archive's last"};
  }
  return {};
}

std::vector<Selected> Selection::decide_all(bool may_fetch_solid) {
  const size_t count = candidate_count();
  std::vector<Selected> all;
  all.reserve(count);
  while (decided_count_ < count) {
    if (const std::optional<Selected> selected = decide()) {
      all.push_back(*selected);
    }
  }
  if (listed_ && has_random_access(options_)) {
    // With most of the archive wanted, one pass on the job's own backend is the faster way.
    const bool fetches_solid = may_fetch_solid &&
                               (count == 1 || 2 * count < archive_.entry_count()) &&
                               (archive_.info().flags & GUNRAR_ARCHIVE_SOLID) != 0;
    for (size_t place = 0; place < all.size(); ++place) {
      const Entry& entry = archive_.entry(all[place].index);
      const bool is_repeat = place != 0 && all[place - 1].index == all[place].index;
      all[place].is_fetched =
          entry.has_data && (is_repeat || (fetches_solid && entry.is_compressed()));
    }
  }
  return all;
}

}  // namespace gunrar
