#include "cuda/decode/metering.hpp"

#include "base/bisect.hpp"

namespace gunrar::gpu {
namespace {

// Takes the stream's recent matches back from the wave's end to the start of a stretch, and waits
// for that and for all copies before it.
Status carry_from(const Wave& wave, uint32_t stretch) {
  const WaveCounts& counts = *wave.counts;
  GUNRAR_TRY(copy_by_kernel(&wave.parts.back().state->carry->effect.recent,
                            &counts.effects.address_of(stretch)->recent, 1, counts.queue));
  return synchronize(counts.queue, counts.drained);
}

// RAR5 goes on from the start of the block in which it is cut. That block is counted again, which
// gives the same stretches, and those that are out already are passed over.
Status resume_rar5(const Wave& wave, uint32_t block_index, Resumption& resumption) {
  const WavePart& part = wave.parts.back();
  const BlockRecord& block = wave.blocks.host[block_index];
  Cursor& cursor = resumption.cursor;
  if (block_index != part.first_block) {
    cursor.packed_offset +=
        divide_up(wave.blocks.host[block_index - 1].end_bit, 8) - part.input_offset;
    cursor.needed_bytes = rar5::kMaxBlockHeaderBytes;
  }
  cursor.done_stretches = part.end_stretch - block.first_stretch;
  cursor.has_blocks = !block.starts_stream;
  cursor.has_tables = block.table_set != BlockRecord::kNoTables;
  if (cursor.has_tables) {
    GUNRAR_TRY(copy_by_kernel(&part.state->carry->tables,
                              wave.counts->table_sets.address_of(block.table_set), 1,
                              wave.counts->queue));
  }
  return carry_from(wave, block.first_stretch);
}

// RAR 2.9 can go on from any symbol.
Status resume_rar29(const Wave& wave, uint32_t block_index, Resumption& resumption) {
  const WavePart& part = wave.parts.back();
  const WaveCounts& counts = *wave.counts;
  resumption.rar29_state = std::make_unique<rar29::State>();
  rar29::State& state = *resumption.rar29_state;
  StretchRecord stretch{};
  // A copy to pageable memory is over when it returns.
  GUNRAR_TRY(copy(&stretch, counts.stretches.address_of(part.end_stretch), 1, counts.queue));
  GUNRAR_TRY(carry_from(wave, part.end_stretch));
  state.next = rar29::Next::kSymbols;
  state.lengths = counts.given_lengths.host[wave.blocks.host[block_index].table_set];
  state.low_bits = {stretch.low_bits % rar29::LowBits::kAssumed,
                    stretch.position >> StretchRecord::kRepeatsAt};
  const uint32_t bit = StretchRecord::bit_of(stretch.position);
  resumption.cursor.packed_offset += bit / 8 - part.input_offset;
  resumption.cursor.bit = bit % 8;
  resumption.cursor.has_blocks = true;
  return {};
}

}  // namespace

void meter(Wave& wave, uint32_t end_stretch) noexcept {
  WavePart& part = wave.parts.back();
  // The stretches after the true end of a RAR 2.9 block are empty, and no place to go on from.
  const std::span<const Totals> totals = wave.counts->totals.host;
  while (part.codec == Codec::kRar29 && end_stretch != part.end_stretch &&
         totals[end_stretch + 1].tokens == totals[end_stretch].tokens) {
    ++end_stretch;
  }
  if (end_stretch == part.end_stretch) {
    return part.feed->report_metered(std::nullopt);
  }
  part.end_stretch = end_stretch;
  part.ends_member = false;
  part.ends_stream = false;

  const std::span<const BlockRecord> blocks = wave.blocks.host;
  const uint32_t index = first_where_not(part.first_block, part.end_block, [&](uint32_t each) {
    return blocks[each].first_stretch + blocks[each].stretches <= end_stretch;
  });
  Resumption resumption{wave.metering->start, nullptr};
  resumption.cursor.has_parts = true;
  const Status resumed = guarded([&] {
    return part.codec == Codec::kRar29 ? resume_rar29(wave, index, resumption)
                                       : resume_rar5(wave, index, resumption);
  });
  if (!resumed.ok()) {
    part.feed->fail(resumed);
  }
  part.feed->report_metered(std::move(resumption));
}

}  // namespace gunrar::gpu
