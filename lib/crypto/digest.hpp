// The checksums that archives store for their members.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "base/bytes.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar {

enum class DigestKind : uint8_t { kNone, kCrc32, kBlake2sp, kRar14Sum };

struct Digest {
  uint32_t sum = 0;  // kCrc32 or kRar14Sum
  std::array<uint8_t, 32> blake2{};

  bool operator==(const Digest&) const = default;
};

// Continues a finished CRC32 (0 for no bytes) over `bytes`.
uint32_t update_crc32(uint32_t crc, Bytes bytes);

class Blake2sp;

class Hasher {
 public:
  explicit Hasher(DigestKind kind = DigestKind::kNone);
  Hasher(Hasher&&) noexcept;
  Hasher& operator=(Hasher&&) noexcept;
  ~Hasher();

  // Spreads a large input over `workers`, if there is one.
  void update(Bytes bytes, WorkQueue* workers);
  // Takes the digest of the whole input from elsewhere. Later input is ignored.
  void settle(const Digest& digest);
  Digest finish();

 private:
  DigestKind kind_;
  Digest digest_;
  std::unique_ptr<Blake2sp> blake2_;  // made for the first bytes
};

}  // namespace gunrar
