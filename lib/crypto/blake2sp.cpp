#include "crypto/blake2sp.hpp"

#include <algorithm>

namespace gunrar {
namespace {

// About 40 microseconds of work for each leaf.
constexpr size_t kMinSpreadBytes = 256 * kKiB;

// Feeds a node every `stride`-th block of `bytes` but the last, and finishes it with that.
Blake2s::Value finish_node(Blake2s node, Bytes bytes, size_t stride, bool is_last_of_its_level) {
  for (; bytes.size() > stride; bytes = bytes.subspan(stride)) {
    node.absorb(bytes.data());
  }
  return node.finish(bytes.first(std::min(bytes.size(), Blake2s::kBlockBytes)),
                     is_last_of_its_level);
}

}  // namespace

Blake2sp::Method Blake2sp::fastest_method() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    return Method::kLockstep;
  }
#endif
  return Method::kLeafByLeaf;
}

Blake2sp::Blake2sp(Method method) : method_(method) {
  for (size_t leaf = 0; leaf < kLeafCount; ++leaf) {
    leaves_[leaf] = Blake2s::node(kLeafCount, 0, leaf);
  }
}

void Blake2sp::update(Bytes bytes, WorkQueue* workers) {
  const auto hold = [&](size_t count) {
    std::copy_n(bytes.begin(), count, held_.begin() + held_bytes_);
    held_bytes_ += count;
    bytes = bytes.subspan(count);
  };
  while (held_bytes_ != 0 && held_bytes_ + bytes.size() > held_.size()) {
    hold(kStripeBytes - std::min(held_bytes_, kStripeBytes));
    absorb(Bytes(held_).first(kStripeBytes), nullptr);
    held_bytes_ -= kStripeBytes;
    std::copy_n(held_.begin() + kStripeBytes, held_bytes_, held_.begin());
  }
  if (bytes.size() > held_.size()) {
    const size_t direct_bytes = round_up(bytes.size() - held_.size(), kStripeBytes);
    absorb(bytes.first(direct_bytes), workers);
    bytes = bytes.subspan(direct_bytes);
  }
  hold(bytes.size());
}

void Blake2sp::absorb(Bytes stripes, WorkQueue* workers) {
#ifdef __x86_64__
  if (method_ == Method::kLockstep) {
    absorb_in_lockstep(leaves_, stripes);
    return;
  }
#endif
  const auto absorb_leaf = [&](size_t leaf) {
    // A copy, because neighbouring leaves share cache lines.
    Blake2s state = leaves_[leaf];
    for (size_t at = leaf * kBlockBytes; at < stripes.size(); at += kStripeBytes) {
      state.absorb(&stripes[at]);
    }
    leaves_[leaf] = state;
  };
  if (workers != nullptr && stripes.size() >= kMinSpreadBytes) {
    workers->for_each(kLeafCount, absorb_leaf);
    return;
  }
  for (size_t leaf = 0; leaf < kLeafCount; ++leaf) {
    absorb_leaf(leaf);
  }
}

Blake2s::Value Blake2sp::finish() const {
  const Bytes held = Bytes(held_).first(held_bytes_);
  std::array<uint8_t, kLeafCount * Blake2s::kDigestBytes> digests{};
  for (size_t leaf = 0; leaf < kLeafCount; ++leaf) {
    const Bytes share = held.subspan(std::min(held.size(), leaf * kBlockBytes));
    std::ranges::copy(finish_node(leaves_[leaf], share, kStripeBytes, leaf == kLeafCount - 1),
                      &digests[leaf * Blake2s::kDigestBytes]);
  }
  return finish_node(Blake2s::node(kLeafCount, 1, 0), digests, kBlockBytes, true);
}

}  // namespace gunrar
