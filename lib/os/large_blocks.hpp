// Memory for arrays with an element for each member of an archive.
//
// Faulting such an array in takes longer than filling it. So large blocks come in huge pages, and a
// few freed ones are kept for the next archive, as malloc does with smaller ones. On the H100 host
// that takes 1.6 ms off the 15.6 that the calling thread spends on 33,000 members (`host/small`).
#pragma once

#include <memory_resource>

namespace gunrar {

// Thread-safe, and never destroyed.
std::pmr::memory_resource* large_blocks();
void release_idle_large_blocks();

}  // namespace gunrar
