#include "cuda/deliver/slab_downloader.hpp"

#include <algorithm>
#include <utility>

namespace gunrar::gpu {
namespace {

// Bytes that nobody wants are downloaded too, if the gap is no longer than this.
constexpr int32_t kMaxGapBytes = 256 * kKiB;
constexpr size_t kPrefetchParts = 8;

}  // namespace

void SlabDownloader::Download::plan(const Slab& from, size_t number, int32_t buffer_bytes) {
  parts.clear();
  transfers.assign(1, {});
  for (uint32_t i = 0; i < from.parts.size(); ++i) {
    const SlabPart& part = from.parts[i];
    if (i + kPrefetchParts < from.parts.size()) {
      prefetch_object(*from.parts[i + kPrefetchParts].member);
    }
    const bool staged =
        !part.is_dropped && part.size() != 0 &&
        (part.hash != nullptr ? !part.placed && part.feed->job.destination->wants_bytes()
                              : part.member->needs_bytes(part.placed));
    ByteRange left = staged ? part.range : ByteRange{};
    do {
      ByteRange taken{};
      if (staged) {
        // A part is split only if no buffer could hold it, so few files are half written at a
        // time.
        const ByteRange held = transfers.back().range;
        if (held.begin != held.end &&
            (left.begin - held.end > kMaxGapBytes || left.end - held.begin > buffer_bytes)) {
          transfers.push_back({{}, parts.size(), 0});
        }
        ByteRange& range = transfers.back().range;
        range.begin = range.begin == range.end ? left.begin : range.begin;
        range.end = std::min(left.end, range.begin + buffer_bytes);
        taken = {left.begin, range.end};
        left.begin = range.end;
      }
      parts.push_back({i, taken, left.begin == left.end});
      transfers.back().end_part = parts.size();
    } while (left.begin != left.end);
  }
  first_number = number;
  started_count = 0;
  slab = &from;
}

Status SlabDownloader::begin(const Slab& slab) {
  GUNRAR_ASSERT(next_.slab == nullptr || next_.slab == &slab);
  if (next_.slab == nullptr) {
    next_.plan(slab, current_.end_number(), static_cast<int32_t>(space_.plan.download_bytes));
  }
  std::swap(current_, next_);
  next_.slab = nullptr;
  return fill_buffers(current_.first_number);
}

Result<const uint8_t*> SlabDownloader::await(size_t index) {
  const size_t number = current_.first_number + index;
  GUNRAR_TRY(fill_buffers(number));
  const DownloadBuffer& buffer = space_.download_buffers[number % kDownloadBuffers];
  if (const ByteRange range = current_.transfers[index].range; range.begin != range.end) {
    GUNRAR_TRY(synchronize(buffer.filled));
  }
  return buffer.memory.data();
}

// The transfers before `first_number` are done with.
Status SlabDownloader::fill_buffers(size_t first_number) {
  const size_t end_number = first_number + kDownloadBuffers;
  GUNRAR_TRY(start_transfers(current_, end_number));
  if (current_.end_number() >= end_number) {
    return {};
  }
  if (next_.slab == nullptr) {
    const Slab* waiting = waiting_slabs_.peek();
    if (waiting == nullptr || !waiting->launched) {
      return {};
    }
    next_.plan(*waiting, current_.end_number(), static_cast<int32_t>(space_.plan.download_bytes));
  }
  // A failure here is not the current slab's. The transfer is tried again when its slab begins.
  static_cast<void>(start_transfers(next_, end_number));
  return {};
}

Status SlabDownloader::start_transfers(Download& download, size_t end_number) {
  const Queue& queue = space_.queues.staging;
  const size_t end = std::min(end_number, download.end_number()) - download.first_number;
  for (size_t& index = download.started_count; index < end; ++index) {
    const ByteRange range = download.transfers[index].range;
    if (const size_t size = range.end - range.begin; size != 0) {
      DownloadBuffer& buffer =
          space_.download_buffers[(download.first_number + index) % kDownloadBuffers];
      GUNRAR_TRY(buffer.memory.reserve(size, space_.plan.download_bytes));
      GUNRAR_TRY(make_wait(queue, download.slab->marks[Slab::kFiltered]));
      GUNRAR_TRY(
          copy(buffer.memory.data(), download.slab->bytes.data() + range.begin, size, queue));
      GUNRAR_TRY(record(buffer.filled, queue));
    }
  }
  return {};
}

}  // namespace gunrar::gpu
