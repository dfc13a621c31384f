// Checks the guesses about a wave's RAR 2.9 blocks against where the count finds them to end.
#pragma once

#include "cuda/rar29_splitter.hpp"
#include "cuda/workspace.hpp"

namespace gunrar::gpu {

// Has the wave counted, and waits for that. A block that starts at a true place is right wherever
// it ends, so the wave is cut after the first that did not end as guessed, and that block's feed
// goes on from its true end. What remains is exact, and the later stages know nothing of guesses.
Status count_and_confirm(const Config& config, const Workspace& space,
                         const Rar29Splitter& splitter, Wave& wave);

}  // namespace gunrar::gpu
