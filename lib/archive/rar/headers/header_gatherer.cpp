#include "archive/rar/headers/header_gatherer.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/prefetch.hpp"
#include "os/cores.hpp"
#include "scheduling/parallel_for.hpp"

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
constexpr size_t kPrefetchHeaders = 12;

}  // namespace

HeaderGatherer::HeaderGatherer(ParserContext& context, MakeParser make_parser, HeaderMemory& memory,
                               Setup setup)
    : context_(context),
      make_parser_(std::move(make_parser)),
      memory_(memory),
      setup_(std::move(setup)) {}

HeaderGatherer::~HeaderGatherer() {
  stop();
}

HeaderGatherer::Parsed* HeaderGatherer::find(uint64_t offset) {
  if (++header_count_ >= kSampleHeaders && offset >= end_) {
    const uint64_t mean_gap = (offset - counted_from_) / header_count_;
    if (mean_gap != 0 && mean_gap <= kMostMeanGapBytes) {
      start(offset, mean_gap);
    }
    counted_from_ = offset;
    header_count_ = 0;
  }
  for (; next_range_ < ranges_.size() && ranges_[next_range_].begin <= offset;
       ++next_range_, next_header_ = 0) {
    Range& range = ranges_[next_range_];
    if (setup_.awaits_helpers) {
      range.is_done.wait(false);
    }
    if (!range.is_done) {
      if (offset < range.end) {
        return nullptr;
      }
      continue;
    }
    if (!range.headers) {
      end_ = range.begin;
      next_range_ = ranges_.size();
      break;
    }
    auto& headers = *range.headers;
    for (; next_header_ < headers.size() && headers[next_header_].offset <= offset;
         ++next_header_) {
      // The coming headers are still in the cache of the helper's core.
      const size_t end = std::min(next_header_ + kPrefetchHeaders, headers.size());
      for (size_t coming = next_header_ == 0 ? 0 : end - 1; coming < end; ++coming) {
        prefetch_line(&headers[coming].file->data_offset);
        prefetch_for_writing(&headers[coming].file->entry, 1);
      }
      if (headers[next_header_].offset == offset) {
        memory_.note_headers_used(1);
        return &headers[next_header_++];
      }
    }
    if (next_header_ != headers.size()) {
      break;
    }
    headers.clear();  // while they are in the cache
  }
  return nullptr;
}

const HeaderGatherer::Run* HeaderGatherer::find_run(uint64_t offset) {
  size_t index = next_range_;
  while (index < ranges_.size() && ranges_[index].end <= offset) {
    ++index;
  }
  if (index == ranges_.size()) {
    return nullptr;
  }
  const Range& range = ranges_[index];
  if (setup_.awaits_helpers) {
    range.is_done.wait(false);
  }
  if (!range.is_done || !range.run || range.run->headers.front().offset != offset) {
    return nullptr;
  }
  next_range_ = index;
  next_header_ = 0;
  return &*range.run;
}

void HeaderGatherer::pass(const Run& run) {
  header_count_ += run.headers.size();
  memory_.note_headers_used(run.headers.size());
  ranges_[next_range_++].headers.reset();
}

void HeaderGatherer::start(uint64_t offset, uint64_t mean_gap) {
  const uint64_t size = context_.window.source().size();
  const uint64_t range_bytes = kHeadersPerRange * mean_gap;
  const uint64_t range_count = std::min(divide_up(size - offset, range_bytes), kMostRanges);
  if (range_count < kLeastRanges) {
    return;
  }
  const unsigned threads = thread_count(setup_.threads);
  end_ = size;
  if (threads < kLeastThreads || !memory_.may_helpers_go_on()) {
    return;
  }
  stop();
  ranges_.clear();
  arenas_.clear();
  next_range_ = next_header_ = 0;
  // Without a thread or the memory for this, the walk goes on alone.
  const Status started = guarded([&] {
    ranges_ = std::vector<Range>(range_count);
    for (Range& range : ranges_) {
      range.begin = offset;
      range.end = offset = std::min(offset + range_bytes, size);
    }
    while (arenas_.size() < std::min<size_t>({threads - 1, kMostHelpers, range_count})) {
      arenas_.push_back(&memory_.helper_arena(arenas_.size()));
    }
    // That thread starts the other helpers and joins them, so that the walk waits for neither.
    gathering_ = Cores::of_this_process().start_thread(
        "gunrar-worker", [this, facts = context_.facts, mean_gap] { gather(facts, mean_gap); });
    return Status();
  });
  if (started.ok()) {
    end_ = offset;
  } else {
    ranges_.clear();
  }
}

void HeaderGatherer::stop() noexcept {
  is_stopping_ = true;
  if (gathering_.joinable()) {
    gathering_.join();
  }
  is_stopping_ = false;
}

// Whatever fails here is left for the walk, which reads those bytes itself and reports it.
void HeaderGatherer::gather(const VolumeFacts& facts, uint64_t mean_gap) noexcept {
  std::atomic<size_t> next = 0;
  const auto hand_over = [](Range& range) {
    range.is_done = true;
    range.is_done.notify_one();
  };
  const auto gather_rest = [&](size_t thread) {
    ParserContext own{SourceWindow(context_.window.source(), context_.keyring.opening()),
                      context_.keyring, facts, context_.charset};
    const std::unique_ptr<HeaderParser> parser = make_parser_(own);
    for (size_t index = 0;
         !is_stopping_ && memory_.may_helpers_go_on() && (index = next++) < ranges_.size();) {
      Range& range = ranges_[index];
      range.gather(*parser, own.window, *arenas_[thread], mean_gap);
      range.make_run(setup_);
      hand_over(range);
    }
    return Status();
  };
  static_cast<void>(guarded([&] {
    const auto queue = setup_.scheduler != nullptr ? setup_.scheduler->make_queue() : nullptr;
    std::optional<WorkQueue::Scope> scope;
    if (queue != nullptr) {
      scope.emplace(*queue);
    }
    return parallel_for(arenas_.size(), arenas_.size(), gather_rest);
  }));
  std::ranges::for_each(ranges_, hand_over);
}

void HeaderGatherer::Range::gather(HeaderParser& parser, SourceWindow& window,
                                   std::pmr::memory_resource& memory, uint64_t mean_gap) {
  std::pmr::vector<Parsed>& found = headers.emplace(&memory);
  found.reserve(kHeadersPerRange * 5 / 4);
  KeptHeader file;
  uint64_t checksummed_bytes = 0;
  uint64_t search_end = std::min(end, begin + kSearchedGaps * mean_gap);
  for (uint64_t offset = parser.find_usual_member(begin, search_end);
       offset < search_end && found.size() < kMostRangeHeaders &&
       checksummed_bytes < kMostHeaderBytes;) {
    if (file) {
      file->reset();
    } else {
      file = make_header(memory);
    }
    const HeaderBlock block = parser.read_block(offset, *file);
    checksummed_bytes += std::max<uint64_t>(block.header_bytes, block.is_sound() ? 0 : kKiB);
    if (!window.failure().ok()) {
      break;
    }
    if (!block.is_sound()) {
      offset = parser.find_usual_member(offset + 1, search_end);
      continue;
    }
    if (block.kind == HeaderBlock::Kind::kFile) {
      // An old symlink's target is its data, which is not checksummed but takes memory too.
      checksummed_bytes += file->entry.link_target.size();
      found.push_back({offset, block.next, std::exchange(file, {})});
    }
    offset = block.next;
    search_end = std::min(end, saturating_add(offset, kSearchedGaps * mean_gap));
  }
}

void HeaderGatherer::Range::make_run(const Setup& setup) {
  Run made{.headers = *headers, .summary = {}, .hints = {}};
  if (made.headers.empty() || !setup.prepare) {
    return;
  }
  uint64_t offset = made.headers.front().offset;
  for (const Parsed& parsed : made.headers) {
    if (parsed.offset != std::exchange(offset, parsed.next) || !setup.prepare(*parsed.file)) {
      return;
    }
    made.summary.add(parsed.file->entry);
    made.hints.add(MemberHints::of(*parsed.file));
  }
  run = made;
}

}  // namespace gunrar::archive
