// Parallel loops for code that is not handed a WorkQueue, such as a Source.
//
// Both call body(0) to body(count - 1), starting them in order, and the calling thread takes part.
// Every call runs, whatever the others return. The result is the failure with the lowest index, so
// it does not depend on which thread was faster. If a thread is refused, the others do its share.
#pragma once

#include <functional>

#include "base/status.hpp"

namespace gunrar {

using LoopBody = std::function<Status(size_t index)>;

// The number of threads that an option stands for, in which zero means one for each usable core.
unsigned thread_count(uint64_t option);

// For computing, on at most thread_count(threads) threads. They are those of WorkQueue::current().
// If there is none, as while an archive is opened, a Scheduler lives for the length of the call.
Status parallel_for(size_t count, uint64_t threads, const LoopBody& body);

// For calls that sleep nearly all the time, on a disk or a network. They do not count against any
// `threads` option, so up to `most_at_once` of them overlap on a Scheduler of their own.
Status overlap_waits(size_t count, unsigned most_at_once, const LoopBody& body);

}  // namespace gunrar
