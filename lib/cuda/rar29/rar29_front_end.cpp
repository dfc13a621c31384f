#include "cuda/rar29/rar29_front_end.hpp"

#include <cstring>

#include "codec/rar29/filter_records.hpp"
#include "cuda/rar29/rar29_lister.hpp"

namespace gunrar::gpu {
namespace {

struct Rar29Programs final : CodecState {
  rar29::FilterPrograms value;
};

class Rar29FrontEnd final : public FrontEnd {
 public:
  // A wave ends before a symbol, a record or a header that is cut off.
  Rar29FrontEnd()
      : FrontEnd({.guesses_ends = true, .overlap_bytes = 1200, .takes_guessed_state = true}) {}

  Status open() override {
    GUNRAR_TRY(check(load_header_search_kernels()));
    return check(load_rar29_kernels());
  }
  Status queue_count(const Wave& wave) override;
  [[nodiscard]] Result<ResumePoint> resume_at(const Wave& wave, uint32_t block,
                                              uint32_t stretch) const override;
  Status queue_emit(const WaveView& wave, const SlabView& slab, const Queue& queue) override {
    return check(emit_rar29(wave, slab, queue.get()));
  }
  Status keep_filter_records(const Wave& wave, Slab& slab) const override;
  Status declare_filter(const Slab& slab, StreamState& stream, uint64_t position,
                        const lz::FilterCode& code) const override;

 private:
  [[nodiscard]] std::unique_ptr<Lister> make_lister() const override {
    return std::make_unique<Rar29Lister>();
  }
};

Status Rar29FrontEnd::queue_count(const Wave& wave) {
  GUNRAR_TRY(static_cast<Rar29Lister*>(wave.lister)->search().collect_table_sets(*wave.counts));
  return check(count_rar29(wave.view(), wave.counts->queue.get()));
}

// The stream can go on from any symbol. The search's scratch is another wave's by now, so the
// state comes from the device. A copy to pageable memory is over when it returns.
Result<ResumePoint> Rar29FrontEnd::resume_at(const Wave& wave, uint32_t block,
                                             uint32_t stretch) const {
  const WaveCounts& counts = *wave.counts;
  const BlockRecord& record = wave.blocks.host[block];
  const uint32_t result = record.first_result + stretch - record.first_stretch;
  StretchRecord start{};
  TableSet tables{};
  GUNRAR_TRY(copy(&start, counts.stretches.address_of(result), 1, counts.queue));
  GUNRAR_TRY(copy(&tables, counts.table_sets.address_of(record.table_set), 1, counts.queue));
  rar29::State state{.next = rar29::Next::kSymbols,
                     .low_bits = {start.inherited % rar29::LowBits::kAssumed,
                                  start.position >> StretchRecord::kContextAt}};
  std::memcpy(state.lengths.data(), tables.lengths, state.lengths.size());
  return ResumePoint{.stretch = stretch,
                     .bit = StretchRecord::bit_of(start.position),
                     .needed_bytes = 1,
                     .state = std::make_shared<Rar29State>(state)};
}

// `emit` gives the bit at which a record lies as its filter's gap. Afterwards the gap and the
// length say where it lies in slab.filter_records.
Status Rar29FrontEnd::keep_filter_records(const Wave& wave, Slab& slab) const {
  GUNRAR_TRY(synchronize(slab.marks[Slab::kEmitted]));
  std::vector<uint8_t>& records = slab.filter_records;
  records.clear();
  for (DeclaredFilter& filter : slab.declared_filters.host.first(slab.filter_count)) {
    const auto offset = static_cast<uint32_t>(records.size());
    rar29::copy_record(wave.host_input.data(), filter.code.gap, records);
    filter.code = {offset, static_cast<uint32_t>(records.size()) - offset, {}};
  }
  return {};
}

Status Rar29FrontEnd::declare_filter(const Slab& slab, StreamState& stream, uint64_t position,
                                     const lz::FilterCode& code) const {
  if (stream.filter_state == nullptr) {
    stream.filter_state = std::make_unique<Rar29Programs>();
  }
  const Bytes record = Bytes(slab.filter_records).subspan(code.gap, code.length);
  return static_cast<Rar29Programs&>(*stream.filter_state)
      .value.declare(record, position, stream.filters);
}

}  // namespace

std::unique_ptr<FrontEnd> make_rar29_front_end() {
  return std::make_unique<Rar29FrontEnd>();
}

}  // namespace gunrar::gpu
