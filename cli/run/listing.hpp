// The commands l and v in all their styles.
#pragma once

#include <vector>

#include "run/inputs.hpp"
#include "select/masks.hpp"

namespace gunrar::cli {

void list_archives(const std::vector<Input>& inputs, const Options& options,
                   const MemberFilter& filter, Console& console, Opener& opener, Totals& totals);

}  // namespace gunrar::cli
