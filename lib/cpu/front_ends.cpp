#include "cpu/front_ends.hpp"

#include <stdexcept>

#include "cpu/rar29/rar29_chunk.hpp"
#include "cpu/rar5/rar5_chunk.hpp"

namespace gunrar::cpu {

std::unique_ptr<Splitter> make_splitter(Codec codec, const ReserveState& reserve_state) {
  switch (codec) {
    case Codec::kRar29:
      return make_rar29_splitter(reserve_state);
    case Codec::kRar50:
    case Codec::kRar70:
      return make_rar5_splitter();
    case Codec::kRar15:
    case Codec::kRar20:
    case Codec::kStored:
    case Codec::kUnknown:  // such an entry has a fault, and the planner puts it in no stream
      break;
  }
  throw std::logic_error("the codec has no front end");
}

}  // namespace gunrar::cpu
