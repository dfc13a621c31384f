#include "cuda/wave_packer.hpp"

#include <algorithm>
#include <utility>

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

WavePacker::WavePacker(const Config& config, Workspace& space, WorkQueue& workers)
    : config_(config),
      space_(space),
      workers_(workers),
      planner_(config, space.states),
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
    GUNRAR_TRY(wave.host_input.reserve(planned_bytes_, kWaveBytes));
    read_all(wave);
    split_all(wave);
    return upload(wave);
  });
  if (!packed.ok()) {
    planner_.fail_planned(packed);
    wave.parts.clear();
  }
  return planner_.commit(wave);
}

void WavePacker::plan_reads(const Wave& wave) {
  reads_.clear();
  for (uint32_t index = 0; index < wave.parts.size(); ++index) {
    const WavePart& part = wave.parts[index];
    const uint32_t size = planner_.inputs()[index].size;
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

// Lists the blocks of one part after another, and moves the feeds' cursors. The wave ends with the
// first part that does not reach its member's end, since only its last part may be left open.
void WavePacker::split_all(Wave& wave) {
  wave.block_count = 0;
  wave.stretch_count = 0;
  wave.last_table_set = BlockRecord::kCarriedTables;
  wave.wide_distances = false;
  wave.bound_for_host = false;
  used_bytes_ = 0;
  short_block_count_ = 0;
  kept_count_ = 0;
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
    cursor.has_parts = true;
    part.first_block = wave.block_count;
    part.first_stretch = wave.stretch_count;
    part.ends_member = split(wave, part, next_read);
    part.end_block = wave.block_count;
    part.end_stretch = wave.stretch_count;
    if (part.end_block != part.first_block) {
      part.first_stretch += std::exchange(cursor.done_stretches, 0);
    }
    wave.wide_distances |= part.dictionary_size > rar5::kMaxNarrowDictionary;
    wave.bound_for_host = wave.bound_for_host || bound_for_host(part);
    if (!part.ends_member) {
      part.ends_stream = false;
      if (index + 1 != wave.parts.size()) {
        wave.parts.resize(index + 1);
        wave.metering.reset();
      }
    } else if (part.ends_stream) {
      cursor = {.stream = cursor.stream + 1};
    } else {
      ++cursor.member;
      cursor.packed_offset = 0;
      cursor.needed_bytes = rar5::kMaxBlockHeaderBytes;
      cursor.done_stretches = 0;
    }
  }
  wave.short_blocks_apart = short_block_count_ >= config_.many_short_blocks;
  // Tiny blocks fill the tables before the bytes. Reading no more than twice what was used keeps
  // the rereading in proportion.
  const bool cut_short = used_bytes_ < planned_bytes_ / 2;
  target_bytes_ =
      cut_short ? std::max(2 * used_bytes_, kTaskBytes) : 2 * std::min(target_bytes_, kWaveBytes);
}

// Returns whether the member ended.
bool WavePacker::split(Wave& wave, WavePart& part, size_t& next_read) {
  const uint32_t index = reads_[next_read].part;
  size_t filled = 0;
  const Read* short_read = nullptr;
  for (; next_read < reads_.size() && reads_[next_read].part == index; ++next_read) {
    if (const Read& read = reads_[next_read]; short_read == nullptr) {
      filled += read.filled;
      short_read = read.filled < read.size ? &read : nullptr;
    }
  }
  const rar5::Split split =
      rar5::split_blocks({wave.host_input.data() + part.input_offset, filled},
                         [&](const rar5::Block& block) { return add_block(wave, part, block); });
  used_bytes_ = part.input_offset + split.consumed_bytes;

  Cursor& cursor = part.feed->cursor;
  const bool at_end = short_read != nullptr || planner_.inputs()[index].ends_member;
  if (split.end == rar5::SplitEnd::kRefused ||
      (split.end == rar5::SplitEnd::kNeedsInput && !at_end)) {
    cursor.packed_offset += split.consumed_bytes;
    cursor.needed_bytes = std::max<size_t>(split.needed_bytes, rar5::kMaxBlockHeaderBytes);
    return false;
  }
  if (split.end == rar5::SplitEnd::kNeedsInput) {
    // If the rest is in a missing volume, only a read past the end says so.
    uint8_t byte = 0;
    part.member->fail_input(
        short_read != nullptr
            ? short_read->fault
            : read_member(part, cursor.packed_offset + filled, {&byte, 1}).status());
  }
  if (split.end != rar5::SplitEnd::kLastBlock && split.consumed_bytes != filled) {
    part.member->fail_split();
  }
  return true;
}

bool WavePacker::add_block(Wave& wave, const WavePart& part, const rar5::Block& block) {
  const uint32_t stretches = stretch_count(block.bit_count);
  if (wave.block_count == kMaxWaveBlocks || wave.stretch_count + stretches > kMaxWaveStretches) {
    return false;
  }
  Cursor& cursor = part.feed->cursor;
  if (block.has_tables) {
    table_set_ = wave.block_count + 1;
    wave.last_table_set = table_set_;
    cursor.has_tables = true;
  }
  const auto first_bit = static_cast<uint32_t>((part.input_offset + block.offset) * 8);
  const uint32_t wanted_rows = kept_rows(block.bit_count / stretches);
  const uint32_t rows =
      kept_count_ + stretches * wanted_rows <= space_.plan.kept_sequences ? wanted_rows : 0;
  wave.blocks.host[wave.block_count++] = {.first_bit = first_bit,
                                          .end_bit = first_bit + block.bit_count,
                                          .table_set = table_set_,
                                          .first_stretch = wave.stretch_count,
                                          .part = static_cast<uint32_t>(&part - wave.parts.data()),
                                          .first_kept = kept_count_,
                                          .kept_rows = static_cast<uint16_t>(rows),
                                          .stretches = static_cast<uint16_t>(stretches),
                                          .starts_stream = !std::exchange(cursor.has_blocks, true),
                                          .rar70 = part.member->entry().codec == Codec::kRar70};
  wave.stretch_count += stretches;
  kept_count_ += stretches * rows;
  short_block_count_ += stretches <= kWarpSize ? 1 : 0;
  return true;
}

Status WavePacker::upload(Wave& wave) const {
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kUpload));
  const Queue& queue = space_.queues.upload;
  GUNRAR_TRY(make_wait(queue, wave.emitted));
  GUNRAR_TRY(copy(wave.device_input.data(), wave.host_input.data(), used_bytes_, queue));
  GUNRAR_TRY(copy(wave.blocks.device.data(), wave.blocks.host.data(), wave.block_count, queue));
  return record(wave.uploaded, queue);
}

}  // namespace gunrar::gpu
