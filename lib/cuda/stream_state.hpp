// All that the GPU backend remembers of a stream from one wave or slab to the next.
#pragma once

#include "base/bytes.hpp"
#include "codec/lz/filter_queue.hpp"
#include "cuda/decode/history.hpp"
#include "cuda/stream_position.hpp"

namespace gunrar::gpu {

// What counting a wave hands to the stream's next wave. All zeros is valid, and has no tables.
struct Carry {
  TableSet tables;  // for a front end that reads them on the GPU
  Effect effect;    // only `recent` is ever set
};

// Each stage has its own fields, and takes waves in the order they were packed. So the packer can
// give a state to another stream as soon as it has packed the last of the old one, though later
// stages are still at work on that: each starts afresh when it meets the new stream's first part.
//
// The streams that start in one wave share one state, one after another. The last keeps it if it is
// left open.
struct StreamState {
  // The packer's: what the stream has reserved of the budget for dictionaries.
  uint64_t reserved_bytes = 0;

  // The counter's, in device memory.
  Carry* carry = nullptr;

  // The decoder's: the output so far, of the stream and of its current member. It and the finisher
  // write their fields for every member, at the same time, so each has cache lines of its own.
  alignas(kCacheLineBytes) uint64_t stream_bytes = 0;
  uint64_t member_bytes = 0;
  History history;

  // The finisher's: the filters that are waiting for their bytes, and the bytes at the end of the
  // latest slab that are waiting for the rest of a filter.
  alignas(kCacheLineBytes) lz::FilterQueue filters;
  std::unique_ptr<CodecState> filter_state;  // for FrontEnd::declare_filter(); null at first
  DeviceHeap::Allocation held;
  uint32_t held_bytes = 0;
};

}  // namespace gunrar::gpu
