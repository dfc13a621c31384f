// One member on its way through a backend: the reading, checking and delivering that all share.
#pragma once

#include <memory>
#include <optional>

#include "work/job_link.hpp"

namespace gunrar {

// For a fault that has no more particular message.
Status invalid_data();
Status data_is_short();
Status refers_to_nothing();
// Whether a failure lies in the archive or its password, and so would come again. A failed read or
// a limit does not.
bool is_fault_of_data(const Status& failure);

class Stream;

// Three stages use a member, perhaps on different threads at once: input, decoding and output. Each
// touches only its own fields, and finish() comes after all three.
class Member {
 public:
  // Where the member stands in its job's output.
  struct Place {
    // An unwanted member has the slot of the next wanted one, for whose sake it is decoded.
    size_t slot;
    bool is_wanted;
  };

  // All that changes while the member is at work.
  struct Progress {
    std::unique_ptr<PackedReader> reader;
    Status input_fault, early_end, decoding_fault, output_fault;
    std::unique_ptr<Hasher> hasher;  // only for a kind of checksum other than CRC32
    // Offsets in the unpacked bytes. Bytes are charged before they are shown, and shown before they
    // are accounted for. After a rewind, `replayed` starts again and catches up with the others.
    uint64_t charged = 0, shown = 0, accounted = 0, replayed = 0;
    // Where the current frame starts. Frames are counted as bytes are, for the sake of a rewind.
    uint64_t frame_start = 0;
    uint64_t checked_frames = 0, replayed_frames = 0;
    uint32_t crc32 = 0;  // of the current frame, which in most codecs is the whole member
    DigestKind digest_kind = DigestKind::kNone;
    bool was_opened = false, has_bad_frame = false;
  };
  // The job's planner and the GPU's packer each go over all members on one thread, at the speed of
  // their cache misses. So a Progress lies apart, and is made only when it is first needed.
  union ProgressRoom {
    ProgressRoom() {}   // NOLINT(modernize-use-equals-default)
    ~ProgressRoom() {}  // NOLINT(modernize-use-equals-default)

    Progress progress;
  };

  // `room` outlives the member.
  Member(JobLink& job, Stream& stream, size_t entry_index, const Entry& entry, Place place,
         ProgressRoom& room)
      : job_(&job),
        stream_(&stream),
        entry_(&entry),
        progress_(&room.progress),
        entry_index_(entry_index),
        slot_(place.slot),
        packed_size_(entry.packed_size),
        room_(entry.room()),
        flags_(entry.flags),
        codec_(entry.codec),
        wanted_(place.is_wanted) {}
  ~Member() {
    if (has_progress_) {
      std::destroy_at(progress_);
    }
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  [[nodiscard]] JobLink& job() const { return *job_; }
  [[nodiscard]] const Entry& entry() const { return *entry_; }
  [[nodiscard]] size_t entry_index() const { return entry_index_; }
  [[nodiscard]] size_t slot() const { return slot_; }
  [[nodiscard]] bool wanted() const { return wanted_; }
  // These four are as in the entry, and spare the packer a cache miss.
  [[nodiscard]] uint64_t packed_size() const { return packed_size_; }
  [[nodiscard]] uint64_t room() const { return room_; }
  [[nodiscard]] bool has(uint32_t flag) const { return (flags_ & flag) != 0; }
  [[nodiscard]] Codec codec() const { return codec_; }

  // Input. A failure is remembered, and reads as the end of the data.
  void open();
  size_t read(uint64_t offset, MutableBytes into);
  // Leaves a failure to the caller, so that several threads can read one member at once.
  Result<size_t> try_read(uint64_t offset, MutableBytes into) const {
    return progress().reader ? progress().reader->read(offset, into) : size_t{0};
  }
  [[nodiscard]] Bytes view() const {
    return progress().reader ? progress().reader->view() : Bytes();
  }
  [[nodiscard]] StoredPlace place_in_file() const {
    return progress().reader ? progress().reader->place_in_file() : StoredPlace();
  }
  // Whether it is open, and try_read() takes any offset.
  [[nodiscard]] bool can_seek() const { return progress().reader && progress().reader->can_seek(); }
  // As those of PackedReader, for an open member.
  void will_read(uint64_t from, uint64_t to) const { progress().reader->will_read(from, to); }
  [[nodiscard]] Bytes aes_key() const { return progress().reader->aes_key(); }
  [[nodiscard]] bool read_encrypted(uint64_t offset, MutableBytes into) const {
    return progress().reader->read_encrypted(offset, into);
  }
  void fail_input(const Status& cause);
  // The packed bytes are not a sequence of whole blocks.
  void fail_split();
  // The packed bytes gave out, or made no more sense. That is the member's fault only if some of
  // its output is then missing.
  void note_early_end(const Status& cause);

  // Decoding.
  void fail_decoding(const Status& cause) { progress().decoding_fault.update(cause); }
  void fail_decoding();

  // The share of delivering some bytes that needs no order: their CRC32, and their copy to a buffer
  // of the caller's in host memory.
  struct Prepared {
    uint32_t crc32;
    bool is_placed;
  };
  // Any thread may call these two for an open member, also while earlier bytes are being delivered.
  [[nodiscard]] bool can_prepare() const;
  [[nodiscard]] Prepared prepare(uint64_t position, Bytes bytes) const;

  // Output, in order.
  [[nodiscard]] DigestKind digest_kind() const { return progress().digest_kind; }
  // Whether the output stage needs to see the bytes, given that a backend has computed their CRC32.
  [[nodiscard]] bool needs_bytes(bool placed) const;
  // Hashes `bytes` and writes them to the destination, as far as prepare() has not.
  void deliver(Bytes bytes, std::optional<Prepared> prepared = {});
  // For a backend that computes CRC32 and may fill the placement itself: shows the bytes if
  // needs_bytes(), in as many calls as suits, then accounts for them.
  void show(Bytes bytes, bool placed);
  void account(uint64_t size, uint32_t crc32);
  // Checks a frame whose last byte has just been delivered or accounted for. After a rewind the
  // backend calls it for every frame again, from the first.
  void end_frame(const FrameCheck& check);
  // The backend has computed the BLAKE2sp of the whole member, and is about to show all of it.
  void take_digest(const Digest& digest);
  void fail_output(const Status& cause) { progress().output_fault.update(cause); }
  [[nodiscard]] bool output_failed() const { return !progress().output_fault.ok(); }
  [[nodiscard]] uint64_t delivered_bytes() const { return progress().accounted; }

  // Verifies the member and reports it to the job. An `interruption` takes the place of any other
  // outcome. Later calls do nothing.
  void finish(const Status& interruption = {}) noexcept;
  [[nodiscard]] bool is_finished() const { return finished_; }
  // Prepares for decoding again from the first byte; what was delivered will not be repeated.
  void rewind();
  // What had been delivered by the latest rewind(); UINT64_MAX if the member was finished by then.
  [[nodiscard]] uint64_t resumes_at() const { return resumes_at_; }

 private:
  // open() comes before any two threads use the member at once, so making it needs no lock.
  Progress& progress() {
    if (!has_progress_) {
      std::construct_at(progress_);
      has_progress_ = true;
    }
    return *progress_;
  }
  [[nodiscard]] const Progress& progress() const {
    return has_progress_ ? *progress_ : no_progress();
  }
  static const Progress& no_progress();
  void write(Bytes bytes);
  void count(uint64_t size);
  void charge_until(uint64_t end);
  Status verify();

  JobLink* job_;
  Stream* stream_;
  const Entry* entry_;
  Progress* progress_;
  size_t entry_index_, slot_;
  uint64_t resumes_at_ = 0;
  uint64_t packed_size_, room_;
  uint32_t flags_;
  Codec codec_;
  bool wanted_;
  bool has_progress_ = false, finished_ = false;
};

}  // namespace gunrar
