// CRC32 of many ranges at once. A CRC is linear: each thread takes the CRC of its own piece of the
// slab, multiplies it by x^(8n) for the n bytes that follow in the range, and the products are
// xored.
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/stages.hpp"

namespace gunrar::gpu {
namespace {

constexpr uint32_t kThreads = 256;
constexpr int32_t kPieceBytes = 512;
constexpr int32_t kStepBytes = 2 * sizeof(uint4);
constexpr uint32_t kPolynomial = 0xedb88320;
static_assert(kMaxSlabBytes + rar5::kMaxFilterLength < 1U << (kCrcPlaces * kCrcDigitBits));

// Polynomials are bit-reversed: x^0 is the top bit.
__device__ __forceinline__ uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
#pragma unroll 8
  for (uint32_t bit = 0; bit < 32; ++bit) {
    product ^= a >> 31 != 0 ? b : 0;
    a <<= 1;
    b = b >> 1 ^ (b % 2 != 0 ? kPolynomial : 0);
  }
  return product;
}

// The table is repeated for each lane, so that lookups never meet in a bank.
class LaneTable {
 public:
  __device__ explicit LaneTable(const uint32_t* shared)
      : entries_(shared + threadIdx.x % kWarpSize) {}

  __device__ uint32_t step(uint32_t crc) const {
    return crc >> 8 ^ entries_[(crc & 0xff) * kWarpSize];
  }
  __device__ uint32_t add_four(uint32_t crc, uint32_t four) const {
    return step(step(step(step(crc ^ four))));
  }
  __device__ uint32_t add_word(uint32_t crc, const uint4& word) const {
    return add_four(add_four(add_four(add_four(crc, word.x), word.y), word.z), word.w);
  }

  __device__ uint32_t add_range(uint32_t crc, const uint8_t* bytes, int32_t at, int32_t end) const {
    for (; at < end && at % kStepBytes != 0; ++at) {
      crc = step(crc ^ bytes[at]);
    }
#pragma unroll 2
    for (; at + kStepBytes <= end; at += kStepBytes) {
      const uint4 first = reinterpret_cast<const uint4*>(bytes + at)[0];
      const uint4 second = reinterpret_cast<const uint4*>(bytes + at)[1];
      crc = add_word(add_word(crc, first), second);
    }
    for (; at < end; ++at) {
      crc = step(crc ^ bytes[at]);
    }
    return crc;
  }

 private:
  const uint32_t* entries_;
};

__global__ void __launch_bounds__(kThreads)
    crc_kernel(const uint8_t* __restrict__ bytes, const ByteRange* __restrict__ ranges,
               uint32_t count, int32_t first_byte, const CrcTables* __restrict__ tables,
               PartResult* results) {
  __shared__ uint32_t lane_tables[256 * kWarpSize];
  for (uint32_t i = threadIdx.x; i < 256 * kWarpSize; i += kThreads) {
    lane_tables[i] = tables->byte_step[i / kWarpSize];
  }
  __syncthreads();
  const LaneTable table(lane_tables);
  const int32_t begin =
      first_byte + static_cast<int32_t>(blockIdx.x * kThreads + threadIdx.x) * kPieceBytes;
  const int32_t end = begin + kPieceBytes;

  uint32_t index = 0;
  for (uint32_t past = count; index < past;) {
    const uint32_t middle = (index + past) / 2;
    if (ranges[middle].end <= begin) {
      index = middle + 1;
    } else {
      past = middle;
    }
  }
  const auto share_of = [&](uint32_t range_index) {
    const ByteRange range = ranges[range_index];
    const int32_t from = max(range.begin, begin);
    const int32_t to = min(range.end, end);
    uint32_t crc = table.add_range(from == range.begin ? 0xffffffff : 0, bytes, from, to);
    auto following = static_cast<uint32_t>(range.end - to);
    for (uint32_t place = 0; following != 0; ++place, following >>= kCrcDigitBits) {
      crc = multiply(crc, tables->shift[place][following % (1U << kCrcDigitBits)]);
    }
    return from < to ? crc : 0;
  };
  const auto overlaps = [&](uint32_t range_index) {
    return range_index < count && ranges[range_index].begin < end;
  };

  // Within a large member the whole warp shares a range, and one atomic serves it.
  const bool alone = __match_any_sync(kAllLanes, index) != kAllLanes;
  uint32_t share = overlaps(index) ? share_of(index) : 0;
  if (!alone) {
    share = __reduce_xor_sync(kAllLanes, share);
  }
  if (share != 0 && (alone || threadIdx.x % kWarpSize == 0)) {
    atomicXor(&results[index].crc_register, share);
  }
  for (++index; overlaps(index); ++index) {
    atomicXor(&results[index].crc_register, share_of(index));
  }
}

}  // namespace

cudaError_t compute_crcs(const SlabView& slab, const ByteRange* ranges, uint32_t count,
                         ByteRange extent, const CrcTables* tables, cudaStream_t stream) {
  const int32_t first_byte = extent.begin & -kPieceBytes;
  return launch(crc_kernel, blocks_for(extent.end - first_byte, kThreads * kPieceBytes), kThreads,
                stream, slab.bytes, ranges, count, first_byte, tables, slab.results);
}

}  // namespace gunrar::gpu
