// BLAKE2sp: eight BLAKE2s leaves take the input's 64-byte blocks in turn, and a root hashes their
// digests.
#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.hpp"
#include "crypto/blake2s.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar {

class Blake2sp {
 public:
  static constexpr size_t kLeafCount = 8;
  static constexpr size_t kBlockBytes = Blake2s::kBlockBytes;
  // One block for each leaf.
  static constexpr size_t kStripeBytes = kLeafCount * kBlockBytes;
  using Leaves = std::array<Blake2s, kLeafCount>;

  enum class Method : uint8_t {
    kLeafByLeaf,  // spread over the workers
    kLockstep,    // one leaf in each lane of an AVX2 register
  };
  static Method fastest_method();

  explicit Blake2sp(Method method = fastest_method());

  void update(Bytes bytes, WorkQueue* workers);
  [[nodiscard]] Blake2s::Value finish() const;

 private:
  void absorb(Bytes stripes, WorkQueue* workers);

  Method method_;
  Leaves leaves_;
  // A leaf's last block is hashed differently, so over a stripe of input is always held back.
  std::array<uint8_t, 2 * kStripeBytes> held_;
  size_t held_bytes_ = 0;
};

// Hashes whole stripes, none of them the last. Exists on x86-64 only, and needs AVX2.
void absorb_in_lockstep(Blake2sp::Leaves& leaves, Bytes stripes);

}  // namespace gunrar
