// RAR5 and RAR 7 on the GPU. lib/codec/rar5/README.md describes the format.
#pragma once

#include "cuda/front_end.hpp"

namespace gunrar::gpu {

std::unique_ptr<FrontEnd> make_rar5_front_end();

}  // namespace gunrar::gpu
