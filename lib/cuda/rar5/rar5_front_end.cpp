// Each block has its length in front, so the host lists them in one pass and guesses nothing. The
// GPU reads the code lengths, and hands the latest ones from wave to wave in the stream's Carry.
#include "cuda/rar5/rar5_front_end.hpp"

#include "codec/rar5/block_split.hpp"
#include "cuda/pack/block_list.hpp"
#include "cuda/rar5/rar5_kernels.hpp"

namespace gunrar::gpu {
namespace {

static_assert(rar5::kMaxBlockBytes <= kWaveBytes);

// The tables themselves stay on the device, so a state says only that the stream has some.
std::shared_ptr<const CodecState> state_with(uint32_t table_set) {
  return table_set != BlockRecord::kNoTables ? std::make_shared<CodecState>() : nullptr;
}

class Rar5Lister final : public Lister {
 public:
  void enter_stream(const CodecState* state, Start /*start*/) override {
    table_set_ = state != nullptr ? BlockRecord::kCarriedTables : BlockRecord::kNoTables;
  }

  PartEnd list_blocks(const WavePart& part, const PartInput& input, BlockList& blocks) override {
    const Bytes bytes(input.wave_bytes + input.first_bit / 8, input.wave_bytes + input.end_bit / 8);
    const rar5::Split split = rar5::split_blocks(bytes, [&](const rar5::Block& block) {
      const uint32_t table_set = block.has_tables ? blocks.size() + 1 : table_set_;
      const uint32_t first_bit = input.first_bit + block.offset * 8;
      const bool has_room =
          blocks.add(part, {first_bit, first_bit + block.bit_count, table_set,
                            part.codec == Codec::kRar70 ? kRar70Block : kRar50Block});
      table_set_ = has_room ? table_set : table_set_;
      return has_room;
    });
    if (split.end == rar5::SplitEnd::kRefused ||
        (split.end == rar5::SplitEnd::kNeedsInput && !input.is_final)) {
      return {.bit = static_cast<uint32_t>(input.first_bit + split.consumed_bytes * 8),
              .needed_bytes = std::max<size_t>(split.needed_bytes, rar5::kMaxBlockHeaderBytes)};
    }
    if (split.end == rar5::SplitEnd::kNeedsInput) {
      part.member->fail_input(input.why_it_ends());
    }
    if (split.end != rar5::SplitEnd::kLastBlock && split.consumed_bytes != bytes.size()) {
      part.member->fail_split();
    }
    return {.ends_member = true};
  }

  std::shared_ptr<const CodecState> state() override { return state_with(table_set_); }

 private:
  uint32_t table_set_ = BlockRecord::kNoTables;  // of the stream that is being listed
};

class Rar5FrontEnd final : public FrontEnd {
 public:
  // RAR's blocks have some tens of kilobytes.
  Rar5FrontEnd() : FrontEnd({.guesses_ends = false, .overlap_bytes = 256 * kKiB}) {}

  Status open() override {
    GUNRAR_TRY(check(load_rar5_kernels()));
    return create(tables_carried_, EventUse::kOrdering);
  }

  // A stream that starts in the wave makes no use of the tables that are carried into it.
  Status queue_count(const Wave& wave) override {
    const Queue& queue = wave.counts->queue;
    if (wave.block_count == 0) {
      return {};
    }
    GUNRAR_TRY(check(read_rar5_table_sets(wave.view(), queue.get())));
    GUNRAR_TRY(make_wait(queue, tables_carried_));
    GUNRAR_TRY(copy_by_kernel(wave.counts->table_sets.address_of(BlockRecord::kCarriedTables),
                              &wave.parts.front().state->carry->tables, 1, queue));
    GUNRAR_TRY(carry_tables_of(wave, wave.block_count - 1));
    GUNRAR_TRY(record(tables_carried_, queue));
    return check(count_rar5(wave.view(), queue.get()));
  }

  // Only a block's header tells where the block ends, so the stream goes on from that header.
  [[nodiscard]] Result<ResumePoint> resume_at(const Wave& wave, uint32_t block,
                                              uint32_t /*stretch*/) const override {
    const WavePart& part = wave.parts.back();
    const BlockRecord& record = wave.blocks.host[block];
    const uint64_t skipped_bytes = block == 0 && wave.parts.size() == 1
                                       ? wave.start.bit / 8 - part.packed_offset
                                       : uint64_t{0};
    const auto header = static_cast<uint32_t>(
        block != part.first_block ? divide_up(wave.blocks.host[block - 1].end_bit, 8)
                                  : part.input_offset + skipped_bytes);
    GUNRAR_TRY(carry_tables_of(wave, block));
    return ResumePoint{.stretch = record.first_stretch,
                       .bit = header * 8,
                       .needed_bytes = rar5::kMaxBlockHeaderBytes,
                       .state = state_with(record.table_set)};
  }

  Status queue_emit(const WaveView& wave, const SlabView& slab, const Queue& queue) override {
    return check(emit_rar5(wave, slab, queue.get()));
  }

  Status declare_filter(const Slab& /*slab*/, StreamState& stream, uint64_t position,
                        const lz::FilterCode& code) const override {
    const bool is_valid = stream.filters.declare(position, code) == lz::FilterQueue::Refusal::kNone;
    return is_valid ? Status() : invalid_data();
  }

 private:
  [[nodiscard]] std::unique_ptr<Lister> make_lister() const override {
    return std::make_unique<Rar5Lister>();
  }

  // Hands the tables of a block to the next wave of the last part's stream.
  static Status carry_tables_of(const Wave& wave, uint32_t block) {
    const uint32_t table_set = wave.blocks.host[block].table_set;
    return table_set == BlockRecord::kNoTables
               ? Status()
               : copy_by_kernel(&wave.parts.back().state->carry->tables,
                                wave.counts->table_sets.address_of(table_set), 1,
                                wave.counts->queue);
  }

  Event tables_carried_;  // orders the uses of Carry::tables
};

}  // namespace

std::unique_ptr<FrontEnd> make_rar5_front_end() {
  return std::make_unique<Rar5FrontEnd>();
}

}  // namespace gunrar::gpu
