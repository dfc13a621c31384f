#include "crypto/aes.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <memory>

namespace gunrar {
namespace {

// Fetched once, because each look-up by name takes a lock that all threads share.
const EVP_CIPHER* cipher_for(Bytes key) {
  static const EVP_CIPHER* const aes128 = EVP_CIPHER_fetch(nullptr, "AES-128-CBC", nullptr);
  static const EVP_CIPHER* const aes256 = EVP_CIPHER_fetch(nullptr, "AES-256-CBC", nullptr);
  return key.size() == 16 ? aes128 : aes256;
}

}  // namespace

Status decrypt_aes_cbc(Bytes key, const CipherBlock& previous, MutableBytes blocks) {
  const EVP_CIPHER* cipher = cipher_for(key);
  if (cipher == nullptr) {
    return {GUNRAR_UNSUPPORTED, "this system's OpenSSL offers no AES"};
  }
  // Freeing the context wipes the key schedule.
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(
      EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  bool working =
      context != nullptr &&
      EVP_DecryptInit_ex2(context.get(), cipher, key.data(), previous.data(), nullptr) == 1 &&
      EVP_CIPHER_CTX_set_padding(context.get(), 0) == 1;
  while (working && !blocks.empty()) {
    const int size = static_cast<int>(std::min(blocks.size(), kGiB));
    int written = 0;
    working = EVP_DecryptUpdate(context.get(), blocks.data(), &written, blocks.data(), size) == 1;
    blocks = blocks.subspan(size);
  }
  // With a sound cipher and whole blocks, only an allocation can fail.
  return working ? Status() : Status(GUNRAR_OUT_OF_MEMORY);
}

}  // namespace gunrar
