// What the user gave that has fitted nothing: masks, and passwords in the wrong encoding.
#pragma once

#include "report/failure.hpp"
#include "run/passwords.hpp"
#include "select/masks.hpp"

namespace gunrar::cli {

// For the end of a run. A member that a list file names and no archive has counts as an error.
void explain_misses(const Options& options, const MemberFilter& filter, const Passwords& passwords,
                    Console& console, Totals& totals);

}  // namespace gunrar::cli
