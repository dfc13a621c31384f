// BLAKE2sp: eight BLAKE2s leaves take the input's 64-byte blocks in turn, and a root hashes their
// digests. libb2's own blake2sp starts OpenMP threads, so the tree is put together here.
#pragma once

#include <blake2.h>

#include <array>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/thread_pool.hpp"

namespace gunrar {

class Blake2sp {
 public:
  static constexpr size_t kLeafCount = 8;
  static constexpr size_t kBlockBytes = BLAKE2S_BLOCKBYTES;
  // One block for each leaf.
  static constexpr size_t kStripeBytes = kLeafCount * kBlockBytes;
  using Leaves = std::array<blake2s_state, kLeafCount>;

  enum class Method : uint8_t {
    kLeafByLeaf,  // in libb2, spread over the pool
    kLockstep,    // one leaf in each lane of an AVX2 register
  };
  static Method fastest_method();

  explicit Blake2sp(Method method = fastest_method());

  void update(Bytes bytes, ThreadPool* pool);
  [[nodiscard]] std::array<uint8_t, BLAKE2S_OUTBYTES> finish() const;

 private:
  void absorb(Bytes stripes, ThreadPool* pool);

  Method method_;
  Leaves leaves_;
  // A leaf's last block is hashed differently, so over a stripe of input is always held back.
  std::array<uint8_t, 2 * kStripeBytes> held_;
  size_t held_bytes_ = 0;
};

// Hashes whole stripes, none of them the last, into leaves that have no bytes buffered.
// Exists on x86-64 only, and needs AVX2.
void absorb_in_lockstep(Blake2sp::Leaves& leaves, Bytes stripes);

}  // namespace gunrar
