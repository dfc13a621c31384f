#include "archive/source/spool.hpp"

#include <algorithm>
#include <functional>
#include <string>

#include "crypto/aes.hpp"
#include "os/files.hpp"
#include "os/random.hpp"

namespace gunrar {

Status Spool::check_limit(size_t more_bytes) const {
  if (limit_ == 0 || size() + more_bytes <= limit_) {
    return {};
  }
  return {GUNRAR_LIMIT_EXCEEDED, "the input cannot seek, and is over the limit of " +
                                     std::to_string(limit_) + " bytes for keeping it"};
}

Status Spool::append(Bytes bytes) {
  GUNRAR_TRY(check_limit(bytes.size()));
  const Bytes fitting = bytes.first(std::min(bytes.size(), memory_bytes_ - memory_.size()));
  if (const size_t needed = memory_.size() + fitting.size(); needed > memory_.capacity()) {
    memory_.reserve(std::clamp(2 * memory_.capacity(), needed, memory_bytes_));
  }
  memory_.insert(memory_.end(), fitting.begin(), fitting.end());
  bytes = bytes.subspan(fitting.size());
  if (bytes.empty()) {
    return {};
  }
  // After a failed write it is not known where the file ends, so the first failure stands.
  GUNRAR_TRY(file_failure_);
  file_failure_ = append_to_file(bytes);
  return file_failure_;
}

Status Spool::append_to_file(Bytes bytes) {
  if (!file_.is_open()) {
    if (const int error = contents_ == Contents::kDecoded ? generate_key(key_) : 0; error != 0) {
      return Status::io(GUNRAR_IO_CREATE, error, temporary_folder());
    }
    Result<Descriptor> file = create_temporary_file();
    GUNRAR_TRY(file);
    file_ = std::move(*file);
    if (const std::optional<uint64_t> room = free_disk_bytes(file_); room && limit_ == 0) {
      limit_ = memory_bytes_ + *room / 10 * 9;
    }
  }
  std::vector<uint8_t> encrypted;
  if (contents_ == Contents::kDecoded) {
    encrypted.assign(bytes.begin(), bytes.end());
    apply_key_stream(file_bytes_, encrypted);
    bytes = encrypted;
  }
  if (const int error = file_.write(bytes); error != 0) {
    return Status::io(GUNRAR_IO_WRITE, error, temporary_folder());
  }
  file_bytes_ += bytes.size();
  return {};
}

// Counter mode, out of the one AES operation that gunrar has. Decrypting the blocks 1, 2, 3... in
// CBC mode gives AES's inverse of each number, mixed with the number before it: a key stream that
// can be entered anywhere.
void Spool::apply_key_stream(uint64_t file_offset, MutableBytes bytes) const {
  const size_t skipped = file_offset % kCipherBlockBytes;
  uint64_t counter = file_offset / kCipherBlockBytes;
  CipherBlock previous{};
  store_le(previous.data(), counter);
  std::vector<uint8_t> stream(round_up(skipped + bytes.size(), kCipherBlockBytes));
  for (size_t at = 0; at < stream.size(); at += kCipherBlockBytes) {
    store_le(&stream[at], ++counter);
  }
  decrypt_aes_cbc(key_, previous, stream);
  std::transform(bytes.begin(), bytes.end(), &stream[skipped], bytes.begin(), std::bit_xor());
}

Status Spool::read(uint64_t offset, MutableBytes into) const {
  if (saturating_add(offset, into.size()) > size()) {
    return {GUNRAR_INVALID_ARGUMENT, "a read passes the end of the spooled data"};
  }
  if (offset < memory_.size()) {
    const size_t count = std::min(into.size(), memory_.size() - offset);
    std::copy_n(&memory_[offset], count, into.begin());
    offset += count;
    into = into.subspan(count);
  }
  if (into.empty()) {
    return {};
  }
  const Result<size_t> count = file_.read_at(offset - memory_.size(), into, {});
  GUNRAR_TRY(count);
  if (*count != into.size()) {
    return Status::io(GUNRAR_IO_READ, EIO, {});
  }
  if (contents_ == Contents::kDecoded) {
    apply_key_stream(offset - memory_.size(), into);
  }
  return {};
}

}  // namespace gunrar
