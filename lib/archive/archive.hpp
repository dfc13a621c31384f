// An opened archive: its entries, and their packed bytes across volumes and ciphers.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "archive/entry.hpp"
#include "base/bytes.hpp"
#include "base/status.hpp"
#include "crypto/digest.hpp"
#include "scheduling/interruption.hpp"

namespace gunrar {

class MemoryBudget;
class Scheduler;

namespace archive {
class Source;
}

// A place in a volume.
struct StoredPlace {
  const archive::Source* volume = nullptr;
  uint64_t offset = 0;
};

// The decrypted packed bytes of one member. It must not outlive its archive.
class PackedReader {
 public:
  virtual ~PackedReader() = default;

  // Reads from `offset` and returns the byte count, which is 0 only at the end. It fills `into`
  // unless the data ends, a fault comes next (the following call reports it), or the rest has yet
  // to arrive or lies in a volume on demand: it waits for those only when nothing else can be
  // returned. Cipher padding is included. Calls may come in any order and from many threads at
  // once, except under RAR's ciphers older than AES, which need one thread and consecutive offsets.
  virtual Result<size_t> read(uint64_t offset, MutableBytes into) = 0;
  // Has the files that hold the bytes from `from` to `to` start to read them, in order. It does not
  // wait for them, and opens no volume on demand.
  virtual void will_read(uint64_t /*from*/, uint64_t /*to*/) const {}

  // The whole packed area, if it lies in the caller's memory unencrypted and in one piece.
  [[nodiscard]] virtual Bytes view() const = 0;

  // Where that area starts, if it lies unencrypted and in one piece in a file. With this a caller
  // can read the neighbouring members together. Otherwise the volume is null.
  [[nodiscard]] virtual StoredPlace place_in_file() const { return {}; }
  // False under the ciphers that need consecutive offsets, and under ZIP's, which make up for a
  // jump by reading all that lies before it.
  [[nodiscard]] virtual bool can_seek() const = 0;

  // For a caller that decrypts by itself, as the GPU does. The key is empty unless the cipher is
  // AES in CBC mode.
  [[nodiscard]] virtual Bytes aes_key() const { return {}; }
  // Reads the cipher block before `offset`, which starts a block, and then the bytes from there on
  // as they are stored. Says whether that has filled `into`; read() tells why not.
  virtual bool read_encrypted(uint64_t /*offset*/, MutableBytes /*into*/) { return false; }

  // The checksum to compute over the unpacked bytes.
  [[nodiscard]] virtual DigestKind digest_kind() const = 0;
  // Compares it with the stored one, applying the key where the checksum is keyed.
  virtual Status verify(const Digest& computed) = 0;
  // Finds the cause of a decoding or checksum failure: names the volume whose packed checksum is
  // wrong, or blames the password where the format cannot tell a wrong one from damage.
  virtual Status explain(Status failure) = 0;
};

// What a hard link or file copy stands for, as entry indices.
struct Referent {
  size_t source;  // the ordinary file whose packed data holds the bytes
  size_t file;    // what it is one file with on disk: the source, or a copy, perhaps itself
};

// Every method is thread-safe.
class Archive {
 public:
  // The contract of gunrar_archive_open. `options` is complete, with zeros for defaults. The
  // threads of `scheduler`, if there is one, help to read the headers.
  static Result<std::shared_ptr<Archive>> open(std::span<const gunrar_source> sources,
                                               const gunrar_open_options& options,
                                               Scheduler* scheduler = nullptr);
  virtual ~Archive() = default;

  // Leaves struct_size zero.
  [[nodiscard]] virtual gunrar_archive_info info() const = 0;
  [[nodiscard]] virtual Status damage() const = 0;
  // The size of the volumes opened so far.
  [[nodiscard]] virtual uint64_t stored_bytes() const = 0;
  // The most that one job or pass may decode, whatever its own limits.
  [[nodiscard]] virtual uint64_t output_limit() const { return GUNRAR_UNLIMITED; }
  [[nodiscard]] virtual const char* volume_path(uint32_t index) const = 0;
  [[nodiscard]] virtual Result<gunrar_volume_info> volume_info(uint32_t index) const = 0;
  virtual Status read_volume(uint32_t index, uint64_t offset, MutableBytes into) const = 0;
  // Whether that file is a volume or a .rev file of this archive, as far as the library can know.
  [[nodiscard]] virtual bool has_file(uint64_t device, uint64_t inode) const = 0;
  virtual Result<const char*> comment() = 0;

  [[nodiscard]] virtual size_t entry_count() const = 0;
  // An entry keeps its address and its contents for the life of the archive. With volumes on
  // demand, a member that goes on in a later volume is replaced by a fuller Entry once that is
  // read.
  [[nodiscard]] virtual const Entry& entry(size_t index) const = 0;
  // The same for a loop over the entries, which are not contiguous, so that the hardware cannot
  // prefetch them. It prefetches those `fields` of the entry that comes a little later. On the
  // H100 host this takes 5% off `small` and `solid` to device memory.
  enum class Fields : uint8_t { kForPlanning, kAll };
  [[nodiscard]] virtual const Entry& entry_in_loop(size_t index, Fields /*fields*/) const {
    return entry(index);
  }
  // While headers are unread it assumes the worst: every flag, and the largest dictionary.
  [[nodiscard]] virtual EntrySummary summary() const = 0;
  virtual std::optional<size_t> find(std::string_view name) = 0;
  // For an entry that is a reference.
  virtual std::optional<Referent> find_referent(size_t index) = 0;

  // True for sequential input too. In both cases reading further headers can make the bytes of
  // earlier members unavailable: the input drops them, or on_volume deletes the volumes.
  [[nodiscard]] virtual bool opens_volumes_on_demand() const = 0;
  [[nodiscard]] virtual bool is_sequential() const = 0;
  // Whether reading a member may have to wait for one of the caller's callbacks.
  [[nodiscard]] virtual bool reads_through_callbacks() const = 0;
  [[nodiscard]] bool may_wait_for_caller() const {
    return reads_through_callbacks() || opens_volumes_on_demand();
  }

  // What has to be read for the list of entries to grow.
  enum class Unread : uint8_t { kNothing, kHeaders, kVolumeOnDemand };
  [[nodiscard]] virtual Unread unread() const = 0;
  // Reads on until entry `index` exists, and says whether it does. These two fail if a read does,
  // and the next call tries again, unless the input is sequential.
  virtual Result<bool> reach_entry(size_t index) = 0;
  // Reads the next few hundred headers if they come on demand, those of sequential input that have
  // arrived, and otherwise the next volume.
  virtual Status read_more() = 0;

  // Compares an entry that was listed from RAR's quick-open record or ZIP's central directory with
  // the header before its data.
  virtual Status confirm_header(size_t index) const = 0;
  // Calls confirm_header(), finds the member's password on `workers` and within `budget`, and
  // derives its key or finds it cached.
  virtual Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t max_key_rounds,
                                                            const Interruption& interruption = {},
                                                            WorkQueue* workers = nullptr,
                                                            MemoryBudget* budget = nullptr) = 0;
  // The password that opened the member, counted from 1. It is 0 if none has.
  [[nodiscard]] virtual uint32_t password_number(size_t index) const = 0;

  // For sequential input: the member's packed bytes can be read again while the result lives. It is
  // null if they cannot, and must not outlive the archive.
  [[nodiscard]] virtual std::shared_ptr<void> keep_packed(size_t /*index*/) const {
    return nullptr;
  }
  // Frees what was read ahead, since a job is over.
  virtual void drop_read_ahead() const = 0;
  // Keeps `attachment` alive until the archive is freed, and releases it while its entries and
  // sources are still there.
  virtual void attach(std::shared_ptr<void> attachment) = 0;
};

}  // namespace gunrar
