// Cuts a wave's metered part short, once it is counted, and tells the packer where to go on.
#pragma once

#include "cuda/wave.hpp"

namespace gunrar::gpu {

// The wave's last part is to end before `end_stretch`, which may be where it ends anyway.
void meter(Wave& wave, uint32_t end_stretch) noexcept;

}  // namespace gunrar::gpu
