// An archive's password, and the keys derived from it.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/fork.hpp"
#include "base/status.hpp"
#include "crypto/keys.hpp"

namespace gunrar::archive {

enum class Cipher : uint8_t { kRar13, kRar14Comment, kRar15, kRar20, kAes128, kAes256 };

// What a key depends on, apart from the password.
struct KeyRecipe {
  Cipher cipher = Cipher::kAes256;
  uint8_t log2_rounds = 0;
  uint8_t salt_size = 0;
  std::array<uint8_t, 16> salt{};

  bool operator==(const KeyRecipe&) const = default;
  bool operator<(const KeyRecipe& other) const;
};

struct Encryption {
  KeyRecipe recipe;
  CipherBlock iv{};       // for kAes256
  PasswordCheck check{};  // zeros if there is none
};

// `salt` has kRar3SaltBytes bytes, or none.
KeyRecipe rar3_recipe(Bytes salt);

// Thread-safe. Each key is derived once, and different keys at the same time.
class Keyring {
 public:
  // `opening` ends the reading of headers, and outlives the keyring.
  Keyring(const gunrar_open_options& options, const Interruption& opening);

  [[nodiscard]] const Interruption& opening() const { return opening_; }

  // `member` names what the password is for, and is null for headers.
  Result<const Password*> password(const char* member);

  // For the AES ciphers. They check the password where `encryption` allows it. `max_rounds` bounds
  // one key, and also what all the members' keys together cost beyond the usual.
  Result<const Keys*> member_keys(const Encryption& encryption, const char* member,
                                  uint64_t max_rounds, const Interruption& interruption);
  // The keys of all headers share one budget of rounds. One thread at a time.
  Result<const Keys*> header_keys(const Encryption& encryption);
  // Lets each volume have a key of its own at the usual cost, however many volumes there are.
  void allow_for_another_volume();
  [[nodiscard]] uint64_t max_header_rounds() const { return max_header_rounds_; }

 private:
  struct Slot {
    // The fork generation in which a thread is deriving the keys. In any other, nobody is.
    std::optional<uint32_t> being_derived_in;
    std::optional<Keys> keys;
  };

  Result<const Keys*> checked_keys(const Encryption& encryption, const char* member,
                                   uint64_t max_rounds, uint64_t unusual_rounds,
                                   const Interruption& interruption);

  const Interruption& opening_;

  OwnedMutex password_mutex_;
  std::unique_ptr<Password> password_;
  decltype(gunrar_open_options::on_password) ask_;  // null once it has been asked
  void* user_;

  LeafMutex slots_mutex_;
  std::map<KeyRecipe, Slot> slots_;
  uint64_t unusual_rounds_spent_ = 0;

  const uint64_t max_header_rounds_;
  uint64_t header_rounds_left_;
};

}  // namespace gunrar::archive
