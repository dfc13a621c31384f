#include "cpu/stream_decoder.hpp"

#include <algorithm>

namespace gunrar::cpu {
namespace {

constexpr size_t kStoredStep = 1 * kMiB;

class LegacyIo final : public legacy::MemberIo {
 public:
  explicit LegacyIo(Member& member) : member_(member) {}

  Result<size_t> read(MutableBytes into) override {
    GUNRAR_TRY(member_.job().interruption());
    const size_t count = member_.read(offset_, into);
    offset_ += count;
    return count;
  }

  Status write(Bytes bytes) override {
    const uint64_t start_ns = now_ns();
    member_.deliver(bytes);
    output_ns += now_ns() - start_ns;
    return member_.job().interruption();
  }

  uint64_t output_ns = 0;

 private:
  Member& member_;
  uint64_t offset_ = 0;
};

}  // namespace

void StreamDecoder::run(const Stream& stream) noexcept {
  const Status outcome = guarded([&] { return decode(stream, false); });
  forget();
  stream.interrupt(outcome);
}

void StreamDecoder::forget() noexcept {
  rar5_.end_stream();
  rar5_stream_open_ = false;
  legacy_in_use_ = Codec::kUnknown;
}

void StreamDecoder::run_next(Member& member, bool continues) noexcept {
  Stream stream = Stream::of(member);
  stream.packed_bytes = UINT64_MAX;
  stream.unpacked_bytes = UINT64_MAX;
  const Status outcome = guarded([&] { return decode(stream, continues); });
  if (!outcome.ok()) {
    forget();
  }
  member.finish(outcome);
}

Status StreamDecoder::decode(const Stream& stream, bool continues) {
  if (stream.is_rar5()) {
    if (!continues || !rar5_stream_open_) {
      rar5_.start_stream(stream);
      rar5_stream_open_ = true;
    }
    return rar5_.decode(stream.members);
  }
  for (Member& member : stream.members) {
    GUNRAR_TRY(stream.job().interruption());
    member.open();
    if (member.entry().codec == Codec::kStored) {
      copy_stored(member);
    } else {
      decode_legacy(member, continues);
      continues = true;
    }
    member.finish(stream.job().interruption());
  }
  return {};
}

void StreamDecoder::copy_stored(Member& member) {
  JobLink& job = member.job();
  const Bytes view = member.view();
  // One buffer is read while the other is delivered.
  ThreadPool::Task delivery;
  uint64_t offset = 0;
  for (size_t half = 0; offset < member.room() && job.interruption().ok(); half ^= 1) {
    const size_t wanted = std::min<uint64_t>(kStoredStep, member.room() - offset);
    Bytes bytes;
    if (offset < view.size()) {
      bytes = view.subspan(offset, std::min<size_t>(wanted, view.size() - offset));
    } else {
      const StageTimer timer(job.counters.read_ns);
      stored_buffers_[half].reserve(kStoredStep);
      const MutableBytes space(stored_buffers_[half].data(), wanted);
      bytes = space.first(member.read(offset, space));
    }
    delivery.wait();
    if (bytes.empty() || member.output_failed()) {
      break;
    }
    offset += bytes.size();
    if (offset == member.room() || !view.empty() || job.archive->opens_volumes_on_demand()) {
      member.deliver(bytes);
    } else {
      delivery = job.pool->start([&member, bytes] { member.deliver(bytes); });
    }
  }
  delivery.wait();
}

void StreamDecoder::decode_legacy(Member& member, bool continues) {
  static constexpr std::array kFactories{legacy::make_rar15_decoder, legacy::make_rar20_decoder,
                                         legacy::make_rar29_decoder};
  const Entry& entry = member.entry();
  const size_t kind = static_cast<size_t>(entry.codec) - static_cast<size_t>(Codec::kRar15);
  if (kind >= legacy_.size()) {
    return member.fail_decoding(Status(GUNRAR_UNSUPPORTED, "the compression method is unknown"));
  }
  if (!legacy_[kind]) {
    legacy_[kind] = kFactories[kind]();
  }
  // Only the decoder that ran last holds this stream's state; the others hold another job's.
  legacy::MemberShape shape{entry.size, entry.dictionary_size,
                            continues && legacy_in_use_ == entry.codec};
  if (entry.has(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
    shape.size.reset();
  }
  legacy_in_use_ = entry.codec;
  LegacyIo io(member);
  const uint64_t start_ns = now_ns();
  member.fail_decoding(legacy_[kind]->decode(shape, io));
  member.job().counters.decode_ns += now_ns() - start_ns - io.output_ns;
}

DecoderShelf::Lease DecoderShelf::take() {
  std::unique_lock lock(mutex_);
  std::unique_ptr<StreamDecoder> decoder;
  if (idle_.empty()) {
    lock.unlock();
    decoder = std::make_unique<StreamDecoder>(tuning_);
  } else {
    decoder = std::move(idle_.back());
    idle_.pop_back();
  }
  return {decoder.release(), Return{this}};
}

void DecoderShelf::Return::operator()(StreamDecoder* decoder) const noexcept {
  std::unique_ptr<StreamDecoder> owned(decoder);
  owned->forget();
  static_cast<void>(guarded([&] {
    const std::lock_guard lock(shelf->mutex_);
    shelf->idle_.push_back(std::move(owned));
    return Status();
  }));
}

}  // namespace gunrar::cpu
