#include "crypto/blake2sp.hpp"

#include <algorithm>

namespace gunrar {
namespace {

// About 40 microseconds of work for each leaf.
constexpr size_t kMinSpreadBytes = 256 * kKiB;

blake2s_state start_node(uint8_t depth, uint8_t position, bool last_of_its_level) {
  blake2s_param parameters{};
  parameters.digest_length = BLAKE2S_OUTBYTES;
  parameters.fanout = Blake2sp::kLeafCount;
  parameters.depth = 2;
  parameters.node_offset[0] = position;
  parameters.node_depth = depth;
  parameters.inner_length = BLAKE2S_OUTBYTES;
  // libb2 declares its state packed, yet its vector code may expect natural alignment.
  alignas(64) blake2s_state state;
  blake2s_init_param(&state, &parameters);
  state.last_node = last_of_its_level ? 1 : 0;
  return state;
}

// Feeds a leaf its share of `bytes`, which start at a stripe.
void feed_leaf(blake2s_state& state, size_t leaf, Bytes bytes) {
  for (size_t at = leaf * Blake2sp::kBlockBytes; at < bytes.size(); at += Blake2sp::kStripeBytes) {
    blake2s_update(&state, &bytes[at], std::min(Blake2sp::kBlockBytes, bytes.size() - at));
  }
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
    leaves_[leaf] = start_node(0, leaf, leaf == kLeafCount - 1);
  }
}

void Blake2sp::update(Bytes bytes, ThreadPool* pool) {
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
    absorb(bytes.first(direct_bytes), pool);
    bytes = bytes.subspan(direct_bytes);
  }
  hold(bytes.size());
}

void Blake2sp::absorb(Bytes stripes, ThreadPool* pool) {
#ifdef __x86_64__
  if (method_ == Method::kLockstep) {
    absorb_in_lockstep(leaves_, stripes);
    return;
  }
#endif
  const auto absorb_leaf = [&](size_t leaf) {
    // A copy, because neighbouring leaves share cache lines.
    alignas(64) blake2s_state state = leaves_[leaf];
    feed_leaf(state, leaf, stripes);
    leaves_[leaf] = state;
  };
  if (pool != nullptr && stripes.size() >= kMinSpreadBytes) {
    pool->for_each(kLeafCount, absorb_leaf);
    return;
  }
  for (size_t leaf = 0; leaf < kLeafCount; ++leaf) {
    absorb_leaf(leaf);
  }
}

std::array<uint8_t, BLAKE2S_OUTBYTES> Blake2sp::finish() const {
  std::array<uint8_t, BLAKE2S_OUTBYTES> digest{};
  alignas(64) blake2s_state root = start_node(1, 0, true);
  for (size_t leaf = 0; leaf < kLeafCount; ++leaf) {
    alignas(64) blake2s_state state = leaves_[leaf];
    feed_leaf(state, leaf, Bytes(held_).first(held_bytes_));
    blake2s_final(&state, digest.data(), digest.size());
    blake2s_update(&root, digest.data(), digest.size());
  }
  blake2s_final(&root, digest.data(), digest.size());
  return digest;
}

}  // namespace gunrar
