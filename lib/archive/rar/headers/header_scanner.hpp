// Walks the headers of one volume, and gets past damage to them.
#pragma once

#include <functional>
#include <memory>

#include "archive/rar/headers/header_gatherer.hpp"
#include "archive/rar/headers/headers.hpp"
#include "archive/rar/headers/signature.hpp"

namespace gunrar::archive {

struct ScanOptions {
  Charset* charset = nullptr;
  bool keeps_broken = false;  // as GUNRAR_OPEN_KEEP_BROKEN
  // Whether an earlier volume of the set ended with an end header, so that this one must too.
  bool set_has_end_headers = false;
  // Told of each header that matters to the listing, and whose checksum in the volume is right.
  std::function<void(const Extent& place, uint32_t faults_before)> on_sound_header = nullptr;
  // Only a signature before this offset counts.
  uint64_t signature_end = UINT64_MAX;
};

class HeaderScanner {
 public:
  // Finds the archive in `source` and reads its main header. A damaged one is no failure yet.
  static Result<std::unique_ptr<HeaderScanner>> start(const Source& source, Keyring& keyring,
                                                      const ScanOptions& options = {});

  HeaderScanner(const Source& source, Keyring& keyring, const ScanOptions& options)
      : options_(options),
        context_{SourceWindow(source, keyring.opening()), keyring, {}, options.charset} {}

  // Lets the walk start threads that read ahead, where that pays. See HeaderGatherer.
  void allow_helpers(HeaderMemory& memory, const HeaderGatherer::Setup& setup = {});
  // Call this before each next(). If a helper has parsed the member's header that comes next, it
  // returns that header and advances as next() would. Otherwise it returns null.
  KeptHeader take_parsed();
  // Before that, the caller may take the headers of a whole run, and then calls pass_run().
  const HeaderGatherer::Run* coming_run();
  void pass_run(const HeaderGatherer::Run& run);

  // Returns kFile, kComment or kOwner, having replaced `file`, and in the end kEnd.
  HeaderBlock::Kind next(FileHeader& file);

  [[nodiscard]] const VolumeFacts& facts() const { return context_.facts; }
  [[nodiscard]] uint32_t sound_block_count() const { return sound_block_count_; }
  // Where the next block starts.
  [[nodiscard]] uint64_t offset() const { return offset_; }
  [[nodiscard]] const Status& read_failure() const { return context_.window.failure(); }
  // Returns read_failure(), and puts the walk back to where it was before the latest next().
  Status undo_failed_read();
  // The first fault so far.
  [[nodiscard]] const Status& damage() const { return damage_; }
  // Whether the walk ended because the headers could not be decrypted.
  [[nodiscard]] bool was_refused() const { return !parser_->refusal().ok(); }

  enum class NextVolume : uint8_t {
    kNone,
    kAnnounced,
    kPossible,  // a volume whose end is lost
    kUnknown,   // a volume of RAR 3 or later that never had an end header
    kUnlikely,  // an older volume that ends with a whole member, as the last one does
  };
  // Once the walk has ended: whether another volume follows.
  [[nodiscard]] NextVolume next_volume() const;

 private:
  // Says whether a sound main header follows the signature.
  bool read_main_header(const Signature& signature);
  void note_member(const FileHeader& file);
  void note_members(const MemberHints& hints, bool last_continues);
  HeaderBlock read_block(FileHeader& file);
  void report_if_sound(const HeaderBlock& block) const;
  [[nodiscard]] bool is_worth_keeping(const HeaderBlock& broken);
  [[nodiscard]] bool expects_end_header() const {
    return facts().expects_end_header || options_.set_has_end_headers;
  }
  void reach_end_of_source();
  void finish(const HeaderBlock& end);
  void handle_fault(const HeaderBlock& block);
  bool only_padding_remains();

  std::optional<uint64_t> resynchronise(const HeaderBlock& damaged);
  [[nodiscard]] bool may_search() const;
  [[nodiscard]] bool may_jump_to(uint64_t offset) const;
  HeaderBlock probe(uint64_t offset);
  uint64_t skip_nested_archive(uint64_t offset);

  const ScanOptions options_;
  ParserContext context_;
  uint64_t signature_offset_ = 0;
  std::unique_ptr<HeaderParser> parser_;
  std::optional<HeaderGatherer> gatherer_;
  uint64_t offset_ = 0;
  uint32_t block_count_ = 0, sound_block_count_ = 0, fault_count_ = 0;
  bool ended_ = false;
  bool saw_end_header_ = false;
  bool announces_volume_ = false;
  bool has_member_ = false, has_fine_times_ = false;
  bool last_member_continues_ = false;
  uint64_t searched_bytes_ = 0;  // checksummed in the search after damage
  Status damage_;

  // What a next() that meets a failed read may have changed.
  struct Checkpoint {
    uint64_t offset = 0;
    uint32_t sound_block_count = 0, fault_count = 0;
    Status damage;
  };
  Checkpoint before_next_;
};

}  // namespace gunrar::archive
