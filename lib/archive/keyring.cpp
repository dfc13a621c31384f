#include "archive/keyring.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <tuple>

#include "archive/limits.hpp"
#include "base/work_queue.hpp"

namespace gunrar::archive {
namespace {

// A thread that waits for another's derivation, which takes milliseconds, looks this often.
constexpr std::chrono::microseconds kPollInterval{200};

uint64_t rounds_of(const KeyRecipe& recipe) {
  return recipe.log2_rounds < 64 ? uint64_t{1} << recipe.log2_rounds : UINT64_MAX;
}

uint64_t limit_or_default(uint64_t max_rounds) {
  return max_rounds != 0 ? max_rounds : kDefaultMaxKeyRounds;
}

}  // namespace

bool KeyRecipe::operator<(const KeyRecipe& other) const {
  return std::tie(cipher, log2_rounds, salt_size, salt) <
         std::tie(other.cipher, other.log2_rounds, other.salt_size, other.salt);
}

KeyRecipe rar3_recipe(Bytes salt) {
  KeyRecipe recipe{Cipher::kAes128, kRar3Log2Rounds, static_cast<uint8_t>(salt.size())};
  std::ranges::copy(salt, recipe.salt.begin());
  return recipe;
}

Keyring::Keyring(const gunrar_open_options& options, const Interruption& opening)
    : opening_(opening),
      ask_(options.on_password),
      user_(options.user),
      max_header_rounds_(limit_or_default(options.max_key_rounds)),
      header_rounds_left_(max_header_rounds_) {
  if (options.password != nullptr && *options.password != '\0') {
    password_ = std::make_unique<Password>(options.password);
  }
}

Result<const Password*> Keyring::password(const char* member) {
  if (password_mutex_.is_held_by_this_thread()) {
    return Status(GUNRAR_PASSWORD_NEEDED, "on_password has not given the password yet");
  }
  const Blocking blocking;
  const std::lock_guard lock(password_mutex_);
  if (password_ == nullptr && ask_ != nullptr) {
    // Larger than any password that counts, so that callers need not shorten theirs.
    Secret<std::array<char, 4 * kKiB>> answer;
    const bool was_given = ask_(user_, member, answer.data(), answer.size()) == 0;
    ask_ = nullptr;
    if (was_given && answer[0] != '\0') {
      answer.back() = '\0';
      password_ = std::make_unique<Password>(answer.data());
    }
  }
  if (password_ == nullptr) {
    return Status(GUNRAR_PASSWORD_NEEDED);
  }
  return password_.get();
}

Result<const Keys*> Keyring::member_keys(const Encryption& encryption, const char* member,
                                         uint64_t max_rounds, const Interruption& interruption) {
  const KeyRecipe& recipe = encryption.recipe;
  const uint64_t rounds = recipe.cipher == Cipher::kAes128 ? 0 : rounds_of(recipe);
  return checked_keys(encryption, member, max_rounds,
                      rounds - std::min(rounds, kUsualRar5KeyRounds), interruption);
}

// `unusual_rounds` is what the key takes of the members' budget, unless it is known already.
Result<const Keys*> Keyring::checked_keys(const Encryption& encryption, const char* member,
                                          uint64_t max_rounds, uint64_t unusual_rounds,
                                          const Interruption& interruption) {
  const KeyRecipe& recipe = encryption.recipe;
  const uint64_t rounds = rounds_of(recipe);
  if (rounds > limit_or_default(max_rounds) || rounds == UINT64_MAX) {
    return Status(GUNRAR_LIMIT_EXCEEDED, "the key takes 2^" + std::to_string(recipe.log2_rounds) +
                                             " hash rounds to derive, which is over the limit");
  }
  const Result<const Password*> secret = password(member);
  GUNRAR_TRY(secret);

  const Blocking blocking;
  std::unique_lock lock(slots_mutex_);
  Slot& slot = slots_[recipe];
  while (slot.being_derived_in == fork_generation()) {
    lock.unlock();
    GUNRAR_TRY(interruption.interruption());
    std::this_thread::sleep_for(kPollInterval);
    lock.lock();
  }
  if (!slot.keys) {
    if (saturating_add(unusual_rounds_spent_, unusual_rounds) > limit_or_default(max_rounds) &&
        unusual_rounds != 0) {
      return Status(GUNRAR_LIMIT_EXCEEDED,
                    "the keys of the members together take more hash rounds than the limit");
    }
    unusual_rounds_spent_ += unusual_rounds;
    slot.being_derived_in = fork_generation();
    lock.unlock();
    const Bytes salt = Bytes(recipe.salt).first(recipe.salt_size);
    const Result<Keys> derived = recipe.cipher == Cipher::kAes128
                                     ? derive_rar3_keys(**secret, salt, interruption)
                                     : derive_rar5_keys(**secret, salt, rounds, interruption);
    lock.lock();
    slot.being_derived_in.reset();
    if (!derived.ok()) {
      // Another job may want this key, and must find the budget as it was.
      unusual_rounds_spent_ -= unusual_rounds;
      return derived.status();
    }
    slot.keys = *derived;
  }
  lock.unlock();

  if (!passes(*slot.keys, encryption.check) && is_usable(encryption.check)) {
    return Status(GUNRAR_WRONG_PASSWORD);
  }
  return &*slot.keys;
}

Result<const Keys*> Keyring::header_keys(const Encryption& encryption) {
  std::unique_lock lock(slots_mutex_);
  const bool is_new = !slots_.contains(encryption.recipe);
  lock.unlock();
  // A single key that is too costly gets its own message below.
  if (const uint64_t rounds = rounds_of(encryption.recipe);
      is_new && rounds <= max_header_rounds_) {
    GUNRAR_TRY(password(nullptr));
    if (rounds > header_rounds_left_) {
      return Status(GUNRAR_LIMIT_EXCEEDED,
                    "the keys of the headers together take more hash rounds than the limit");
    }
    header_rounds_left_ -= rounds;
  }
  return checked_keys(encryption, nullptr, max_header_rounds_, 0, opening_);
}

void Keyring::allow_for_another_volume() {
  header_rounds_left_ = saturating_add(header_rounds_left_, uint64_t{1} << kRar3Log2Rounds);
}

}  // namespace gunrar::archive
