#include "cuda/pack/block_list.hpp"

#include <utility>

namespace gunrar::gpu {

void BlockList::start(Wave& wave) {
  wave.block_count = 0;
  wave.stretch_count = 0;
  wave.has_rar5 = false;
  wave.has_rar29 = false;
  kept_count_ = 0;
  short_count_ = 0;
}

BlockRecord& BlockList::add(Wave& wave, const WavePart& part, uint32_t first_bit,
                            uint32_t bit_count, uint32_t table_set) {
  GUNRAR_ASSERT(has_room(wave, bit_count));
  const uint32_t stretches = stretch_count(bit_count);
  const uint32_t wanted_rows = kept_rows(bit_count / stretches);
  const uint32_t rows = kept_count_ + stretches * wanted_rows <= most_kept_ ? wanted_rows : 0;
  const BlockCodec rar5_codec =
      part.codec == Codec::kRar70 ? BlockCodec::kRar70 : BlockCodec::kRar50;
  BlockRecord& block = wave.blocks.host[wave.block_count++];
  block = {.first_bit = part.input_offset * 8 + first_bit,
           .end_bit = part.input_offset * 8 + first_bit + bit_count,
           .table_set = table_set,
           .first_stretch = wave.stretch_count,
           .part = static_cast<uint32_t>(&part - wave.parts.data()),
           .first_kept = kept_count_,
           .kept_rows = static_cast<uint16_t>(rows),
           .stretches = static_cast<uint16_t>(stretches),
           .starts_stream = !std::exchange(part.feed->cursor.has_blocks, true),
           .codec = is_rar5(part.codec) ? rar5_codec : BlockCodec::kRar29,
           .low_bits = 0,
           .repeats = 0,
           .pass = 0};
  wave.stretch_count += stretches;
  wave.has_rar5 |= is_rar5(part.codec);
  wave.has_rar29 |= !is_rar5(part.codec);
  kept_count_ += stretches * rows;
  short_count_ += stretches <= kWarpSize ? 1 : 0;
  return block;
}

}  // namespace gunrar::gpu
