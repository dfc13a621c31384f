#include "cuda/deliver/slab_downloader.hpp"

#include <algorithm>

namespace gunrar::gpu {
namespace {

// Bytes that nobody wants are downloaded too, if the gap is no longer than this.
constexpr int32_t kMaxGapBytes = 256 * kKiB;

}  // namespace

Status SlabDownloader::begin(const Slab& slab) {
  slab_ = &slab;
  parts_.clear();
  transfers_.assign(1, {});
  started_count_ = 0;
  for (uint32_t index = 0; index < slab.parts.size(); ++index) {
    const SlabPart& part = slab.parts[index];
    // Looking at each member would be a cache miss for each.
    const bool is_needed = part.wanted && !part.is_dropped && part.size() != 0 &&
                           (part.may_have_blake2 && part.hash == SlabPart::kNoHash
                                ? part.member->needs_bytes(part.placed)
                                : !part.placed && part.feed->job.destination->wants_bytes());
    if (is_needed) {
      add(index, part.range);
    } else {
      parts_.push_back({index, {}, true});
      transfers_.back().end_part = parts_.size();
    }
  }
  return start_transfers(0);
}

// A part is split only if no buffer could hold it, so few files are half written at a time.
void SlabDownloader::add(uint32_t index, ByteRange range) {
  const auto buffer_bytes = static_cast<int32_t>(space_.plan.download_bytes);
  while (range.begin != range.end) {
    if (const ByteRange held = transfers_.back().range;
        held.begin != held.end &&
        (range.begin - held.end > kMaxGapBytes || range.end - held.begin > buffer_bytes)) {
      transfers_.push_back({{}, parts_.size(), 0});
    }
    ByteRange& held = transfers_.back().range;
    held.begin = held.begin == held.end ? range.begin : held.begin;
    held.end = std::min(range.end, held.begin + buffer_bytes);
    parts_.push_back({index, {range.begin, held.end}, held.end == range.end});
    transfers_.back().end_part = parts_.size();
    range.begin = held.end;
  }
}

Result<const uint8_t*> SlabDownloader::await(size_t index) {
  GUNRAR_TRY(start_transfers(index));
  const DownloadBuffer& buffer = space_.download_buffers[index % kDownloadBuffers];
  if (const ByteRange range = transfers_[index].range; range.begin != range.end) {
    GUNRAR_TRY(synchronize(buffer.filled));
  }
  return buffer.memory.data();
}

// The buffers of the transfers before `first_unused` are free.
Status SlabDownloader::start_transfers(size_t first_unused) {
  const Queue& queue = space_.queues.staging;
  const size_t end = std::min(first_unused + kDownloadBuffers, transfers_.size());
  for (; started_count_ < end; ++started_count_) {
    const ByteRange range = transfers_[started_count_].range;
    if (const size_t size = range.end - range.begin; size != 0) {
      DownloadBuffer& buffer = space_.download_buffers[started_count_ % kDownloadBuffers];
      GUNRAR_TRY(buffer.memory.reserve(size, space_.plan.download_bytes));
      GUNRAR_TRY(make_wait(queue, slab_->marks[Slab::kFiltered]));
      GUNRAR_TRY(copy(buffer.memory.data(), slab_->bytes.data() + range.begin, size, queue));
      GUNRAR_TRY(record(buffer.filled, queue));
    }
  }
  return {};
}

}  // namespace gunrar::gpu
