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

Selection::Selection(const gunrar_job_options& options, const Archive& archive,
                     bool may_fetch_solid)
    : options_(options), archive_(archive), may_fetch_solid_(may_fetch_solid) {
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

std::optional<Selected> Selection::decide_next() {
  const size_t position = position_++;
  const size_t index = listed_ ? (*listed_)[position] : position;
  if (!listed_ && archive_.entry(index).has(GUNRAR_ENTRY_OPENED)) {
    return std::nullopt;
  }
  const char* renamed = nullptr;
  if (options_.on_select != nullptr) {
    const gunrar_entry described = describe(archive_.entry(index), index);
    if (options_.on_select(options_.user, &described, &renamed) != 0) {
      return std::nullopt;
    }
  } else if (!listed_ && options_.destination == GUNRAR_TO_DIRECTORY &&
             archive_.entry(index).file_version != 0) {
    return std::nullopt;
  }
  return Selected{index, renamed != nullptr ? paths_.emplace_back(renamed).c_str() : nullptr,
                  listed_ && has_random_access(options_) && is_fetched(position)};
}

// A stream gives each member once, so repeats are fetched. With most of a solid archive wanted, one
// pass on the job's own backend is faster than fetching.
bool Selection::is_fetched(size_t position) const {
  const std::vector<uint64_t>& listed = listed_.value();
  const bool is_repeat = position != 0 && listed[position - 1] == listed[position];
  const bool is_small = listed.size() == 1 || 2 * listed.size() < archive_.entry_count();
  if (!is_repeat && !is_small) {
    return false;
  }
  const Entry& entry = archive_.entry(listed[position]);
  return entry.has_data && (is_repeat || (may_fetch_solid_ && entry.is_compressed() &&
                                          (archive_.info().flags & GUNRAR_ARCHIVE_SOLID) != 0));
}

Status Selection::check_range() const {
  if (listed_ && !listed_->empty() && listed_->back() >= archive_.entry_count()) {
    GUNRAR_TRY(archive_.damage());
    return {GUNRAR_INVALID_ARGUMENT, "a selected member is past the archive's last"};
  }
  return {};
}

size_t Selection::decide_in_advance() {
  const size_t count = candidate_count();
  if (options_.on_select == nullptr &&
      (listed_ || (options_.destination != GUNRAR_TO_DIRECTORY &&
                   !archive_.summary().has_any(GUNRAR_ENTRY_OPENED)))) {
    takes_all_ = !listed_;
    return count;
  }
  std::vector<Selected> all;
  all.reserve(count);
  while (position_ < count) {
    if (const std::optional<Selected> selected = decide_next()) {
      all.push_back(*selected);
    }
  }
  position_ = 0;
  return decided_.emplace(std::move(all)).size();
}

}  // namespace gunrar
