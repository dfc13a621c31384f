#include "archive/rar5_scout.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "archive/rar5_block.hpp"

namespace gunrar::archive {
namespace {

constexpr size_t kChains = 16;
constexpr uint64_t kChainBytes = 1 * kMiB;
// Headers that lie closer than this allows for are found by the hardware's prefetcher.
constexpr size_t kMaxChainSteps = 4096;
constexpr size_t kFetchAhead = 8;
constexpr uint64_t kMinHeaders = 128;
constexpr uint64_t kMaxMeanGapBytes = 32 * kKiB;

}  // namespace

void Rar5Scout::advance(uint64_t offset, uint8_t flags) {
  if (++header_count_ >= kMinHeaders && offset >= surveyed_end_ && offset < volume_.size()) {
    if (offset - counted_from_ <= header_count_ * kMaxMeanGapBytes) {
      survey(offset, flags);
    }
    counted_from_ = offset;
    header_count_ = 0;
  }
  while (passed_ < guesses_.size() && guesses_[passed_] < offset) {
    ++passed_;
  }
  for (fetched_ = std::max(fetched_, passed_);
       fetched_ < std::min(passed_ + kFetchAhead, guesses_.size()); ++fetched_) {
    const uint64_t guess = guesses_[fetched_];
    for (const uint64_t line : {0, 1, 2}) {
      prefetch(guess + line * kCacheLineBytes);
    }
  }
}

void Rar5Scout::survey(uint64_t offset, uint8_t flags) {
  struct Chain {
    uint64_t at, end;
    std::vector<uint64_t> headers;
  };
  const uint64_t share = std::min(kChainBytes, divide_up(volume_.size() - offset, kChains));
  std::array<Chain, kChains> chains{};
  for (Chain& chain : chains) {
    chain.at = offset;
    chain.end = offset = std::min<uint64_t>(offset + share, volume_.size());
  }
  surveyed_end_ = offset;

  bool moved = true;
  for (size_t step = 0; moved && step < kMaxChainSteps; ++step) {
    moved = false;
    for (Chain& chain : chains) {
      if (chain.at >= chain.end) {
        continue;
      }
      if (const Bytes rest = volume_.subspan(chain.at); rar5_block::resembles_header(rest)) {
        chain.headers.push_back(chain.at);
        FieldReader fields(rest);
        chain.at = saturating_add(chain.at + std::max<size_t>(rar5_block::header_size(rest), 1),
                                  rar5_block::read_common_fields(fields).data_size);
      } else {
        chain.at = find_header(chain.at + 1, chain.end, flags);
      }
      prefetch(chain.at);
      prefetch(chain.at + 2 * rar5_block::kPrefixBytes);
      moved = true;
    }
  }

  guesses_.clear();
  passed_ = fetched_ = 0;
  for (const Chain& chain : chains) {
    guesses_.insert(guesses_.end(), chain.headers.begin(), chain.headers.end());
  }
}

// Returns `end` if there is none. Nearly all the file headers of an archive have the same flags.
uint64_t Rar5Scout::find_header(uint64_t offset, uint64_t end, uint8_t flags) const {
  constexpr uint64_t kLatestTypeAt = rar5_block::kCrcBytes + 2;
  for (uint64_t type_at = offset + kLatestTypeAt; type_at + 1 < end; ++type_at) {
    const void* found = std::memchr(&volume_[type_at], rar5_block::kFile, end - 1 - type_at);
    if (found == nullptr) {
      break;
    }
    type_at = static_cast<const uint8_t*>(found) - volume_.data();
    if (volume_[type_at + 1] == flags) {
      // The size field before the type has two bytes if its last is too small to stand alone.
      constexpr uint8_t kLeastSize = 8;
      const uint64_t start = type_at - kLatestTypeAt + (volume_[type_at - 1] < kLeastSize ? 0 : 1);
      if (rar5_block::resembles_header(volume_.subspan(start))) {
        return start;
      }
    }
  }
  return end;
}

void Rar5Scout::prefetch(uint64_t offset) const {
  if (offset < volume_.size()) {
    __builtin_prefetch(&volume_[offset]);
  }
}

}  // namespace gunrar::archive
