// The codecs that the GPU decodes.
#include "cuda/deflate/deflate_front_end.hpp"
#include "cuda/rar29/rar29_front_end.hpp"
#include "cuda/rar5/rar5_front_end.hpp"

namespace gunrar::gpu {
namespace {

enum FrontEndIndex : uint8_t { kRar5FrontEnd, kRar29FrontEnd, kDeflateFrontEnd, kFrontEndCount };

}  // namespace

FrontEnds make_front_ends() {
  FrontEnds all(kFrontEndCount);
  all[kRar5FrontEnd] = make_rar5_front_end();
  all[kRar29FrontEnd] = make_rar29_front_end();
  all[kDeflateFrontEnd] = make_deflate_front_end();
  return all;
}

// Without a default, the compiler points here when a codec is added.
Result<FrontEnd*> find_front_end(const FrontEnds& all, Codec codec) {
  switch (codec) {
    case Codec::kRar50:
    case Codec::kRar70:
      return all[kRar5FrontEnd].get();
    case Codec::kRar29:
      return all[kRar29FrontEnd].get();
    case Codec::kDeflate:
    case Codec::kGzip:
      return all[kDeflateFrontEnd].get();
    case Codec::kRar15:
    case Codec::kRar20:
    case Codec::kDeflate64:
    case Codec::kStored:
    case Codec::kUnknown:
      break;
  }
  return no_path_for(traits_of(codec).name);
}

}  // namespace gunrar::gpu
