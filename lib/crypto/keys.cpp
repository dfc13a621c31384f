// The SHA*_CTX interface is deprecated, but it alone copies a hash state without allocating, which
// both derivations do in their inner loops. It also has no global state to lose at exit.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/keys.hpp"

#include <openssl/sha.h>

#include <algorithm>
#include <bit>

namespace gunrar {
namespace {

constexpr size_t kHashBlockBytes = 64;

// RAR 3's SHA-1 used its input as scratch space. That shows in any block which it hashed without
// copying it first: afterwards the block holds the last 16 words of its message schedule.
void overwrite_with_schedule(uint8_t* block) {
  Secret<std::array<uint32_t, 80>> words;
  for (size_t i = 0; i < 16; ++i) {
    words[i] = __builtin_bswap32(load_le<uint32_t>(block + 4 * i));
  }
  for (size_t i = 16; i < words.size(); ++i) {
    words[i] = std::rotl(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
  }
  std::memcpy(block, &words[64], kHashBlockBytes);
}

SecretBytes<SHA_DIGEST_LENGTH> digest_so_far(Secret<SHA_CTX> state) {
  SecretBytes<SHA_DIGEST_LENGTH> digest;
  SHA1_Final(digest.data(), &state);
  return digest;
}

using Sha256Digest = SecretBytes<SHA256_DIGEST_LENGTH>;

Sha256Digest sha256(Bytes bytes) {
  Secret<SHA256_CTX> state;
  Sha256Digest digest;
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &state);
  return digest;
}

// HMAC-SHA256, with the two hash states that depend only on the key worked out once.
class Hmac {
 public:
  explicit Hmac(Bytes secret) {
    SecretBytes<kHashBlockBytes> key;
    if (secret.size() > key.size()) {
      std::ranges::copy(sha256(secret), key.begin());
    } else {
      std::ranges::copy(secret, key.begin());
    }
    start_hash(inner_, key, 0x36);
    start_hash(outer_, key, 0x5C);
  }

  // The message is `head` followed by `tail`.
  Sha256Digest sign(Bytes head, Bytes tail) {
    Sha256Digest code;
    scratch_ = inner_;
    SHA256_Update(&scratch_, head.data(), head.size());
    SHA256_Update(&scratch_, tail.data(), tail.size());
    SHA256_Final(code.data(), &scratch_);
    scratch_ = outer_;
    SHA256_Update(&scratch_, code.data(), code.size());
    SHA256_Final(code.data(), &scratch_);
    return code;
  }

  // A digest with the padding that makes it the second and last block of a hash.
  struct Link : SecretBytes<kHashBlockBytes> {
    explicit Link(const Sha256Digest& digest) {
      std::ranges::copy(digest, begin());
      (*this)[digest.size()] = 0x80;
      store_le(&(*this)[size() - 4], __builtin_bswap32(8 * (size() + digest.size())));
    }
  };

  // Replaces the digest by its code. The general calls would spend a good part of a derivation on
  // buffering and padding.
  void sign(Link& link) {
    for (const SHA256_CTX* start : {&inner_, &outer_}) {
      std::ranges::copy(start->h, scratch_.h);
      SHA256_Transform(&scratch_, link.data());
      for (size_t i = 0; i < std::size(scratch_.h); ++i) {
        store_le(&link[4 * i], __builtin_bswap32(scratch_.h[i]));
      }
    }
  }

 private:
  static void start_hash(SHA256_CTX& state, SecretBytes<kHashBlockBytes> key, uint8_t pad) {
    for (uint8_t& byte : key) {
      byte ^= pad;
    }
    SHA256_Init(&state);
    SHA256_Update(&state, key.data(), key.size());
  }

  Secret<SHA256_CTX> inner_, outer_, scratch_;
};

// PBKDF2-HMAC-SHA256 that can be continued. RAR5 takes three values from one chain, and libcrypto's
// PBKDF2 would have to run the whole chain for each.
class Pbkdf2Chain {
 public:
  // Runs the first round.
  Pbkdf2Chain(Bytes password, Bytes salt)
      : hmac_(password), sum_(hmac_.sign(salt, kFirstBlockNumber)), link_(sum_) {}

  const Sha256Digest& advance(uint64_t rounds) {
    for (; rounds != 0; --rounds) {
      hmac_.sign(link_);
      for (size_t i = 0; i < sum_.size(); ++i) {
        sum_[i] ^= link_[i];
      }
    }
    return sum_;
  }

 private:
  static constexpr std::array<uint8_t, 4> kFirstBlockNumber{0, 0, 0, 1};

  Hmac hmac_;
  Sha256Digest sum_;
  Hmac::Link link_;
};

template <size_t kSize>
std::array<uint8_t, kSize> fold(Bytes bytes) {
  std::array<uint8_t, kSize> folded{};
  for (size_t i = 0; i < bytes.size(); ++i) {
    folded[i % kSize] ^= bytes[i];
  }
  return folded;
}

}  // namespace

Result<Keys> derive_rar3_keys(const Password& password, Bytes salt,
                              const Interruption& interruption) {
  constexpr uint32_t kRounds = 1U << kRar3Log2Rounds;
  constexpr uint32_t kRoundsPerIvByte = kRounds / kCipherBlockBytes;
  constexpr size_t kCounterBytes = 3;

  SecretBytes<Password::kMaxWideBytes + kRar3SaltBytes> seed;
  std::ranges::copy(salt, std::ranges::copy(password.wide(), seed.begin()).out);
  const size_t seed_size = password.wide().size() + salt.size();

  Keys keys;
  Secret<SHA_CTX> state;
  SHA1_Init(&state);
  // Rounds are gathered because hashing a few bytes at a time is several times slower.
  SecretBytes<8 * kKiB> batch;
  size_t batch_size = 0;
  for (uint32_t round = 0; round < kRounds; ++round) {
    std::memcpy(&batch[batch_size], seed.data(), seed_size);
    std::memcpy(&batch[batch_size + seed_size], &round, kCounterBytes);
    batch_size += seed_size + kCounterBytes;

    const size_t buffered = round * (seed_size + kCounterBytes) % kHashBlockBytes;
    for (size_t at = kHashBlockBytes - buffered; at + kHashBlockBytes <= seed_size;
         at += kHashBlockBytes) {
      overwrite_with_schedule(&seed[at]);
    }

    const bool yields_iv_byte = round % kRoundsPerIvByte == 0;
    if (yields_iv_byte || batch_size + seed_size + kCounterBytes > batch.size()) {
      SHA1_Update(&state, batch.data(), std::exchange(batch_size, 0));
    }
    if (yields_iv_byte) {
      GUNRAR_TRY(interruption.interruption());
      keys.iv[round / kRoundsPerIvByte] = digest_so_far(state).back();
    }
  }
  SHA1_Update(&state, batch.data(), batch_size);

  const auto digest = digest_so_far(state);
  keys.key_size = 16;
  for (size_t i = 0; i < keys.key_size; ++i) {
    keys.key_storage[i] = digest[i ^ 3];  // each word reversed
  }
  return keys;
}

Result<Keys> derive_rar5_keys(const Password& password, Bytes salt, uint64_t rounds,
                              const Interruption& interruption) {
  constexpr uint64_t kRoundsBetweenQuestions = 4096;
  constexpr uint64_t kRoundsBetweenValues = 16;
  Pbkdf2Chain chain(password.utf8(), salt);
  for (; rounds > kRoundsBetweenQuestions; rounds -= kRoundsBetweenQuestions) {
    GUNRAR_TRY(interruption.interruption());
    chain.advance(kRoundsBetweenQuestions);
  }
  Keys keys;
  keys.key_size = 32;
  std::ranges::copy(chain.advance(rounds - 1), keys.key_storage.begin());
  std::ranges::copy(chain.advance(kRoundsBetweenValues), keys.checksum_key.begin());
  keys.check = fold<8>(chain.advance(kRoundsBetweenValues));
  return keys;
}

bool is_usable(const PasswordCheck& stored) {
  const Bytes value = Bytes(stored).first(8);
  return load_le<uint64_t>(value.data()) != 0 &&
         std::equal(stored.begin() + 8, stored.end(), sha256(value).begin());
}

bool passes(const Keys& keys, const PasswordCheck& stored) {
  return std::equal(keys.check.begin(), keys.check.end(), stored.begin());
}

Digest key_digest(const Keys& keys, DigestKind kind, const Digest& plain) {
  std::array<uint8_t, 4> crc{};
  store_le(crc.data(), plain.sum);
  const Bytes message = kind == DigestKind::kBlake2sp ? Bytes(plain.blake2) : Bytes(crc);
  const Sha256Digest code = Hmac(keys.checksum_key).sign(message, {});
  if (kind == DigestKind::kBlake2sp) {
    return Digest{.blake2 = code};
  }
  return Digest{.sum = load_le<uint32_t>(fold<4>(code).data())};
}

}  // namespace gunrar
