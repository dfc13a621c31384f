#include "crypto/digest.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "crypto/blake2sp.hpp"

namespace gunrar {
namespace {

// About 50 microseconds of work, which is several times the cost of waking a thread.
constexpr size_t kMinCrcSliceBytes = 512 * kKiB;

uint32_t spread_crc32(uint32_t crc, Bytes bytes, WorkQueue* workers) {
  const size_t slices =
      workers == nullptr ? 1
                         : std::min<size_t>(workers->threads(), bytes.size() / kMinCrcSliceBytes);
  if (slices <= 1) {
    return update_crc32(crc, bytes);
  }
  const size_t slice_bytes = divide_up(bytes.size(), slices);
  const auto slice = [&](size_t index) {
    const Bytes rest = bytes.subspan(index * slice_bytes);
    return rest.first(std::min(slice_bytes, rest.size()));
  };
  std::vector<uint32_t> sums(slices);
  workers->for_each(slices, [&](size_t index) { sums[index] = update_crc32(0, slice(index)); });
  for (size_t index = 0; index < slices; ++index) {
    crc = crc32_combine(crc, sums[index], static_cast<z_off_t>(slice(index).size()));
  }
  return crc;
}

uint16_t update_rar14_sum(uint16_t sum, Bytes bytes) {
  for (const uint8_t byte : bytes) {
    sum = std::rotl(static_cast<uint16_t>(sum + byte), 1);
  }
  return sum;
}

}  // namespace

uint32_t update_crc32(uint32_t crc, Bytes bytes) {
  // libdeflate takes a null pointer, which an empty span may hold, as a request to start over.
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

Hasher::Hasher(DigestKind kind) : kind_(kind) {}

Hasher::Hasher(Hasher&&) noexcept = default;
Hasher& Hasher::operator=(Hasher&&) noexcept = default;
Hasher::~Hasher() = default;

void Hasher::update(Bytes bytes, WorkQueue* workers) {
  switch (kind_) {
    case DigestKind::kNone:
      break;
    case DigestKind::kCrc32:
      digest_.sum = spread_crc32(digest_.sum, bytes, workers);
      break;
    case DigestKind::kBlake2sp:
      if (blake2_ == nullptr) {
        blake2_ = std::make_unique<Blake2sp>();
      }
      blake2_->update(bytes, workers);
      break;
    case DigestKind::kRar14Sum:
      digest_.sum = update_rar14_sum(static_cast<uint16_t>(digest_.sum), bytes);
      break;
  }
}

void Hasher::settle(const Digest& digest) {
  kind_ = DigestKind::kNone;
  digest_ = digest;
}

Digest Hasher::finish() {
  if (kind_ == DigestKind::kBlake2sp) {
    digest_.blake2 = blake2_ != nullptr ? blake2_->finish() : Blake2sp().finish();
  }
  return digest_;
}

}  // namespace gunrar
