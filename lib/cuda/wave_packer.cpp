#include "cuda/wave_packer.hpp"

#include <algorithm>
#include <utility>

#include "codec/rar29/block_finder.hpp"
#include "codec/rar5/block_split.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kTaskBytes = 512 * kKiB;
// Opening a member costs about as much as copying this many bytes.
constexpr size_t kOpenCostBytes = 2 * kKiB;
constexpr size_t kPrefetchParts = 16;

bool is_staged(const WavePart& part) {
  return part.feed->stager != nullptr && part.feed->stager->copies_bytes();
}

Result<size_t> read_member(const WavePart& part, uint64_t offset, MutableBytes into) {
  return is_staged(part) ? part.feed->stager->read(*part.member, offset, into)
                         : part.member->try_read(offset, into);
}

bool bound_for_host(const WavePart& part) {
  return part.wanted && !part.placement.on_device && part.feed->job.destination->wants_bytes();
}

}  // namespace

WavePacker::WavePacker(const Config& config, Workspace& space, WorkQueue& workers,
                       std::function<WaveCounts&()> claim_counts)
    : config_(config),
      space_(space),
      workers_(workers),
      claim_counts_(std::move(claim_counts)),
      planner_(config, space.states),
      blocks_(space.plan.kept_sequences),
      rar29_splitter_(config, blocks_, space.given_lengths),
      target_bytes_(config.first_wave_bytes) {
  const size_t max_reads = kMaxWaveParts + kWaveBytes / kTaskBytes + 1;
  reads_.reserve(max_reads);
  task_starts_.reserve(max_reads + 1);
}

bool WavePacker::pack(Wave& wave) noexcept {
  planner_.plan(wave, std::min({target_bytes_, kWaveBytes, config_.wave_bytes}));
  if (wave.parts.empty()) {
    return false;
  }
  const Status packed = guarded([&]() -> Status {
    plan_reads(wave);
    GUNRAR_TRY(wave.host_input.reserve(planned_bytes_ + lz::kInputPadding,
                                       kWaveBytes + lz::kInputPadding));
    read_all(wave);
    // The bytes travel while the host looks for their blocks.
    GUNRAR_TRY(config_.checkpoint(Checkpoint::kUpload));
    const Queue& queue = space_.queues.upload;
    GUNRAR_TRY(make_wait(queue, wave.emitted));
    GUNRAR_TRY(copy(wave.device_input.data(), wave.host_input.data(), planned_bytes_, queue));
    if (has_rar29_parts_) {
      find_headers(wave);
    }
    split_all(wave);
    GUNRAR_TRY(copy(wave.blocks.device.data(), wave.blocks.host.data(), wave.block_count, queue));
    GUNRAR_TRY(record(wave.uploaded, queue));
    GUNRAR_TRY(confirm(wave));
    adjust_target(wave);
    return {};
  });
  if (!packed.ok()) {
    space_.quiesce();
    planner_.fail_planned(packed);
    wave.parts.clear();
  }
  return planner_.commit(wave);
}

void WavePacker::plan_reads(const Wave& wave) {
  reads_.clear();
  has_rar29_parts_ = false;
  for (uint32_t index = 0; index < wave.parts.size(); ++index) {
    const WavePart& part = wave.parts[index];
    const uint32_t size = planner_.inputs()[index].size;
    has_rar29_parts_ |= part.codec == Codec::kRar29;
    // A member that several threads will read is opened before they start.
    const bool is_one_read = size <= kTaskBytes;
    if (!is_one_read && !is_staged(part)) {
      part.member->open();
    }
    uint32_t done = 0;
    do {
      const uint32_t slice = std::min<uint32_t>(kTaskBytes, size - done);
      reads_.push_back({.part = index,
                        .offset = done,
                        .size = slice,
                        .filled = 0,
                        .opens_member = is_one_read && !is_staged(part),
                        .fault = {}});
      done += slice;
    } while (done < size);
    planned_bytes_ = part.input_offset + size;
  }
}

void WavePacker::read_all(const Wave& wave) {
  task_starts_.clear();
  size_t cost = kTaskBytes;
  for (size_t i = 0; i < reads_.size(); ++i) {
    if (cost >= kTaskBytes) {
      task_starts_.push_back(i);
      cost = 0;
    }
    cost += reads_[i].size + kOpenCostBytes;
  }
  task_starts_.push_back(reads_.size());
  workers_.for_each(task_starts_.size() - 1, [&](size_t task) {
    const StageTimer timer(wave.parts[reads_[task_starts_[task]].part].feed->job.counters->read_ns);
    for (size_t i = task_starts_[task]; i < task_starts_[task + 1]; ++i) {
      read(wave, reads_[i]);
    }
  });
}

void WavePacker::read(const Wave& wave, Read& read) const {
  const WavePart& part = wave.parts[read.part];
  if (read.opens_member) {
    part.member->open();
  }
  const uint64_t packed_offset = planner_.inputs()[read.part].packed_offset + read.offset;
  const MutableBytes space(wave.host_input.data() + part.input_offset + read.offset, read.size);
  while (read.filled < read.size) {
    const Result<size_t> count =
        read_member(part, packed_offset + read.filled, space.subspan(read.filled));
    if (!count.ok() || *count == 0) {
      read.fault = count.status();
      return;
    }
    read.filled += *count;
  }
}

// A header may reach into the next read, so this waits until all are done. Where a read came short,
// what is found after it is never used.
void WavePacker::find_headers(const Wave& wave) {
  const size_t tasks = task_starts_.size() - 1;
  headers_by_task_.resize(std::max(headers_by_task_.size(), tasks));
  workers_.for_each(tasks, [&](size_t task) {
    const std::span reads(&reads_[task_starts_[task]], task_starts_[task + 1] - task_starts_[task]);
    const StageTimer timer(wave.parts[reads.front().part].feed->job.counters->read_ns);
    std::vector<rar29::BlockHeader>& headers = headers_by_task_[task];
    std::vector<size_t> counts;
    counts.reserve(reads.size());
    headers.clear();
    for (const Read& read : reads) {
      const WavePart& part = wave.parts[read.part];
      const size_t before = headers.size();
      if (part.codec == Codec::kRar29) {
        const Bytes input(wave.host_input.data() + part.input_offset,
                          planner_.inputs()[read.part].size);
        rar29::find_headers(input, read.offset, read.offset + read.filled, headers);
      }
      counts.push_back(headers.size() - before);
    }
    // Only now have they stopped moving.
    for (size_t index = 0, first = 0; index < reads.size(); first += counts[index++]) {
      reads[index].headers = std::span(headers).subspan(first, counts[index]);
    }
  });
}

// Lists the blocks of one part after another, and moves the feeds' cursors. The wave ends with the
// first part that does not reach its member's end, since only its last part may be left open.
void WavePacker::split_all(Wave& wave) {
  blocks_.start(wave);
  rar29_splitter_.start();
  wave.last_table_set = BlockRecord::kCarriedTables;
  wave.wide_distances = false;
  wave.bound_for_host = false;
  size_t next_read = 0;
  for (size_t index = 0; index < wave.parts.size(); ++index) {
    WavePart& part = wave.parts[index];
    Cursor& cursor = part.feed->cursor;
    if (index == 0 || part.starts_stream) {
      table_set_ = cursor.has_tables ? BlockRecord::kCarriedTables : BlockRecord::kNoTables;
    }
    if (index + kPrefetchParts < wave.parts.size()) {
      const WavePart& coming = wave.parts[index + kPrefetchParts];
      __builtin_prefetch(wave.host_input.data() + coming.input_offset);
      __builtin_prefetch(coming.member);
    }
    if (has_rar29_parts_) {
      rar29_splitter_.note_start(cursor, part);
    }
    cursor.has_parts = true;
    part.first_block = wave.block_count;
    part.first_stretch = wave.stretch_count;
    part.ends_member = split(wave, part, next_read);
    part.end_block = wave.block_count;
    part.end_stretch = wave.stretch_count;
    if (part.end_block != part.first_block) {
      part.first_stretch += std::exchange(cursor.done_stretches, 0);
    }
    wave.wide_distances |= part.dictionary_size > lz::kMaxNarrowDictionary;
    wave.bound_for_host = wave.bound_for_host || bound_for_host(part);
    if (!part.ends_member) {
      part.ends_stream = false;
      if (index + 1 != wave.parts.size()) {
        wave.parts.resize(index + 1);
        wave.metering.reset();
      }
    } else {
      cursor.end_member(part.ends_stream);
    }
  }
  wave.short_blocks_apart = blocks_.short_count() >= config_.many_short_blocks;
}

// Returns whether the member ended.
bool WavePacker::split(Wave& wave, WavePart& part, size_t& next_read) {
  const uint32_t index = reads_[next_read].part;
  size_t filled = 0;
  const Read* short_read = nullptr;
  part_headers_.clear();
  for (; next_read < reads_.size() && reads_[next_read].part == index; ++next_read) {
    if (const Read& read = reads_[next_read]; short_read == nullptr) {
      filled += read.filled;
      short_read = read.filled < read.size ? &read : nullptr;
      part_headers_.push_back(read.headers);
    }
  }
  const uint64_t end_offset = part.feed->cursor.packed_offset + filled;
  const auto why_it_ends = [&] {
    // If the rest is in a missing volume, only a read past the end says so.
    uint8_t byte = 0;
    return short_read != nullptr ? short_read->fault
                                 : read_member(part, end_offset, {&byte, 1}).status();
  };
  const PartInput input{{wave.host_input.data() + part.input_offset, filled},
                        short_read != nullptr || planner_.inputs()[index].ends_member,
                        std::cref(why_it_ends)};
  return part.codec == Codec::kRar29 ? rar29_splitter_.split(wave, part, input, part_headers_)
                                     : split_rar5(wave, part, input);
}

bool WavePacker::split_rar5(Wave& wave, WavePart& part, const PartInput& input) {
  Cursor& cursor = part.feed->cursor;
  const rar5::Split split = rar5::split_blocks(input.bytes, [&](const rar5::Block& block) {
    if (!BlockList::has_room(wave, block.bit_count)) {
      return false;
    }
    if (block.has_tables) {
      table_set_ = wave.block_count + 1;
      wave.last_table_set = table_set_;
      cursor.has_tables = true;
    }
    blocks_.add(wave, part, block.offset * 8, block.bit_count, table_set_);
    return true;
  });
  if (split.end == rar5::SplitEnd::kRefused ||
      (split.end == rar5::SplitEnd::kNeedsInput && !input.is_final)) {
    cursor.packed_offset += split.consumed_bytes;
    cursor.needed_bytes = std::max<size_t>(split.needed_bytes, rar5::kMaxBlockHeaderBytes);
    return false;
  }
  if (split.end == rar5::SplitEnd::kNeedsInput) {
    part.member->fail_input(input.why_it_ends());
  }
  if (split.end != rar5::SplitEnd::kLastBlock && split.consumed_bytes != input.bytes.size()) {
    part.member->fail_split();
  }
  return true;
}

Status WavePacker::confirm(Wave& wave) {
  wave.is_counted = wave.has_rar29;
  if (!wave.has_rar29) {
    return {};
  }
  wave.counts = wave.counts != nullptr ? wave.counts : &claim_counts_();
  return count_and_confirm(config_, space_, rar29_splitter_, wave);
}

// Tiny blocks fill the tables before the bytes, and a wrong guess ends a wave early. Reading no
// more than twice what was used keeps the rereading in proportion.
void WavePacker::adjust_target(const Wave& wave) {
  const size_t last = wave.parts.size() - 1;
  const WavePart& part = wave.parts[last];
  const WavePlanner::Input& input = planner_.inputs()[last];
  const size_t used_bytes =
      part.input_offset +
      (part.ends_member ? input.size : part.feed->cursor.packed_offset - input.packed_offset);
  target_bytes_ = used_bytes < planned_bytes_ / 2 ? std::max(2 * used_bytes, kTaskBytes)
                                                  : 2 * std::min(target_bytes_, kWaveBytes);
}

}  // namespace gunrar::gpu
