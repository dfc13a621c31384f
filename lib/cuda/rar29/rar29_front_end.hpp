// RAR 2.9 on the GPU. docs/rar29.md describes the format and the method.
#pragma once

#include "cuda/front_end.hpp"

namespace gunrar::gpu {

std::unique_ptr<FrontEnd> make_rar29_front_end();

}  // namespace gunrar::gpu
