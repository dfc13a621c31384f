#include "archive/member_opener.hpp"

#include <mutex>

#include "archive/passwords/password_trial.hpp"

namespace gunrar::archive {

ReaderContext MemberOpener::context_of(const CatalogRecord& member, bool password_is_proven) const {
  return {member, catalog_.volume(member.header.entry.first_volume), loader_, password_is_proven};
}

// The member on which passwords are tried. One that continues a solid run and has no check cannot
// be decoded alone, but RAR packs a whole run with one password.
const CatalogRecord& MemberOpener::judge_of(size_t index) const {
  const CatalogRecord* judge = &catalog_.member(index);
  const auto needs_earlier = [&] {
    const FileHeader& header = judge->header;
    return header.encryption != nullptr && judge->password_number == 0 &&
           header.entry.has(GUNRAR_ENTRY_SOLID) && !is_usable(header.encryption->check);
  };
  while (keyring_.has_choice() && index != 0 && needs_earlier()) {
    const CatalogRecord& earlier = catalog_.member(--index);
    if (!earlier.header.entry.is_compressed()) {
      continue;
    }
    if (earlier.header.encryption == nullptr) {
      break;
    }
    judge = &earlier;
  }
  return *judge;
}

Result<size_t> MemberOpener::find_password(const CatalogRecord& member,
                                           const KeyRequest& request) const {
  const Encryption& encryption = *member.header.encryption;
  GUNRAR_TRY(member.entry().fault);
  GUNRAR_TRY(encryption.is_aes() ? Keyring::check_cost(encryption.recipe, request.max_rounds)
                                 : Status());
  const uint32_t known = member.password_number;
  if (known == CatalogRecord::kNoPasswordFits) {
    return Status(GUNRAR_WRONG_PASSWORD);
  }
  if (known != 0) {
    return known - 1;
  }
  // Encrypted headers and their members have the same.
  if (const std::optional<size_t> of_headers = keyring_.header_password()) {
    return *of_headers;
  }
  const ReaderContext context = context_of(member);
  TrialMemory memory(request.budget, request.interruption);
  // A wrong password makes noise, which may ask for a model of any size. So a trial that is over
  // the limit must not end the search, and matters only if no other password fits.
  std::once_flag once;
  Status over_limit;
  const auto trial = [&](size_t password, Effort effort) {
    Status outcome = try_password(context, keyring_, password, effort, request, memory);
    if (outcome.code() == GUNRAR_LIMIT_EXCEEDED && effort == Effort::kThorough &&
        !keyring_.only_password()) {
      std::call_once(once, [&] { over_limit = outcome; });
      return Status(GUNRAR_WRONG_PASSWORD);
    }
    return outcome;
  };
  Result<size_t> found = keyring_.find_password(member.header.entry.name.c_str(), trial, request);
  // Where a trial is not possible, one password needs none.
  const gunrar_status code = found.status().code();
  const std::optional<size_t> only = keyring_.only_password();
  if (only && (code == GUNRAR_UNSUPPORTED || code == GUNRAR_LIMIT_EXCEEDED)) {
    return *only;
  }
  return code == GUNRAR_WRONG_PASSWORD && !over_limit.ok() ? over_limit : found;
}

Result<std::unique_ptr<PackedReader>> MemberOpener::open(const CatalogRecord& member,
                                                         const CatalogRecord& judge,
                                                         const KeyRequest& request) const {
  GUNRAR_TRY(member.entry().fault);
  const Encryption* encryption = member.header.encryption.get();
  if (encryption == nullptr || encryption->recipe.cipher == Cipher::kRar14Comment) {
    return open_member(context_of(member), keyring_, 0, request);
  }
  const Result<size_t> password = find_password(judge, request);
  // A search gives up only once no more passwords can come.
  if (password.status().code() == GUNRAR_WRONG_PASSWORD) {
    member.password_number = judge.password_number = CatalogRecord::kNoPasswordFits;
  }
  GUNRAR_TRY(password);
  GUNRAR_TRY(encryption->is_aes() ? Keyring::check_cost(encryption->recipe, request.max_rounds)
                                  : Status());
  const bool is_proven = keyring_.is_proven(*password) || keyring_.header_password().has_value();
  Result<std::unique_ptr<PackedReader>> reader =
      open_member(context_of(member, is_proven), keyring_, *password, request);
  if (reader.status().code() != GUNRAR_WRONG_PASSWORD) {
    member.password_number = judge.password_number = *password + 1;
  }
  return reader;
}

}  // namespace gunrar::archive
