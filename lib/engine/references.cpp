#include "engine/references.hpp"

#include <algorithm>

#include "engine/stream_plan.hpp"

namespace gunrar {

// A job of its own, on one thread, whose slots are entry indices and whose destination is the
// spool.
class References::SpoolingPass final : public JobLink, public Destination {
 public:
  explicit SpoolingPass(References& owner) : owner_(owner) {
    archive = owner.job_.archive;
    destination = this;
    pool = &this_thread_only_;
    max_key_rounds = owner.job_.max_key_rounds;
  }

  [[nodiscard]] Status interruption() const override { return owner_.job_.interruption(); }
  Status charge_unannounced(uint64_t bytes) override {
    return owner_.job_.charge_unannounced(bytes);
  }
  void member_finished(Member& member, Status outcome) noexcept override {
    Kept& kept = owner_.kept_.find(member.slot())->second;
    kept.size = member.delivered_bytes();
    kept.outcome = std::move(outcome);
  }
  void streams_finished(size_t /*count*/) noexcept override {}
  void stream_returned(Stream& stream, const Status& cause) noexcept override {
    stream.interrupt(cause);
  }

  [[nodiscard]] bool wants_bytes() const override { return true; }
  Status write(size_t slot, uint64_t offset, Bytes bytes) override {
    if (offset == 0) {
      owner_.kept_.find(slot)->second.offset = owner_.spool_.size();
    }
    return owner_.spool_.append(bytes);
  }

 private:
  References& owner_;
  ThreadPool this_thread_only_{1};
};

std::optional<size_t> References::find_source(size_t index) {
  const Archive& archive = *job_.archive;
  const auto lookup = [this](const Entry& reference) -> std::optional<size_t> {
    const auto found = files_.find(reference.link_target);
    return found == files_.end() ? std::nullopt : std::optional(found->second);
  };
  for (; indexed_ < index; ++indexed_) {
    const Entry& entry = archive.entry(indexed_);
    if (entry.type == GUNRAR_ENTRY_FILE && entry.has_data) {
      files_[entry.name] = indexed_;
    } else if (const auto source = is_reference(entry) ? lookup(entry) : std::nullopt) {
      files_[entry.name] = *source;
    }
  }
  const std::optional<size_t> source = lookup(archive.entry(index));
  if (source) {
    sources_.insert(*source);
  }
  return source;
}

Result<uint64_t> References::replay_solid(size_t source, size_t slot, cpu::DecoderShelf& decoders) {
  if (!kept_.contains(source)) {
    GUNRAR_TRY(spool_run_of(source, decoders));
  }
  const Kept& kept = kept_.at(source);
  GUNRAR_TRY(kept.outcome);
  std::vector<uint8_t> buffer(std::min(kept.size, kMiB));
  for (uint64_t offset = 0; offset < kept.size; offset += buffer.size()) {
    const MutableBytes part(buffer.data(), std::min(buffer.size(), kept.size - offset));
    GUNRAR_TRY(job_.interruption());
    GUNRAR_TRY(spool_.read(kept.offset + offset, part));
    GUNRAR_TRY(job_.destination->write(slot, offset, part));
  }
  return kept.size;
}

Status References::spool_run_of(size_t source, cpu::DecoderShelf& decoders) {
  const Archive& archive = *job_.archive;
  const auto starts_run = [&](size_t index) {
    const Entry& entry = archive.entry(index);
    return is_compressed(entry) && !entry.has(GUNRAR_ENTRY_SOLID);
  };
  size_t index = source;
  while (index > 0 && !starts_run(index)) {
    --index;
  }
  SpoolingPass pass(*this);
  StreamPlan plan(pass);
  for (; index <= *sources_.rbegin() && (index <= source || !starts_run(index)); ++index) {
    const Entry& entry = archive.entry(index);
    plan.visit(entry);
    if (!is_compressed(entry) || !sources_.contains(index) || kept_.contains(index)) {
      plan.pass(index, entry);
      continue;
    }
    Status& outcome = kept_[index].outcome;
    outcome = entry.fault.ok() ? plan.charge(entry, limits_) : entry.fault;
    if (outcome.ok()) {
      outcome = Status(GUNRAR_OUT_OF_MEMORY);  // stands only if the pass cannot be run
      plan.take(index, entry, index);
    } else {
      plan.pass(index, entry);
    }
  }
  const auto decoder = decoders.take();
  for (const Stream& stream : plan.take_streams()) {
    decoder->run(stream);
  }
  job_.counters.cpu_bytes += pass.counters.cpu_bytes;
  return {};
}

}  // namespace gunrar
