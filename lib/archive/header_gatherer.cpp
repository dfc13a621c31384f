#include "archive/header_gatherer.hpp"

#include <algorithm>
#include <atomic>

#include "base/cores.hpp"
#include "base/large_blocks.hpp"

namespace gunrar::archive {
namespace {

constexpr uint64_t kSampleHeaders = 128;
// Between headers that lie further apart, the search for a range's first would cost more than the
// helper saves.
constexpr uint64_t kMostMeanGapBytes = 256 * kKiB;
constexpr uint64_t kHeadersPerRange = 256;
// Fewer ranges are not worth starting threads for.
constexpr uint64_t kLeastRanges = 6;
constexpr uint64_t kMostRanges = 1024;
// The helpers do more work in all than the walk would, so a few gain nothing.
constexpr unsigned kLeastThreads = 4;
constexpr unsigned kMostHelpers = 15;
// A helper gives up on a range once it has kept this many headers or checksummed this much, or has
// searched this many mean gaps in vain. So it reads little of a large member that comes next.
constexpr size_t kMostRangeHeaders = 16 * kHeadersPerRange;
constexpr uint64_t kMostHeaderBytes = 512 * kKiB;
constexpr uint64_t kSearchedGaps = 32;
// No further range is begun once this many headers are waiting, which bounds their memory.
constexpr size_t kMostHeaders = 48 * 1024;
// With what the resource adds, this is one huge page.
constexpr size_t kFirstMemoryBytes = 2 * kMiB - kKiB;
constexpr size_t kPrefetchBytes = 2 * kKiB;

}  // namespace

std::optional<Block> HeaderGatherer::take(uint64_t offset, FileHeader& file) {
  if (++header_count_ >= kSampleHeaders && offset >= end_) {
    const uint64_t mean_gap = (offset - counted_from_) / header_count_;
    if (mean_gap != 0 && mean_gap <= kMostMeanGapBytes) {
      start(offset, mean_gap);
    }
    counted_from_ = offset;
    header_count_ = 0;
  }
  for (; next_range_ < ranges_.size() && ranges_[next_range_].begin <= offset; ++next_range_) {
    Range& range = ranges_[next_range_];
    if (setup_.awaits_helpers) {
      range.is_done.wait(false);
    }
    if (!range.is_done) {
      if (offset < range.end) {
        return std::nullopt;
      }
      continue;
    }
    if (!range.headers) {
      end_ = range.begin;
      next_range_ = ranges_.size();
      break;
    }
    for (auto& headers = range.headers; !headers->empty(); headers->pop_front()) {
      Parsed& parsed = headers->front();
      if (parsed.offset > offset) {
        return std::nullopt;
      }
      if (parsed.offset == offset) {
        // Another core wrote the headers, one after another.
        const auto coming = reinterpret_cast<uintptr_t>(&parsed) + kPrefetchBytes;
        for (size_t line = 0; line < sizeof(Parsed) + 2 * kCacheLineBytes;
             line += kCacheLineBytes) {
          __builtin_prefetch(reinterpret_cast<const void*>(coming + line), 1);
        }
        // The name is copied, since `file` keeps its own allocator.
        file = std::move(parsed.file);
        return Block{Block::Kind::kFile, parsed.next};
      }
    }
  }
  return std::nullopt;
}

void HeaderGatherer::start(uint64_t offset, uint64_t mean_gap) {
  const uint64_t size = context_.window.source().size();
  const uint64_t range_bytes = kHeadersPerRange * mean_gap;
  const uint64_t range_count = std::min(divide_up(size - offset, range_bytes), kMostRanges);
  if (range_count < kLeastRanges) {
    return;
  }
  const Cores cores = Cores::of_this_process();
  const unsigned core_count = setup_.core_count != 0 ? setup_.core_count : cores.usable_count();
  end_ = size;
  if (core_count < kLeastThreads) {
    return;
  }
  stop();
  ranges_.clear();
  memories_.clear();
  next_range_ = 0;
  // Without a thread or the memory for this, the walk goes on alone.
  const Status started = guarded([&] {
    while (ranges_.size() < range_count) {
      Range& range = ranges_.emplace_back();
      range.begin = offset;
      range.end = offset = std::min(offset + range_bytes, size);
    }
    while (memories_.size() < std::min<size_t>({core_count - 1, kMostHelpers, range_count})) {
      memories_.emplace_back(kFirstMemoryBytes, large_blocks());
    }
    gathering_ = cores.start_thread(
        "gunrar-headers", [this, facts = context_.facts, mean_gap] { gather(facts, mean_gap); });
    return Status();
  });
  if (started.ok()) {
    end_ = offset;
  } else {
    ranges_.clear();
  }
}

void HeaderGatherer::stop() noexcept {
  if (gathering_.joinable()) {
    is_stopping_ = true;
    gathering_.join();
    is_stopping_ = false;
  }
}

// Whatever fails here is left for the walk, which reads those bytes itself and reports it.
void HeaderGatherer::gather(const VolumeFacts& facts, uint64_t mean_gap) noexcept {
  std::atomic<size_t> next = 0;
  std::atomic<size_t> kept_count = 0;
  const auto hand_over = [](Range& range) {
    range.is_done = true;
    range.is_done.notify_one();
  };
  const auto gather_rest = [&](size_t thread) {
    ParserContext own{SourceWindow(context_.window.source(), context_.keyring.opening()),
                      context_.keyring, facts, context_.charset};
    const std::unique_ptr<HeaderParser> parser = make_parser_(own);
    for (size_t index = 0;
         !is_stopping_ && kept_count < kMostHeaders && (index = next++) < ranges_.size();) {
      Range& range = ranges_[index];
      const auto& headers = range.headers.emplace(&memories_[thread]);
      range.gather(*parser, own.window, mean_gap);
      kept_count += headers.size();
      hand_over(range);
    }
  };
  static_cast<void>(guarded([&] {
    side_by_side("gunrar-headers", memories_.size(), gather_rest, memories_.size());
    return Status();
  }));
  std::ranges::for_each(ranges_, hand_over);
}

void HeaderGatherer::Range::gather(HeaderParser& parser, SourceWindow& window, uint64_t mean_gap) {
  std::pmr::list<Parsed>& kept = headers.value();
  std::pmr::memory_resource& memory = *kept.get_allocator().resource();
  // A header joins the others only when it is known to be whole, since parsing may throw.
  std::pmr::list<Parsed> latest(&memory);
  uint64_t checksummed_bytes = 0;
  uint64_t search_end = std::min(end, begin + kSearchedGaps * mean_gap);
  for (uint64_t offset = parser.find_candidate(begin, search_end);
       offset < search_end && kept.size() < kMostRangeHeaders &&
       checksummed_bytes < kMostHeaderBytes;) {
    latest.clear();
    Parsed& parsed = latest.emplace_back(offset, memory);
    const Block block = parser.read_block(offset, parsed.file);
    checksummed_bytes += std::max<uint64_t>(block.header_bytes, block.is_sound() ? 0 : kKiB);
    if (!window.failure().ok()) {
      break;
    }
    if (!block.is_sound()) {
      offset = parser.find_candidate(offset + 1, search_end);
      continue;
    }
    if (block.kind == Block::Kind::kFile) {
      // An old symlink's target is its data, which is not checksummed but takes memory too.
      checksummed_bytes += parsed.file.entry.link_target.size();
      parsed.next = block.next;
      kept.splice(kept.end(), latest);
    }
    offset = block.next;
    search_end = std::min(end, saturating_add(offset, kSearchedGaps * mean_gap));
  }
}

}  // namespace gunrar::archive
