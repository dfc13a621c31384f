// Checks the guesses about a wave's RAR 2.9 blocks against where the count finds them to end.
#pragma once

#include "cuda/backend.hpp"
#include "cuda/runtime/workspace.hpp"

namespace gunrar::gpu {

// Queues the count of a wave that has such blocks.
Status queue_rar29_count(const Workspace& space, const Wave& wave);

// Waits for that count, if there is one. A block that starts at a true place is right wherever it
// ends, so the wave is cut after the first that did not end as guessed, and that block's feed goes
// on from its true end. What remains is exact, and the later stages know nothing of guesses.
Status confirm_guesses(const Config& config, Wave& wave);

}  // namespace gunrar::gpu
