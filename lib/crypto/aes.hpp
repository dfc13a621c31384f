// AES in CBC mode, from libcrypto, which starts on first use and no earlier.
#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.hpp"

namespace gunrar {

inline constexpr size_t kCipherBlockBytes = 16;
using CipherBlock = std::array<uint8_t, kCipherBlockBytes>;

// Decrypts whole blocks in place with a key of 16 or 32 bytes. `previous` is the ciphertext block
// before them, or the initialisation vector, so any stretch of a stream decrypts on its own.
// It works at any time, also while the process exits.
void decrypt_aes_cbc(Bytes key, const CipherBlock& previous, MutableBytes blocks);

}  // namespace gunrar
