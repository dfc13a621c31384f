#include "crypto/old_ciphers.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "crypto/aes.hpp"
#include "crypto/digest.hpp"
#include "crypto/secret.hpp"

namespace gunrar {
namespace {

// Subtracts a running sum of a running sum.
class Rar13Cipher final : public SerialCipher {
 public:
  struct State {
    uint8_t mask, step, acceleration;
  };

  explicit Rar13Cipher(const State& start) { static_cast<State&>(state_) = start; }
  explicit Rar13Cipher(Bytes password) {
    for (const uint8_t byte : password) {
      state_.mask += byte;
      state_.step ^= byte;
      state_.acceleration = std::rotl(static_cast<uint8_t>(state_.acceleration + byte), 1);
    }
  }

  [[nodiscard]] size_t block_bytes() const override { return 1; }

  void decrypt(MutableBytes blocks) override {
    for (uint8_t& byte : blocks) {
      state_.step += state_.acceleration;
      state_.mask += state_.step;
      byte -= state_.mask;
    }
  }

 private:
  Secret<State> state_;
};

// A keystream from four 16-bit registers that the CRC32 table stirs.
class Rar15Cipher final : public SerialCipher {
 public:
  explicit Rar15Cipher(Bytes password) {
    const uint32_t crc_register = ~update_crc32(0, password);
    state_.output = crc_register;
    state_.low_mix = crc_register >> 16;
    for (const uint8_t byte : password) {
      state_.high_mix ^= byte ^ crc_table_[byte];
      state_.spinner += byte + (crc_table_[byte] >> 16);
    }
  }

  [[nodiscard]] size_t block_bytes() const override { return 1; }

  void decrypt(MutableBytes blocks) override {
    for (uint8_t& byte : blocks) {
      state_.output += 0x1234;
      const uint32_t noise = crc_table_[state_.output >> 1 & 0xFF];
      state_.low_mix ^= noise;
      state_.high_mix -= noise >> 16;
      state_.spinner = std::rotr<uint16_t>(std::rotr(state_.spinner, 1) ^ state_.low_mix, 1);
      state_.output ^= state_.high_mix ^ state_.spinner;
      byte ^= state_.output >> 8;
    }
  }

 private:
  struct State {
    uint16_t output, low_mix, high_mix, spinner;
  };

  const z_crc_t* crc_table_ = get_crc_table();
  Secret<State> state_;
};

constexpr std::array<uint8_t, 256> kRar20Substitution{
    215, 19,  149, 35,  73,  197, 192, 205, 249, 28,  16,  119, 48,  221, 2,   42,  232, 1,   177,
    233, 14,  88,  219, 25,  223, 195, 244, 90,  87,  239, 153, 137, 255, 199, 147, 70,  92,  66,
    246, 13,  216, 40,  62,  29,  217, 230, 86,  6,   71,  24,  171, 196, 101, 113, 218, 123, 93,
    91,  163, 178, 202, 67,  44,  235, 107, 250, 75,  234, 49,  167, 125, 211, 83,  114, 157, 144,
    32,  193, 143, 36,  158, 124, 247, 187, 89,  214, 141, 47,  121, 228, 61,  130, 213, 194, 174,
    251, 97,  110, 54,  229, 115, 57,  152, 94,  105, 243, 212, 55,  209, 245, 63,  11,  164, 200,
    31,  156, 81,  176, 227, 21,  76,  99,  139, 188, 127, 17,  248, 51,  207, 120, 189, 210, 8,
    226, 41,  72,  183, 203, 135, 165, 166, 60,  98,  7,   122, 38,  155, 170, 69,  172, 252, 238,
    39,  134, 59,  128, 236, 27,  240, 80,  131, 3,   85,  206, 145, 79,  154, 142, 159, 220, 201,
    133, 74,  64,  20,  129, 224, 185, 138, 103, 173, 182, 43,  34,  254, 82,  198, 151, 231, 180,
    58,  10,  118, 26,  102, 12,  50,  132, 22,  191, 136, 111, 162, 179, 45,  4,   148, 108, 161,
    56,  78,  126, 242, 222, 15,  175, 146, 23,  33,  241, 181, 190, 77,  225, 0,   46,  169, 186,
    68,  95,  237, 65,  53,  208, 253, 168, 9,   18,  100, 52,  116, 184, 160, 96,  109, 37,  30,
    106, 140, 104, 150, 5,   204, 117, 112, 84};

// A Feistel network of 32 rounds. The password shuffles its substitution table, and each block of
// ciphertext changes the keys for the next.
class Rar20Cipher final : public SerialCipher {
 public:
  explicit Rar20Cipher(Bytes password) {
    std::ranges::copy(Words{0xD3A3B879, 0x3F6D12F7, 0x7515A235, 0xA4E7F123}, keys_.begin());
    std::ranges::copy(kRar20Substitution, substitution_.begin());
    shuffle_substitution(password);
    for (size_t at = 0; at < password.size(); at += kCipherBlockBytes) {
      SecretBytes<kCipherBlockBytes> block;
      std::copy_n(&password[at], std::min(block.size(), password.size() - at), block.begin());
      run_network(block.data(), Direction::kEncrypt);
      change_keys(block);
    }
  }

  [[nodiscard]] size_t block_bytes() const override { return kCipherBlockBytes; }

  void decrypt(MutableBytes blocks) override {
    for (size_t at = 0; at < blocks.size(); at += kCipherBlockBytes) {
      const auto ciphertext = load_le<CipherBlock>(&blocks[at]);
      run_network(&blocks[at], Direction::kDecrypt);
      change_keys(ciphertext);
    }
  }

 private:
  using Words = std::array<uint32_t, 4>;
  enum class Direction : uint8_t { kEncrypt, kDecrypt };
  static constexpr size_t kRounds = 32;

  void shuffle_substitution(Bytes password) {
    for (size_t pass = 0; pass < 256; ++pass) {
      for (size_t at = 0; at < password.size(); at += 2) {
        const uint8_t partner = at + 1 < password.size() ? password[at + 1] : 0;
        const auto stop = static_cast<uint8_t>(crc_table_[(partner + pass) & 0xFF]);
        auto slot = static_cast<uint8_t>(crc_table_[(password[at] - pass) & 0xFF]);
        for (size_t reach = at + 1; slot != stop; ++slot, ++reach) {
          std::swap(substitution_[slot], substitution_[(slot + reach) & 0xFF]);
        }
      }
    }
  }

  [[nodiscard]] uint32_t substitute(uint32_t word) const {
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      result |= uint32_t{substitution_[word >> shift & 0xFF]} << shift;
    }
    return result;
  }

  void run_network(uint8_t* block, Direction direction) const {
    auto words = load_le<Words>(block);
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] ^= keys_[i];
    }
    for (size_t step = 0; step < kRounds; ++step) {
      const size_t round = direction == Direction::kEncrypt ? step : kRounds - 1 - step;
      const uint32_t key = keys_[round % 4];
      const auto [a, b, c, d] = words;
      words = {c, d, a ^ substitute((c + std::rotl(d, 11)) ^ key),
               b ^ substitute((d ^ std::rotl(c, 17)) + key)};
    }
    for (size_t i = 0; i < words.size(); ++i) {
      store_le(block + 4 * i, words[i ^ 2] ^ keys_[i]);  // the halves change places
    }
  }

  void change_keys(const CipherBlock& ciphertext) {
    for (size_t i = 0; i < ciphertext.size(); ++i) {
      keys_[i % 4] ^= crc_table_[ciphertext[i]];
    }
  }

  const z_crc_t* crc_table_ = get_crc_table();
  Secret<Words> keys_;
  SecretBytes<256> substitution_;
};

}  // namespace

std::unique_ptr<SerialCipher> make_rar13_cipher(Bytes password) {
  return std::make_unique<Rar13Cipher>(password);
}

std::unique_ptr<SerialCipher> make_rar14_comment_cipher() {
  return std::make_unique<Rar13Cipher>(Rar13Cipher::State{0, 7, 77});
}

std::unique_ptr<SerialCipher> make_rar15_cipher(Bytes password) {
  return std::make_unique<Rar15Cipher>(password);
}

std::unique_ptr<SerialCipher> make_rar20_cipher(Bytes password) {
  return std::make_unique<Rar20Cipher>(password);
}

}  // namespace gunrar
