// One member of an archive, the same for every container format.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <tuple>

#include "base/status.hpp"
#include "codec/codec.hpp"
#include "gunrar/gunrar.h"

namespace gunrar {

struct Owner {
  std::string user, group;
  std::optional<uint32_t> user_id, group_id;

  bool operator<(const Owner& other) const {
    return std::tie(user, group, user_id, group_id) <
           std::tie(other.user, other.group, other.user_id, other.group_id);
  }
};

// RAR 3 stores the owner in a header after the member's, so it may be set while the entry is in
// use.
class OwnerLink {
 public:
  OwnerLink() = default;
  OwnerLink(const OwnerLink& other) : owner_(other.get()) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it stores the same pointer again
  OwnerLink& operator=(const OwnerLink& other) {
    owner_.store(other.get(), std::memory_order_release);
    return *this;
  }

  // Null if the archive has none.
  [[nodiscard]] const Owner* get() const { return owner_.load(std::memory_order_acquire); }
  void set(const Owner& owner) const { owner_.store(&owner, std::memory_order_release); }

 private:
  mutable std::atomic<const Owner*> owner_ = nullptr;
};

struct Entry {
  Entry() = default;
  // The name's bytes come from `names`. Those of a copy do not.
  explicit Entry(std::pmr::memory_resource& names) : name(&names) {}

  // Listing and planning use the fields up to `fault` of every member, so they share a cache line.
  gunrar_entry_type type = GUNRAR_ENTRY_FILE;
  uint32_t flags = 0;  // GUNRAR_ENTRY_*
  // Whether there is a packed area to decode: files (empty ones too), and the symlinks of the old
  // containers, whose data is their target.
  bool has_data = false;
  Codec codec = Codec::kStored;
  uint8_t codec_version = 0;
  uint8_t level = 0;
  uint32_t crc32 = 0;
  uint64_t size = 0;         // 0 if unknown
  uint64_t packed_size = 0;  // UINT64_MAX for a gzip file that is still arriving
  uint64_t dictionary_size = 0;
  uint32_t first_volume = 0, last_volume = 0;
  bool has_own_key = false;  // the format has a key derived anew for each member
  // Whether its data was seen to start with a block of PPMd. Only a hint: nothing is read for it.
  bool starts_with_ppmd = false;
  // Why the header alone rules out extraction: a lost first part, an unknown codec or cipher.
  Status fault;

  // With '/' between folders, whatever the archive used. Not yet checked for safety.
  std::pmr::string name;
  std::string link_target;
  uint64_t size_hint = 0;   // of a member of unknown size; see gunrar_entry
  const char* method = "";  // see gunrar_entry; empty for the one that `codec` implies
  uint64_t file_version = 0;
  uint64_t attributes = 0;
  gunrar_time modified{}, created{}, accessed{};
  std::array<uint8_t, 32> blake2{};
  const char* host_system = "";
  OwnerLink owner;

  [[nodiscard]] bool has(uint32_t flag) const { return (flags & flag) != 0; }
  // Output past this many bytes is dropped, and is a fault.
  [[nodiscard]] uint64_t room() const { return has(GUNRAR_ENTRY_SIZE_UNKNOWN) ? UINT64_MAX : size; }
  // What to plan for. Unlike room(), it is no bound.
  [[nodiscard]] uint64_t likely_size() const {
    return has(GUNRAR_ENTRY_SIZE_UNKNOWN) ? size_hint : size;
  }
  // Whether it can share decoder state with its neighbours. Stored members never do, even in the
  // middle of a solid run.
  [[nodiscard]] bool is_compressed() const { return has_data && codec != Codec::kStored; }
  // Whether its bytes are those of an earlier entry.
  [[nodiscard]] bool is_reference() const {
    return type == GUNRAR_ENTRY_HARD_LINK || type == GUNRAR_ENTRY_FILE_COPY;
  }
};

// What is known of many entries at once.
struct EntrySummary {
  void add(const Entry& entry) {
    flags |= entry.flags;
    if (entry.is_compressed()) {
      least_dictionary = std::min(least_dictionary, entry.dictionary_size);
      largest_dictionary = std::max(largest_dictionary, entry.dictionary_size);
    }
  }
  void add(const EntrySummary& more) {
    flags |= more.flags;
    least_dictionary = std::min(least_dictionary, more.least_dictionary);
    largest_dictionary = std::max(largest_dictionary, more.largest_dictionary);
  }
  [[nodiscard]] bool has_compressed() const { return least_dictionary != UINT64_MAX; }
  [[nodiscard]] bool has_any(uint32_t wanted) const { return (flags & wanted) != 0; }

  uint32_t flags = 0;  // GUNRAR_ENTRY_* that any of them has
  uint64_t least_dictionary = UINT64_MAX, largest_dictionary = 0;
};

}  // namespace gunrar
