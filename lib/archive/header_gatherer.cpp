#include "archive/header_gatherer.hpp"

#include <algorithm>
#include <atomic>

#include "base/cores.hpp"

namespace gunrar::archive {
namespace {

constexpr uint64_t kSampleHeaders = 128;
// Headers that lie closer take longer to parse than to read. Between those that lie further apart,
// the search for a range's first would cost more than the helper saves.
constexpr uint64_t kLeastMeanGapBytes = 512;
constexpr uint64_t kMostMeanGapBytes = 256 * kKiB;

constexpr uint64_t kHeadersPerRange = 128;
constexpr uint64_t kLeastRangeBytes = 1 * kMiB;
// Fewer ranges are not worth starting threads for.
constexpr uint64_t kLeastRanges = 8;
constexpr uint64_t kMostRanges = 128;
// The helpers do more work in all than the walk would, so a few gain nothing.
constexpr unsigned kLeastThreads = 4;
constexpr unsigned kMostThreads = 8;

// A helper gives up on a range once it has checksummed this much, which also bounds its copies, or
// has searched this many mean gaps in vain. So it reads little of a large member that comes next.
constexpr uint64_t kMostHeaderBytes = 256 * kKiB;
constexpr uint64_t kSearchedGaps = 16;

}  // namespace

void HeaderGatherer::prepare(uint64_t offset) {
  const bool is_past_ranges = ranges_.empty() || offset >= ranges_.back().end;
  if (++header_count_ >= kSampleHeaders && is_past_ranges) {
    const uint64_t mean_gap = (offset - counted_from_) / header_count_;
    if (mean_gap >= kLeastMeanGapBytes && mean_gap <= kMostMeanGapBytes) {
      gather(offset, mean_gap);
    }
    counted_from_ = offset;
    header_count_ = 0;
  }
  if (const Bytes copy = find_copy(offset); !copy.empty()) {
    context_.window.hold(offset, copy);
  }
}

void HeaderGatherer::gather(uint64_t offset, uint64_t mean_gap) {
  const uint64_t size = context_.window.source().size();
  const uint64_t range_bytes = std::max(kLeastRangeBytes, kHeadersPerRange * mean_gap);
  const uint64_t range_count = std::min(divide_up(size - offset, range_bytes), kMostRanges);
  if (range_count < kLeastRanges) {
    return;
  }
  context_.window.hold(0, {});  // it may have one of the old copies
  ranges_.assign(range_count, {});
  next_range_ = 0;
  next_copy_ = 0;
  for (Range& range : ranges_) {
    range.begin = offset;
    range.end = offset = std::min(offset + range_bytes, size);
  }

  const unsigned thread_count = std::min(
      core_count_ != 0 ? core_count_ : Cores::of_this_process().usable_count(), kMostThreads);
  if (thread_count < kLeastThreads) {
    return;
  }
  std::atomic<size_t> next = 0;
  // Whatever fails here is left for the walk, which reads those bytes itself and reports it.
  const auto gather_rest = [&](size_t /*thread*/) {
    static_cast<void>(guarded([&] {
      ParserContext own{SourceWindow(context_.window.source(), context_.keyring.opening()),
                        context_.keyring, context_.facts, nullptr};
      const std::unique_ptr<HeaderParser> parser = make_parser_(own);
      for (size_t index = next++; index < ranges_.size(); index = next++) {
        ranges_[index].gather(*parser, own.window, mean_gap);
      }
      return Status();
    }));
  };
  side_by_side("gunrar-headers", thread_count, gather_rest, thread_count);
}

void HeaderGatherer::Range::gather(HeaderParser& parser, SourceWindow& window, uint64_t mean_gap) {
  uint64_t checksummed_bytes = 0;
  uint64_t search_end = std::min(end, begin + kSearchedGaps * mean_gap);
  for (uint64_t offset = parser.find_candidate(begin, search_end); offset < search_end;) {
    const Block block = parser.measure_block(offset);
    checksummed_bytes += block.header_bytes;
    if (checksummed_bytes > kMostHeaderBytes) {
      break;
    }
    if (!block.is_sound()) {
      offset = parser.find_candidate(offset + 1, search_end);
      continue;
    }
    const Bytes header = window.at(offset, block.header_bytes);
    const auto position = static_cast<uint32_t>(bytes.size());
    bytes.insert(bytes.end(), header.begin(), header.end());
    copies.push_back({offset, position, static_cast<uint32_t>(header.size())});
    offset = block.next;
    search_end = std::min(end, saturating_add(offset, kSearchedGaps * mean_gap));
  }
}

Bytes HeaderGatherer::find_copy(uint64_t offset) {
  for (; next_range_ < ranges_.size(); ++next_range_, next_copy_ = 0) {
    const Range& range = ranges_[next_range_];
    for (; next_copy_ < range.copies.size(); ++next_copy_) {
      if (const Range::Copy& copy = range.copies[next_copy_]; copy.offset >= offset) {
        return copy.offset == offset ? Bytes(range.bytes).subspan(copy.position, copy.size)
                                     : Bytes();
      }
    }
  }
  return {};
}

}  // namespace gunrar::archive
