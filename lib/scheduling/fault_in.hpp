// Has the workers fault in the pages of a large buffer that is about to be filled.
#pragma once

#include "base/bytes.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar {

// A caller's buffer is often new, and the GPU's bytes come a few huge pages at a time. Copying them
// would wait for each of those pages to be zeroed, with most threads idle. It changes no byte, and
// does nothing for a small buffer.
void fault_in(MutableBytes buffer, WorkQueue& workers);

}  // namespace gunrar
