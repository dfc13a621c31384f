// The switches -ta, -tb, -tn and -to, which choose members by their times.
#pragma once

#include <string_view>
#include <vector>

#include "gunrar/gunrar.h"

namespace gunrar::cli {

class TimeFilter {
 public:
  enum class Side : uint8_t { kFrom, kBefore };

  // `value` is any of the letters m, c and a for the times that it concerns and o for "or", and
  // then a local date such as 2024-05-17 or 20240517093000. Both return whether it is well formed.
  bool add_date(Side side, std::string_view value);
  // The same with an age, such as 15d or 1h30m.
  bool add_age(Side side, std::string_view value);

  [[nodiscard]] bool has_bounds() const { return !bounds_.empty(); }
  // Whether all the plain bounds hold, or else one of those with an "o".
  [[nodiscard]] bool passes(const gunrar_entry& entry) const;

 private:
  struct Bound {
    gunrar_time gunrar_entry::*time;
    Side side;
    int64_t seconds;
    bool suffices;
  };

  void add(Side side, std::string_view letters, int64_t seconds);

  std::vector<Bound> bounds_;
};

}  // namespace gunrar::cli
