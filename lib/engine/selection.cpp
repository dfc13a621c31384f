#include "engine/selection.hpp"

#include <algorithm>
#include <functional>

#include "engine/describe.hpp"

namespace gunrar {

Selection::Selection(const gunrar_job_options& options, const Archive& archive)
    : options_(options), archive_(archive) {
  if (options.members != nullptr) {
    listed_.emplace(options.members, options.members + options.member_count);
  }
}

Status Selection::check(const gunrar_job_options& options) {
  if (options.members != nullptr) {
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

Result<std::vector<Selected>> Selection::decide_all() {
  if (listed_ && !listed_->empty() && listed_->back() >= archive_.entry_count()) {
    return Status(GUNRAR_INVALID_ARGUMENT, "a selected member is past the archive's last");
  }
  const size_t count = listed_ ? listed_->size() : archive_.entry_count();
  std::vector<Selected> all;
  all.reserve(count);
  while (decided_count_ < count) {
    if (const std::optional<Selected> selected = decide()) {
      all.push_back(*selected);
    }
  }
  return all;
}

}  // namespace gunrar
