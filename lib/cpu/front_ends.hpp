// The registry of the CPU's front ends. In lib/cpu, only its source file and the codecs' own
// folders name a codec.
#pragma once

#include <memory>

#include "codec/codec.hpp"
#include "cpu/lz/chunk.hpp"

namespace gunrar::cpu {

// The splitter takes the streams of any codec of the same family. `codec` is a compressed one.
std::unique_ptr<Splitter> make_splitter(Codec codec, const ReserveState& reserve_state);

}  // namespace gunrar::cpu
