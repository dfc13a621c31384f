// RAR's own ciphers from before AES. Their state depends on all earlier bytes of the member.
#pragma once

#include <memory>

#include "base/bytes.hpp"

namespace gunrar {

class SerialCipher {
 public:
  virtual ~SerialCipher() = default;
  [[nodiscard]] virtual size_t block_bytes() const = 0;
  // Decrypts the next whole blocks in place.
  virtual void decrypt(MutableBytes blocks) = 0;
};

std::unique_ptr<SerialCipher> make_rar13_cipher(Bytes password);
// RAR 1.4 scrambles a compressed comment with a fixed key.
std::unique_ptr<SerialCipher> make_rar14_comment_cipher();
std::unique_ptr<SerialCipher> make_rar15_cipher(Bytes password);
std::unique_ptr<SerialCipher> make_rar20_cipher(Bytes password);

}  // namespace gunrar
