// RAR 3's derivation and the old ciphers are tested in tests/archive, against RAR and UnRAR.
#include "crypto/keys.hpp"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <string>

#include "support/files.hpp"

namespace gunrar {
namespace {

using test::bytes_of;
using test::ByteVector;

ByteVector copy_of(Bytes bytes) {
  return {bytes.begin(), bytes.end()};
}

ByteVector pbkdf2(const std::string& password, Bytes salt, int rounds) {
  ByteVector key(32);
  EXPECT_EQ(PKCS5_PBKDF2_HMAC(password.data(), password.size(), salt.data(), salt.size(), rounds,
                              EVP_sha256(), key.size(), key.data()),
            1);
  return key;
}

TEST(Rar5Keys, AreThreeValuesOfPbkdf2) {
  const ByteVector salt = bytes_of("sixteen bytes...");
  // HMAC treats keys of over 64 bytes differently.
  for (const size_t length : {1, 64, 65, 127}) {
    for (const int rounds : {1, 2, 256}) {
      const std::string password(length, 'p');
      const Keys keys = *derive_rar5_keys(Password(password), salt, rounds);
      EXPECT_EQ(copy_of(keys.key()), pbkdf2(password, salt, rounds));
      EXPECT_EQ(copy_of(keys.checksum_key), pbkdf2(password, salt, rounds + 16));
      const ByteVector check = pbkdf2(password, salt, rounds + 32);
      for (size_t i = 0; i < keys.check.size(); ++i) {
        EXPECT_EQ(keys.check[i], check[i] ^ check[i + 8] ^ check[i + 16] ^ check[i + 24]);
      }
    }
  }
}

TEST(PasswordCheck, IsUsableOnlyWithItsOwnChecksumAndNotAsZeros) {
  const auto sealed = [](uint8_t first_byte) {
    PasswordCheck check{first_byte};
    std::array<uint8_t, 32> digest{};
    EXPECT_EQ(EVP_Digest(check.data(), 8, digest.data(), nullptr, EVP_sha256(), nullptr), 1);
    std::copy_n(digest.begin(), 4, check.begin() + 8);
    return check;
  };
  EXPECT_FALSE(is_usable(sealed(0)));
  PasswordCheck check = sealed(1);
  EXPECT_TRUE(is_usable(check));
  check[3] ^= 1;
  EXPECT_FALSE(is_usable(check));
}

TEST(Password, CountsCharactersAndNotBytes) {
  std::string text;
  for (int i = 0; i < 200; ++i) {
    text += "😀";
  }
  const Password password(text);
  EXPECT_EQ(copy_of(password.utf8()), bytes_of(text.substr(0, 4 * 127)));
  EXPECT_EQ(password.wide().size(), 2U * 127);
}

TEST(Password, MapsBytesThatAreNotUtf8) {
  const Password password("a\xE9\xC0\xAF");
  EXPECT_EQ(copy_of(password.utf8()), bytes_of("a\uFFFE\uE0E9\uE0C0\uE0AF"));
  EXPECT_EQ(copy_of(password.as_typed()), bytes_of("a\xE9\xC0\xAF"));
}

}  // namespace
}  // namespace gunrar
