#include "cpu/output_stage.hpp"

#include <cstring>

#include "codec/rar5/filters.hpp"

namespace gunrar::cpu {
namespace {

// Below this, a piece's filters are not worth sharing out.
constexpr size_t kFilterShareBytes = 256 * kKiB;

}  // namespace

void OutputStage::Batch::clear() {
  pieces.clear();
  filters.clear();
  scratch_bytes = 0;
}

void OutputStage::add(Member& member, uint64_t position, Bytes bytes, bool last) {
  Batch& batch = filling();
  const size_t first_filter = batch.pieces.empty() ? 0 : batch.pieces.back().end_filter;
  if (!member.wanted()) {
    batch.filters.resize(first_filter);
  }
  batch.pieces.push_back(
      {&member, position, bytes, first_filter, batch.filters.size(), batch.scratch_bytes, last});
  if (first_filter != batch.filters.size()) {
    batch.scratch_bytes += bytes.size();
  }
}

void OutputStage::flush(ThreadPool& pool) {
  running_.wait();
  Batch& batch = filling();
  filling_ ^= 1;
  if (pool.size() == 1) {
    deliver(batch, pool);  // while it is still in the cache
  } else {
    running_ = pool.start([this, &batch, &pool] { deliver(batch, pool); });
  }
}

void OutputStage::drain(ThreadPool& pool) {
  running_.wait();
  deliver(filling(), pool);
}

void OutputStage::abandon() noexcept {
  running_.abandon();
  for (Batch& batch : batches_) {
    batch.clear();
  }
  failed_member_ = nullptr;
}

void OutputStage::deliver(Batch& batch, ThreadPool& pool) {
  scratch_.reserve(batch.scratch_bytes);
  if (batch.pieces.size() == 1) {
    deliver(batch, batch.pieces.front(), pool);
  } else {
    pool.for_each(batch.pieces.size(), [&](size_t i) { deliver(batch, batch.pieces[i], pool); });
  }
  batch.clear();
}

void OutputStage::deliver(const Batch& batch, const Piece& piece, ThreadPool& pool) {
  Member& member = *piece.member;
  Bytes bytes = piece.bytes;
  if (const size_t count = piece.end_filter - piece.first_filter; count != 0) {
    const StageTimer timer(member.job().counters.filter_ns);
    const rar5::Filter* filters = &batch.filters[piece.first_filter];
    uint8_t* filtered = scratch_.data() + piece.scratch_offset;
    const auto copy_gap = [&](size_t before_filter, size_t end) {
      const size_t start =
          before_filter == 0 ? 0 : filters[before_filter - 1].end() - piece.position;
      std::memcpy(filtered + start, bytes.data() + start, end - start);
    };
    const size_t shares = std::min<size_t>(count, divide_up(bytes.size(), kFilterShareBytes));
    pool.for_each(shares, [&](size_t share) {
      for (size_t i = count * share / shares; i < count * (share + 1) / shares; ++i) {
        const size_t start = filters[i].start - piece.position;
        copy_gap(i, start);
        rar5::apply_filter(filters[i], bytes.data() + start, filtered + start);
      }
    });
    copy_gap(count, bytes.size());
    bytes = {filtered, bytes.size()};
  }
  member.deliver(bytes);
  if (piece.last) {
    member.finish();
  } else if (member.output_failed()) {
    failed_member_ = &member;
  }
}

}  // namespace gunrar::cpu
