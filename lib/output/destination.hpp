// Where a job's members go.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "archive/entry.hpp"
#include "base/bytes.hpp"
#include "base/status.hpp"

namespace gunrar {

class InputGate;

// The way into device buffers for bytes that the CPU produces. Thread-safe.
class DeviceMemory {
 public:
  static constexpr size_t kUploadBytes = kMiB;
  static constexpr size_t kDecryptBytes = kUploadBytes - 8 * kKiB;
  // Asking for it waits until the bytes have arrived.
  using PendingCrc32 = std::shared_future<Result<uint32_t>>;

  virtual ~DeviceMemory() = default;
  // Whether the caller's earlier work on the buffers has finished. Never blocks.
  virtual Result<bool> ready() = 0;
  // `fill` writes to `size` bytes of pinned memory, which are kUploadBytes at most, and returns how
  // many of them are to go to `to`. Other jobs may be waiting for that memory, so it must not run
  // the caller's code. The bytes are sure to arrive only with await_uploads().
  virtual Status upload(uint8_t* to, size_t size,
                        const std::function<size_t(MutableBytes)>& fill) = 0;
  // Whether the GPU backend has started, which upload_encrypted() needs.
  [[nodiscard]] virtual bool can_decrypt() const = 0;
  // As upload(), for kDecryptBytes that the GPU decrypts with AES in CBC mode. `fill` writes the
  // cipher block before them and then the bytes. If it returns false, nothing is sent and the
  // result is not valid().
  virtual Result<PendingCrc32> upload_encrypted(uint8_t* to, Bytes key,
                                                const std::function<bool(MutableBytes)>& fill) = 0;
  // Returns once those of all earlier calls have arrived. After a failure it always fails. One
  // thread at a time.
  virtual Status await_uploads() = 0;
};

// Memory that a backend may fill itself in place of calling write().
struct Placement {
  uint8_t* address = nullptr;
  bool on_device = false;
};

// Tells whether some bytes are those of a member, by its checksum.
class ContentCheck {
 public:
  virtual ~ContentCheck() = default;
  // Fails if the job has been interrupted.
  virtual Status update(Bytes bytes) = 0;
  virtual bool matches() = 0;
};

// Where the bytes of a hard link or a file copy can be had without decoding them again.
struct Duplicate {
  size_t source;  // a committed slot that holds them
  // Whether the slot is to be the same file as the source, rather than a copy of it.
  bool is_link;
  ContentCheck& check;
};

// A job's selected members are its slots, numbered from 0 in archive order. Each goes through
// admit, then write and close if it has bytes, then commit. A slot that fails to be admitted gets
// no further calls. The defaults discard everything, which is what testing an archive needs.
class Destination {
 public:
  static constexpr uint64_t kEndlessRoom = UINT64_MAX;

  virtual ~Destination() = default;

  // Called in slot order, while earlier slots are being written, but never during another admit()
  // or a commit().
  // `entry` outlives the destination.
  // If it takes_paths(), `path` is the entry's name or the caller's replacement. GUNRAR_SKIPPED is
  // a possible result.
  virtual Status admit(size_t /*slot*/, const Entry& /*entry*/, std::string_view /*path*/) {
    return {};
  }

  [[nodiscard]] virtual bool takes_paths() const { return false; }
  [[nodiscard]] virtual bool wants_bytes() const { return false; }
  [[nodiscard]] virtual std::optional<Placement> placement(size_t /*slot*/) const { return {}; }
  // Whether it is the caller's memory. A member of unknown size then has no placement(), and
  // place() gives one for some of its bytes. It has no address if they have to go through write().
  // Any thread may ask, for any bytes. If it asks twice for a byte, the later place counts.
  [[nodiscard]] virtual bool has_buffers() const { return false; }
  virtual Placement place(size_t /*slot*/, uint64_t /*offset*/, uint64_t /*size*/) { return {}; }

  // For the placements that are on the device.
  [[nodiscard]] virtual DeviceMemory* device_memory() const { return nullptr; }
  // Null unless the job decodes ahead of a reader, which opens the gate during its calls.
  virtual InputGate* input_gate() { return nullptr; }
  // How many more bytes the slot's producer should write before it pauses. A step of work may go
  // over. After a zero, the job wakes its producers when there is room again.
  virtual uint64_t room_for(size_t /*slot*/) { return kEndlessRoom; }

  // One slot's calls come one at a time with consecutive offsets; different slots run in parallel.
  // At most two slots for each thread, plus a few, are between their first write and their close.
  virtual Status write(size_t /*slot*/, uint64_t /*offset*/, Bytes /*bytes*/) { return {}; }
  // Ends a slot's bytes, of which there may have been none. `outcome` is OK if they were verified.
  virtual Status close(size_t /*slot*/, const Status& /*outcome*/) { return {}; }

  // For a hard link or file copy, in its turn just before commit: makes it from another slot, and
  // says whether it did. If not, its bytes arrive through write and close.
  virtual Result<bool> duplicate(size_t /*slot*/, const Duplicate& /*how*/) { return false; }

  // Called in slot order, one at a time, while later slots are being written. `outcome` is the
  // member's result so far; the return value counts only if that was OK.
  virtual Status commit(size_t /*slot*/, const Status& /*outcome*/) { return {}; }
  // Where a slot went, once it is committed or was refused. Lives as long as the destination.
  [[nodiscard]] virtual const char* final_path(size_t /*slot*/) const { return ""; }

  // The job has to wait for its turn, and should hold no descriptors meanwhile.
  virtual void rest() {}
  // Called once, last, also after a cancellation. Releases every descriptor.
  virtual Status finish() { return {}; }
};

}  // namespace gunrar
