#include "cuda/pack/wave_splitter.hpp"

#include <algorithm>

#include "base/prefetch.hpp"
#include "cuda/decode/wave_counter.hpp"

namespace gunrar::gpu {

Status WaveSplitter::start(Wave& wave, const StreamPosition& start, Start kind) {
  GUNRAR_TRY(wave.lister->await_search());
  blocks_.start_wave(wave);
  make_pass(wave, start, kind);
  return {};
}

Status WaveSplitter::finish(Wave& wave) {
  while (wave.front_end->traits.guesses_ends && (blocks_.has_guessed() || is_start_guessed_)) {
    GUNRAR_TRY(synchronize(wave.counts->queue, wave.counts->drained));
    // After a stream's end there is no state that only a further pass could find.
    if (blocks_.is_first_pass() && !is_start_guessed_ && end_.ends_member &&
        wave.parts[part_count_ - 1].ends_stream && wave.lister->are_guesses_confirmed(wave)) {
      break;
    }
    blocks_.take_ends();
    make_pass(wave, wave.start, Start::kTrue);
    GUNRAR_TRY(blocks_.has_added() ? queue_guesses(wave) : Status());
  }
  if (part_count_ != wave.parts.size()) {
    wave.parts.resize(part_count_);
    wave.metered_bytes.reset();  // it was the last part's
  }
  wave.parts.back().ends_stream &= end_.ends_member;
  wave.end = end_of_pass(wave);
  return {};
}

// The pass stops at the first part that does not end its member, since only a wave's last part may
// leave a stream open.
void WaveSplitter::make_pass(Wave& wave, const StreamPosition& start, Start kind) {
  constexpr size_t kPrefetchInputs = 8;
  Lister& lister = *wave.lister;
  const bool guesses_ends = wave.front_end->traits.guesses_ends;
  is_start_guessed_ = kind == Start::kGuessed;
  blocks_.start_pass();
  lister.start_pass(wave, config_);
  reader_.rewind();
  part_count_ = 0;
  do {
    // A front end that does not guess reads each part's first bytes, which no cache holds.
    if (const size_t coming = part_count_ + kPrefetchInputs;
        coming < wave.parts.size() && !guesses_ends) {
      prefetch_line(wave.host_input.data() + wave.parts[coming].input_offset);
    }
    const bool is_first = part_count_ == 0;
    WavePart& part = wave.parts[part_count_++];
    PartInput input = reader_.take_input(wave);
    if (is_first) {
      // A wave that was planned from a prediction may hold some bytes before its start.
      GUNRAR_ASSERT(part.starts_stream != start.has_parts && start.bit >= part.packed_offset * 8);
      input.first_bit =
          std::min<uint64_t>(input.first_bit + start.bit - part.packed_offset * 8, input.end_bit);
      lister.enter_stream(start.state.get(), kind);
      blocks_.enter_stream(start.has_blocks);
    } else if (part.starts_stream) {
      lister.enter_stream(nullptr, Start::kTrue);
      blocks_.enter_stream(false);
    }
    part.first_block = wave.block_count;
    part.first_stretch = wave.stretch_count;
    end_ = lister.list_blocks(part, input, blocks_);
    GUNRAR_ASSERT(end_.ends_member || (input.first_bit <= end_.bit && end_.bit <= input.end_bit));
    part.ends_member = end_.ends_member;
    part.needs_cpu = end_.needs_cpu;
    // The CPU may take a stream only once the GPU has none of it left, but the later members of
    // this one could be waiting for room that only the CPU's work would free. Staged bytes could
    // not be read again.
    if (part.needs_cpu && (!part.ends_stream || part.feed->is_staged())) {
      part.feed->fail(part.feed->why_cpu_is_needed());
    }
    part.end_block = wave.block_count;
    part.end_stretch = wave.stretch_count;
    if (is_first && part.end_block != 0) {
      part.first_stretch += start.done_stretches;
    }
  } while (end_.ends_member && part_count_ != wave.parts.size());
  end_state_ = lister.state();
}

Status WaveSplitter::queue_guesses(const Wave& wave) const {
  if (config_.on_guessed_block) {
    for (const BlockRecord& block : wave.blocks.host.first(wave.block_count)) {
      if (!block.is_counted) {
        config_.on_guessed_block();
      }
    }
  }
  GUNRAR_TRY(queue_count(wave));
  return wave.counts->block_ends.download(wave.block_count, wave.counts->queue);
}

StreamPosition WaveSplitter::end_of_pass(const Wave& wave) const {
  const WavePart& last = wave.parts[part_count_ - 1];
  StreamPosition end = last.ends_member ? last.position_after() : last.position_at(end_.bit);
  if (last.ends_member && last.ends_stream) {
    return end;
  }
  end.needed_bytes = end_.needed_bytes;
  end.has_blocks = blocks_.stream_has_blocks();
  end.state = end_state_;
  if (wave.block_count == 0) {
    end.done_stretches = wave.start.done_stretches;
  }
  return end;
}

}  // namespace gunrar::gpu
