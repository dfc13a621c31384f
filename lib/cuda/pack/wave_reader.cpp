#include "cuda/pack/wave_reader.hpp"

#include <algorithm>
#include <cstring>

#include "archive/source/source.hpp"
#include "base/prefetch.hpp"
#include "base/uncached_copy.hpp"
#include "cuda/in_groups.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kReadTaskBytes = 512 * kKiB;
// Opening a member costs about as much as copying this many bytes.
constexpr size_t kOpenCostBytes = 2 * kKiB;
// Bytes enter the wave by uncached copies, so those that must be read or decrypted first pass
// through a scratch buffer that fits a core's cache. H100, from memory or a path to pinned memory:
// 4 to 6% faster than filling the wave directly on `text`, and 7 to 11% on `small`.
constexpr size_t kScratchBytes = 96 * kKiB;
constexpr size_t kMostGapBytes = 4 * kKiB;

// Up to `size` of the part's bytes from `offset` on, where they lie in memory or else in `scratch`.
Result<Bytes> fetch(const WavePart& part, size_t offset, size_t size, MutableBytes scratch) {
  const uint64_t start = part.packed_offset + offset;
  const bool is_staged = part.feed->is_staged();
  if (const Bytes view = is_staged ? Bytes() : part.member->view(); start + size <= view.size()) {
    return view.subspan(start, size);
  }
  // A piece that ended inside a cipher block would take further reads, so pieces end at multiples
  // of the scratch buffer's size.
  const MutableBytes into = scratch.first(std::min(size, scratch.size() - start % scratch.size()));
  const Result<size_t> count = is_staged ? part.feed->stager->read(*part.member, start, into)
                                         : part.member->try_read(start, into);
  GUNRAR_TRY(count);
  return Bytes(into.first(*count));
}

}  // namespace

void WaveReader::read(const Wave& wave) {
  plan_reads(wave);
  const auto cost_of = [](const Read& read) { return read.size + kOpenCostBytes; };
  for_each_group(workers_, std::span(reads_), kReadTaskBytes, cost_of, [&](std::span<Read> reads) {
    const StageTimer timer(wave.parts[reads.front().part].feed->job.counters->read_ns);
    for (Read& read : reads) {
      if (const WavePart& part = wave.parts[read.part]; read.opens_member) {
        part.member->open();
        read.place = part.member->place_in_file();
        read.place.offset += part.packed_offset;
      }
    }
    const auto memory = std::make_unique_for_overwrite<uint8_t[]>(kScratchBytes);
    const MutableBytes scratch(memory.get(), kScratchBytes);
    for (std::span rest = reads; !rest.empty();) {
      rest = rest.subspan(fill_neighbours(wave, rest, scratch));
    }
    for (Read& read : reads) {
      fill(wave, read, scratch);
    }
    fence_uncached_copies();
  });
}

void WaveReader::plan_reads(const Wave& wave) {
  reads_.clear();
  for (uint32_t index = 0; index < wave.parts.size(); ++index) {
    const WavePart& part = wave.parts[index];
    // A member that several threads will read is opened before they start.
    const bool is_one_read = part.input_size <= kReadTaskBytes;
    if (!is_one_read && !part.feed->is_staged()) {
      part.member->open();
    }
    uint32_t done = 0;
    do {
      const uint32_t slice = std::min<uint32_t>(kReadTaskBytes, part.input_size - done);
      reads_.push_back({.part = index,
                        .offset = done,
                        .size = slice,
                        .filled = 0,
                        .opens_member = is_one_read && !part.feed->is_staged(),
                        .place = {},
                        .fault = {}});
      done += slice;
    } while (done < part.input_size);
  }
}

// Threads that read one file contend for its descriptor in the kernel. So one call fills as many of
// the first reads as lie close together in a file. Returns how many it has looked at. If the call
// fails, fill() finds out which member is at fault. H100, 400 MB of small files: 6 to 9% faster.
size_t WaveReader::fill_neighbours(const Wave& wave, std::span<Read> reads, MutableBytes scratch) {
  const StoredPlace start = reads.front().place;
  uint64_t end = start.offset;
  size_t count = 0;
  for (; start.volume != nullptr && count < reads.size(); ++count) {
    const StoredPlace place = reads[count].place;
    if (place.volume != start.volume || place.offset - end > kMostGapBytes ||
        place.offset + reads[count].size - start.offset > scratch.size()) {
      break;
    }
    end = place.offset + reads[count].size;
  }
  if (count < 2) {
    return 1;
  }
  if (start.volume->read(start.offset, scratch.first(end - start.offset)).ok()) {
    // Their parts follow each other in the wave. Closing the gaps here leaves one uncached copy,
    // and so only two cache lines that it fills in part.
    size_t size = 0;
    for (Read& read : reads.first(count)) {
      std::memmove(scratch.data() + size, scratch.data() + (read.place.offset - start.offset),
                   read.size);
      read.filled = read.size;
      size += read.size;
    }
    copy_uncached(scratch.first(size),
                  wave.host_input.data() + wave.parts[reads.front().part].input_offset);
  }
  return count;
}

void WaveReader::fill(const Wave& wave, Read& read, MutableBytes scratch) {
  while (read.filled < read.size) {
    const Result<Bytes> piece =
        fetch(wave.parts[read.part], read.offset + read.filled, read.size - read.filled, scratch);
    if (!piece.ok() || piece->empty()) {
      read.fault = piece.status();
      return;
    }
    copy_uncached(*piece, wave.host_input.data() + wave.parts[read.part].input_offset +
                              read.offset + read.filled);
    read.filled += piece->size();
  }
}

PartInput WaveReader::take_input(const Wave& wave) {
  const uint32_t index = reads_[next_read_].part;
  const WavePart& part = wave.parts[index];
  // Other cores have written to these.
  if (constexpr size_t kPrefetchReads = 16; next_read_ + kPrefetchReads < reads_.size()) {
    prefetch_line(&reads_[next_read_ + kPrefetchReads]);
  }
  uint32_t filled = 0;
  const Read* short_read = nullptr;
  for (; next_read_ < reads_.size() && reads_[next_read_].part == index; ++next_read_) {
    if (const Read& read = reads_[next_read_]; short_read == nullptr) {
      filled += read.filled;
      short_read = read.filled < read.size ? &read : nullptr;
    }
  }
  return {.wave_bytes = wave.host_input.data(),
          .first_bit = part.input_offset * 8,
          .end_bit = (part.input_offset + filled) * 8,
          .is_final = short_read != nullptr || part.has_last_input,
          .part = &part,
          .short_read = short_read != nullptr ? &short_read->fault : nullptr};
}

// If the rest is in a missing volume, only a read past the end says so.
Status PartInput::why_it_ends() const {
  uint8_t byte = 0;
  return short_read != nullptr ? *short_read
                               : fetch(*part, part->input_size, 1, {&byte, 1}).status();
}

}  // namespace gunrar::gpu
