#include "archive/zip/zip_archive.hpp"

#include "archive/single_file_archive.hpp"
#include "archive/zip/decrypting_reader.hpp"
#include "archive/zip/listing.hpp"
#include "archive/zip/password_trial.hpp"
#include "archive/zip/plain_reader.hpp"

namespace gunrar::archive {
namespace zip {
namespace {

// The entries come from the central directory. A member's local header is read only when the member
// is opened or confirmed: locate_data() compares the two, and finds where the data starts.
class ZipArchive final : public SingleFileArchive {
 public:
  ZipArchive(std::shared_ptr<Access> access, std::unique_ptr<Source> source)
      : SingleFileArchive(GUNRAR_FORMAT_ZIP, std::move(access), std::move(source)) {}

  Status open(const gunrar_open_options& options) {
    return listing_.read(
        (options.flags & (GUNRAR_OPEN_ALLOW_INCOMPLETE | GUNRAR_OPEN_KEEP_BROKEN)) != 0);
  }

  Result<const char*> comment() override { return listing_.comment().c_str(); }

  [[nodiscard]] size_t entry_count() const override { return listing_.members().size(); }
  [[nodiscard]] const Entry& entry(size_t index) const override { return member(index).entry; }
  [[nodiscard]] const Entry& entry_in_loop(size_t index, Fields fields) const override {
    if (index + kPrefetchEntries < entry_count()) {
      prefetch(entry(index + kPrefetchEntries), fields);
    }
    return entry(index);
  }
  [[nodiscard]] EntrySummary summary() const override { return listing_.summary(); }

  Status confirm_header(size_t index) const override {
    return locate_data(source(), member(index)).status();
  }

  Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t max_key_rounds,
                                                    const Interruption& interruption,
                                                    WorkQueue* workers,
                                                    MemoryBudget* budget) override {
    const Entry& opened = entry(index);
    GUNRAR_TRY(opened.fault);
    Result<MemberData> data = locate_data(source(), member(index));
    GUNRAR_TRY(data);
    if (opened.has(GUNRAR_ENTRY_ENCRYPTED)) {
      return open_encrypted(member(index), *data, {max_key_rounds, interruption, workers, budget});
    }
    data->part.size = opened.packed_size;  // which is 0 for a directory, whatever it has stored
    return {std::make_unique<PlainZipReader>(opened, data->part)};
  }

  [[nodiscard]] uint32_t password_number(size_t index) const override {
    const uint32_t number = member(index).password_number;
    return number != ZipMember::kNoPasswordFits ? number : 0;
  }

 private:
  [[nodiscard]] const ZipMember& member(size_t index) const { return listing_.members()[index]; }

  [[nodiscard]] uint32_t archive_flags() const override {
    return (listing_.follows_other_bytes() ? GUNRAR_ARCHIVE_SELF_EXTRACTING : 0) |
           (listing_.has_trailing_bytes() ? GUNRAR_ARCHIVE_TRAILING_BYTES : 0);
  }

  // Gives an index into the keyring. The check value in a member's header lets some wrong passwords
  // through, so a trial also decodes. ZipMember::password_number keeps the outcome, counted from 1.
  Result<size_t> find_password(const ZipMember& member, const MemberData& data,
                               const KeyRequest& request) const {
    const uint32_t known = member.password_number;
    if (known == ZipMember::kNoPasswordFits) {
      return Status(GUNRAR_WRONG_PASSWORD);
    }
    if (known != 0) {
      return known - 1;
    }
    Keyring& keyring = access().keyring;
    const auto trial = [&](size_t password, Effort effort) -> Status {
      if (effort == Effort::kThorough) {
        return Status(GUNRAR_WRONG_PASSWORD);  // the quick trial is conclusive
      }
      const auto packed = open_decrypting(member, data, keyring, password, false, request);
      GUNRAR_TRY(packed);
      return try_decoding(member.entry, **packed, request.interruption);
    };
    Result<size_t> found = keyring.find_password(member.entry.name.c_str(), trial, request);
    // The keyring gives this only when no more passwords can come, so it is cached.
    if (found.status().code() == GUNRAR_WRONG_PASSWORD) {
      member.password_number = ZipMember::kNoPasswordFits;
    }
    return found;
  }

  Result<std::unique_ptr<PackedReader>> open_encrypted(const ZipMember& member,
                                                       const MemberData& data,
                                                       const KeyRequest& request) const {
    if (member.aes_key_bytes != 0) {
      GUNRAR_TRY(Keyring::check_cost(winzip_key_parameters({}), request.max_rounds));
    }
    const Result<size_t> password = find_password(member, data, request);
    GUNRAR_TRY(password);
    // Without a choice of passwords, the keyring has made no trial.
    Keyring& keyring = access().keyring;
    Result<std::unique_ptr<PackedReader>> reader =
        open_decrypting(member, data, keyring, *password, keyring.has_choice(), request);
    if (reader.ok()) {
      member.password_number = *password + 1;
    }
    return reader;
  }

  Listing listing_{source(), access(), damage_record()};
};

}  // namespace
}  // namespace zip

OpenedArchive open_zip(const gunrar_open_options& options, std::shared_ptr<Access> access,
                       std::unique_ptr<Source> source) {
  auto archive = std::make_unique<zip::ZipArchive>(std::move(access), std::move(source));
  GUNRAR_TRY(archive->open(options));
  return {std::move(archive)};
}

}  // namespace gunrar::archive
