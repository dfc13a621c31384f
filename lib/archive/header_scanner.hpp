// Walks the headers of one volume, and gets past damage to them.
#pragma once

#include <memory>

#include "archive/header_gatherer.hpp"
#include "archive/headers.hpp"
#include "archive/signature.hpp"

namespace gunrar::archive {

class HeaderScanner {
 public:
  // Finds the archive in `source` and reads its main header. A damaged one is no failure yet.
  static Result<std::unique_ptr<HeaderScanner>> start(const Source& source, Keyring& keyring);

  HeaderScanner(const Source& source, Keyring& keyring)
      : context_{SourceWindow(source, keyring.opening()), keyring, {}} {}

  // Lets the walk start threads that read ahead, where that pays. See HeaderGatherer.
  void allow_helpers(unsigned core_count = 0);

  // Returns kFile or kComment, having replaced `file`, and in the end kEnd.
  Block::Kind next(FileHeader& file);

  [[nodiscard]] const VolumeFacts& facts() const { return context_.facts; }
  // The first fault so far.
  [[nodiscard]] const Status& damage() const { return damage_; }
  // Whether the walk ended because the headers could not be decrypted.
  [[nodiscard]] bool was_refused() const { return !parser_->refusal().ok(); }

  enum class NextVolume : uint8_t {
    kNone,
    kAnnounced,
    kPossible,  // a volume whose end is lost
  };
  // Once the walk has ended: whether another volume follows.
  [[nodiscard]] NextVolume next_volume() const;

 private:
  // Says whether a sound main header follows the signature.
  bool read_main_header(const Signature& signature);
  void finish(const Block& end);
  void handle_fault(const Block& block);
  bool only_padding_remains();

  std::optional<uint64_t> resynchronise(const Block& damaged);
  Block probe(uint64_t offset);
  uint64_t skip_nested_archive(uint64_t offset);

  ParserContext context_;
  uint64_t signature_offset_ = 0;
  std::unique_ptr<HeaderParser> parser_;
  std::optional<HeaderGatherer> gatherer_;
  uint64_t offset_ = 0;
  uint32_t block_count_ = 0;
  bool ended_ = false;
  bool saw_end_header_ = false;
  bool announces_volume_ = false;
  bool last_member_continues_ = false;
  // Bytes that the search after damage may still checksum, which keeps its time linear.
  uint64_t search_budget_ = 0;
  Status damage_;
};

}  // namespace gunrar::archive
