#include "cuda/wave_packer.hpp"

#include <algorithm>
#include <utility>

#include "codec/rar5/block_split.hpp"

namespace gunrar::gpu {
namespace {

constexpr size_t kTaskBytes = 512 * kKiB;
// Opening a member costs about as much as copying this many bytes.
constexpr size_t kOpenCostBytes = 2 * kKiB;
constexpr size_t kPrefetchItems = 16;
// Up to this size, a member is nearly always one block.
constexpr size_t kOneBlockBytes = 16 * kKiB;

Part part_of(Stream& stream, Member& member) {
  JobLink& job = member.job();
  const std::optional<Placement> placement =
      member.wanted() ? job.destination->placement(member.slot()) : std::nullopt;
  return {{&member, &stream, &job, member.wanted(), placement.value_or(Placement())},
          member.room(),
          stream.dictionary_size};
}

bool bound_for_host(const Part& part) {
  return part.wanted && !part.placement.on_device && part.job->destination->wants_bytes();
}

}  // namespace

WavePacker::WavePacker(const Config& config, Workspace& space, ThreadPool& pool)
    : config_(config), space_(space), pool_(pool) {
  const size_t max_reads = kMaxWaveParts + kWaveBytes / kTaskBytes + 1;
  reads_.reserve(max_reads);
  task_starts_.reserve(max_reads + 1);
  restart_ramp();
}

void WavePacker::restart_ramp() {
  target_bytes_ = config_.first_wave_bytes;
}

void WavePacker::pack(std::deque<Stream*>& streams, Wave& wave) noexcept {
  wave.parts.clear();
  wave.block_count = 0;
  wave.stretch_count = 0;
  wave.last_table_set = BlockRecord::kCarriedTables;
  wave.wide_distances = false;
  wave.bound_for_host = false;
  const bool continues_stream = cursor_.stream_has_parts;
  const Status packed = guarded([&]() -> Status {
    plan(streams, wave);
    GUNRAR_TRY(wave.host_input.reserve(planned_bytes_, kWaveBytes));
    read_all(wave);
    split_all(wave);
    wave.short_blocks_apart = short_block_count_ >= config_.many_short_blocks;
    return upload(wave);
  });
  if (!packed.ok()) {
    // Each stream that the wave touched is given up whole, in one part.
    size_t touched = 1;
    for (size_t i = 1; i < wave.parts.size(); ++i) {
      touched += wave.parts[i].stream != wave.parts[i - 1].stream ? 1 : 0;
    }
    wave.parts.clear();
    wave.block_count = 0;
    wave.stretch_count = 0;
    for (size_t i = 0; i < touched; ++i) {
      Part& part = wave.parts.emplace_back(part_of(*streams[i], streams[i]->members.back()));
      part.failure = packed;
      part.starts_stream = i != 0 || !continues_stream;
      part.ends_member = true;
      part.ends_stream = true;
    }
    cursor_ = {};
  }
  streams.erase(streams.begin(),
                streams.begin() + std::ranges::count(wave.parts, true, &Part::ends_stream));
}

// Makes a part for each member that fits, and the reads that fill them.
void WavePacker::plan(const std::deque<Stream*>& streams, Wave& wave) {
  reads_.clear();
  planned_bytes_ = 0;
  const size_t target =
      std::max(cursor_.needed_bytes, std::min({target_bytes_, kWaveBytes, config_.wave_bytes}));
  size_t member_index = cursor_.member;
  uint64_t packed_offset = cursor_.packed_offset;
  // Parts that the wave turns out to have no room for would be read again for the next one.
  size_t likely_stretches = 0;
  for (size_t i = 0; i < streams.size(); ++i) {
    Stream* stream = streams[i];
    if (i + kPrefetchItems < streams.size()) {
      __builtin_prefetch(&streams[i + kPrefetchItems]->members.front().entry());
    }
    Status refusal = stream->job().interruption();
    if (std::min(stream->dictionary_size, stream->unpacked_bytes) > config_.dictionary_bytes) {
      refusal = Status(GUNRAR_LIMIT_EXCEEDED, "the dictionary of " +
                                                  std::to_string(stream->dictionary_size / kMiB) +
                                                  " MiB is over the device's budget for it");
    }
    for (; member_index < stream->members.size(); ++member_index, packed_offset = 0) {
      if (planned_bytes_ >= target || wave.parts.size() == kMaxWaveParts ||
          likely_stretches >= kMaxWaveStretches) {
        return;
      }
      if (member_index + kPrefetchItems < stream->members.size()) {
        __builtin_prefetch(&stream->members[member_index + kPrefetchItems].entry());
      }
      Member& member = stream->members[member_index];
      wave.parts.emplace_back(part_of(*stream, member)).failure = refusal;
      if (!refusal.ok()) {
        break;
      }
      const uint64_t left =
          member.entry().packed_size - std::min(member.entry().packed_size, packed_offset);
      const size_t size = std::min<uint64_t>(left, target - planned_bytes_);
      plan_reads(member, packed_offset, size);
      likely_stretches += stretch_count(std::min(size, kOneBlockBytes) * 8);
    }
    member_index = 0;
    packed_offset = 0;
  }
}

void WavePacker::plan_reads(Member& member, uint64_t packed_offset, size_t size) {
  const bool one_read = size <= kTaskBytes;
  if (!one_read) {
    member.open();
  }
  size_t done = 0;
  do {
    const size_t slice = std::min(kTaskBytes, size - done);
    reads_.push_back({&member,
                      packed_offset + done,
                      static_cast<uint32_t>(planned_bytes_ + done),
                      static_cast<uint32_t>(slice),
                      0,
                      one_read,
                      {}});
    done += slice;
  } while (done < size);
  planned_bytes_ += size;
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
  pool_.for_each(task_starts_.size() - 1, [&](size_t task) {
    const StageTimer timer(reads_[task_starts_[task]].member->job().counters.read_ns);
    for (size_t i = task_starts_[task]; i < task_starts_[task + 1]; ++i) {
      Read& read = reads_[i];
      if (read.opens_member) {
        read.member->open();
      }
      const MutableBytes space(wave.host_input.data() + read.wave_offset, read.size);
      while (read.filled < read.size) {
        const Result<size_t> count =
            read.member->try_read(read.packed_offset + read.filled, space.subspan(read.filled));
        if (*count == 0) {
          read.fault = count.status();
          break;
        }
        read.filled += *count;
      }
    }
  });
}

void WavePacker::split_all(Wave& wave) {
  used_bytes_ = 0;
  short_block_count_ = 0;
  kept_count_ = 0;
  if (cursor_.table_set != BlockRecord::kNoTables) {
    cursor_.table_set = BlockRecord::kCarriedTables;
  }
  size_t next_read = 0;
  for (size_t i = 0; i < wave.parts.size(); ++i) {
    Part& part = wave.parts[i];
    part.starts_stream = !std::exchange(cursor_.stream_has_parts, true);
    part.first_block = wave.block_count;
    part.first_stretch = wave.stretch_count;
    const bool ended = !part.failure.ok() || split(wave, part, next_read);
    part.end_block = wave.block_count;
    part.end_stretch = wave.stretch_count;
    wave.wide_distances |= part.dictionary_size > rar5::kMaxNarrowDictionary;
    wave.bound_for_host = wave.bound_for_host || bound_for_host(part);
    if (!ended) {
      wave.parts.resize(i + 1);
      break;
    }
    end_part(part);
  }
  // Tiny blocks fill the tables before the bytes. Reading no more than twice what was used keeps
  // the rereading in proportion.
  const bool cut_short = used_bytes_ < planned_bytes_ / 2;
  target_bytes_ =
      cut_short ? std::max(2 * used_bytes_, kTaskBytes) : 2 * std::min(target_bytes_, kWaveBytes);
}

// Returns whether the member ended.
bool WavePacker::split(Wave& wave, Part& part, size_t& next_read) {
  Member& member = *part.member;
  const size_t base = reads_[next_read].wave_offset;
  size_t filled = 0;
  const Read* short_read = nullptr;
  for (; next_read < reads_.size() && reads_[next_read].member == &member; ++next_read) {
    if (const Read& read = reads_[next_read]; short_read == nullptr) {
      filled += read.filled;
      short_read = read.filled < read.size ? &read : nullptr;
    }
  }
  if (next_read + kPrefetchItems < reads_.size()) {
    const Read& coming = reads_[next_read + kPrefetchItems];
    __builtin_prefetch(wave.host_input.data() + coming.wave_offset);
    __builtin_prefetch(coming.member);
  }

  const rar5::Split split =
      rar5::split_blocks({wave.host_input.data() + base, filled}, [&](const rar5::Block& block) {
        return add_block(wave, part, base + block.offset, block.bit_count, block.has_tables);
      });
  used_bytes_ = base + split.consumed_bytes;
  const uint64_t read_end = cursor_.packed_offset + filled;
  const bool at_end = short_read != nullptr || read_end >= member.entry().packed_size;
  if (split.end == rar5::SplitEnd::kRefused ||
      (split.end == rar5::SplitEnd::kNeedsInput && !at_end)) {
    cursor_.packed_offset += split.consumed_bytes;
    cursor_.needed_bytes = std::max<size_t>(split.needed_bytes, rar5::kMaxBlockHeaderBytes);
    return false;
  }
  if (split.end == rar5::SplitEnd::kNeedsInput && short_read != nullptr) {
    member.fail_input(short_read->fault);
  } else if (split.end == rar5::SplitEnd::kNeedsInput) {
    // If the rest is in a missing volume, only a read past the end says so.
    uint8_t byte = 0;
    member.read(read_end, {&byte, 1});
  }
  if (split.end != rar5::SplitEnd::kLastBlock && split.consumed_bytes != filled) {
    member.fail_split();
  }
  return true;
}

bool WavePacker::add_block(Wave& wave, const Part& part, size_t first_byte, uint32_t bit_count,
                           bool has_tables) {
  const uint32_t stretches = stretch_count(bit_count);
  if (wave.block_count == kMaxWaveBlocks || wave.stretch_count + stretches > kMaxWaveStretches) {
    return false;
  }
  if (has_tables) {
    cursor_.table_set = wave.block_count + 1;
    wave.last_table_set = cursor_.table_set;
  }
  const auto first_bit = static_cast<uint32_t>(first_byte * 8);
  const uint32_t wanted_rows = kept_rows(bit_count / stretches);
  const uint32_t rows =
      kept_count_ + stretches * wanted_rows <= space_.kept_capacity ? wanted_rows : 0;
  wave.blocks.host[wave.block_count++] = {first_bit,
                                          first_bit + bit_count,
                                          cursor_.table_set,
                                          wave.stretch_count,
                                          static_cast<uint32_t>(&part - wave.parts.data()),
                                          kept_count_,
                                          static_cast<uint16_t>(rows),
                                          static_cast<uint16_t>(stretches),
                                          !std::exchange(cursor_.stream_has_blocks, true),
                                          part.member->entry().codec == Codec::kRar70};
  wave.stretch_count += stretches;
  kept_count_ += stretches * rows;
  short_block_count_ += stretches <= kWarpSize ? 1 : 0;
  return true;
}

void WavePacker::end_part(Part& part) {
  part.ends_member = true;
  part.ends_stream = !part.failure.ok() || part.member == &part.stream->members.back();
  if (part.ends_stream) {
    cursor_ = {};
  } else {
    ++cursor_.member;
    cursor_.packed_offset = 0;
    cursor_.needed_bytes = rar5::kMaxBlockHeaderBytes;
  }
}

Status WavePacker::upload(Wave& wave) const {
  GUNRAR_TRY(config_.checkpoint(Checkpoint::kUpload));
  const Queue& queue = space_.upload_queue;
  GUNRAR_TRY(make_wait(queue, wave.emitted));
  GUNRAR_TRY(copy(wave.device_input, wave.host_input.data(), used_bytes_, queue));
  GUNRAR_TRY(copy(wave.blocks.device, wave.blocks.host, wave.block_count, queue));
  return record(wave.uploaded, queue);
}

}  // namespace gunrar::gpu
