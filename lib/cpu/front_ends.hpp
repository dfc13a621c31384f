// The registry of the CPU's front ends. In lib/cpu, only its source file and the codecs' own
// folders name a codec.
#pragma once

#include <memory>

#include "codec/codec.hpp"
#include "cpu/stream_decoder.hpp"

namespace gunrar::cpu {

// The decoder takes the streams of any codec that has the same CodecTraits::family.
std::unique_ptr<StreamDecoder> make_decoder(Codec codec, const Tuning& tuning,
                                            MemoryBudget& budget);

}  // namespace gunrar::cpu
