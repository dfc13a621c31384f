#include "cuda/deflate/deflate_front_end.hpp"

#include <cstring>

#include "cuda/deflate/block_lister.hpp"

namespace gunrar::gpu {
namespace {

class DeflateFrontEnd final : public FrontEnd {
 public:
  // A wave ends before a symbol or a header that is cut off.
  DeflateFrontEnd() : FrontEnd({.guesses_ends = true, .overlap_bytes = 1024}) {}

  Status open() override {
    GUNRAR_TRY(check(load_deflate_search_kernels()));
    return check(load_deflate_kernels());
  }

  Status queue_count(const Wave& wave) override {
    const auto* start = static_cast<const DeflateState*>(wave.start.state.get());
    return check(count_deflate(wave.view(), start != nullptr ? start->lengths : deflate::Lengths(),
                               wave.counts->queue.get()));
  }

  // The stream can go on from any stretch. A copy to pageable memory is over when it returns.
  [[nodiscard]] Result<ResumePoint> resume_at(const Wave& wave, uint32_t block,
                                              uint32_t stretch) const override {
    const WaveCounts& counts = *wave.counts;
    const BlockRecord& record = wave.blocks.host[block];
    const DeflateContext context = DeflateContext::of(record);
    StretchRecord start{};
    GUNRAR_TRY(copy(
        &start, counts.stretches.address_of(record.first_result + stretch - record.first_stretch),
        1, counts.queue));
    auto state = std::make_shared<DeflateState>(wave.parts[record.part].codec);
    if (record.kind == BlockKind::kRaw) {
      state->framing.start_stored(context.is_last,
                                  record.table_set - (start.position - record.first_bit) / 8);
    } else {
      state->framing.start_symbols(context.is_last, context.is_fixed);
      GUNRAR_TRY(
          copy(state->lengths.data(),
               reinterpret_cast<const uint8_t*>(counts.table_sets.address_of(record.table_set)),
               state->lengths.size(), counts.queue));
    }
    return ResumePoint{
        .stretch = stretch, .bit = start.position, .needed_bytes = 1, .state = std::move(state)};
  }

  Status queue_emit(const WaveView& wave, const SlabView& slab, const Queue& queue) override {
    return check(emit_deflate(wave, slab, queue.get()));
  }

 private:
  [[nodiscard]] std::unique_ptr<Lister> make_lister() const override {
    return std::make_unique<DeflateLister>();
  }
};

}  // namespace

std::unique_ptr<FrontEnd> make_deflate_front_end() {
  return std::make_unique<DeflateFrontEnd>();
}

}  // namespace gunrar::gpu
