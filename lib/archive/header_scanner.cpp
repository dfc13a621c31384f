#include "archive/header_scanner.hpp"

#include <algorithm>
#include <string>

#include "archive/limits.hpp"

namespace gunrar::archive {
namespace {

using Kind = Block::Kind;

// In compressed data, false candidates cost about 15 checksummed bytes for each byte searched.
constexpr uint64_t kSearchBudgetPerByte = 64;

constexpr uint32_t kBlocksBetweenChecks = 64;

// Assigning {} would clear the padding as well, with an instruction that is slow to start.
void reset(FileHeader& file) {
  std::pmr::memory_resource& names = *file.entry.name.get_allocator().resource();
  std::destroy_at(&file);
  new (&file) FileHeader(names);
}

std::unique_ptr<HeaderParser> make_parser(ParserContext& context, uint64_t start) {
  if (context.facts.format == GUNRAR_FORMAT_RAR14) {
    return make_rar14_parser(context, start);
  }
  return context.facts.format == GUNRAR_FORMAT_RAR4 ? make_rar4_parser(context, start)
                                                    : make_rar5_parser(context, start);
}

}  // namespace

Result<std::unique_ptr<HeaderScanner>> HeaderScanner::start(const Source& source,
                                                            Keyring& keyring) {
  auto scanner = std::make_unique<HeaderScanner>(source, keyring);
  SourceWindow& window = scanner->context_.window;
  uint64_t offset = 0;
  for (int attempt = 0; attempt <= kMaxFalseSignatures; ++attempt) {
    const std::optional<Signature> signature = find_signature(window, offset);
    if (!signature) {
      break;
    }
    const bool is_sound = scanner->read_main_header(*signature);
    GUNRAR_TRY(scanner->parser_->refusal());
    if (is_sound || signature->offset == 0) {
      return scanner;
    }
    offset = signature->offset + 1;
  }
  return describe_foreign_file(window);
}

bool HeaderScanner::read_main_header(const Signature& signature) {
  context_.facts = {};
  context_.facts.format = signature.format;
  context_.facts.flags = signature.offset != 0 ? GUNRAR_ARCHIVE_SELF_EXTRACTING : 0;
  search_budget_ = saturating_add(
      kMaxHeaderBytes, saturating_multiply(context_.window.source().size(), kSearchBudgetPerByte));
  signature_offset_ = signature.offset;
  parser_ = make_parser(context_, signature.offset);
  // RAR 1.4's signature is the start of its main header.
  offset_ = signature.offset +
            (signature.format == GUNRAR_FORMAT_RAR4 ? kRar4Signature.size() : 0) +
            (signature.format == GUNRAR_FORMAT_RAR5 ? kRar5Signature.size() : 0);
  Block block = probe(offset_);
  if (block.kind == Kind::kOther && facts().has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS)) {
    offset_ = block.next;
    block = probe(offset_);
  }
  // Otherwise next() reads the block again and deals with it.
  if (block.kind == Kind::kMain) {
    offset_ = block.next;
  }
  return block.kind == Kind::kMain;
}

// Bytes in memory need no reading, and the caller's read_at takes one call at a time.
void HeaderScanner::allow_helpers(unsigned core_count) {
  const Source& source = context_.window.source();
  if (source.view().empty() && !source.is_callback() && facts().has_main_header &&
      !facts().has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS)) {
    const auto make = [this](ParserContext& own) { return make_parser(own, signature_offset_); };
    gatherer_.emplace(context_, make, core_count);
  }
}

Kind HeaderScanner::next(FileHeader& file) {
  const Source& source = context_.window.source();
  while (!ended_) {
    if (offset_ >= source.size()) {
      if (offset_ > source.size() || facts().expects_end_header || !facts().has_main_header) {
        damage_.update(source.fault(GUNRAR_TRUNCATED, status_message(GUNRAR_TRUNCATED)));
      }
      ended_ = true;
      break;
    }
    if (++block_count_ % kBlocksBetweenChecks == 0 && context_.window.is_interrupted()) {
      damage_.update(context_.window.failure());
      ended_ = true;
      break;
    }
    if (gatherer_) {
      gatherer_->prepare(offset_);
    }
    reset(file);
    const Block block = parser_->read_block(offset_, file);
    if (!block.is_sound()) {
      handle_fault(block);
      continue;
    }
    if (!facts().has_main_header && damage_.ok()) {
      damage_ = source.fault(GUNRAR_CORRUPT, "the main header is missing");
    }
    offset_ = block.next;
    if (block.kind == Kind::kFile) {
      last_member_continues_ = file.entry.has(GUNRAR_ENTRY_SPLIT_AFTER);
      return Kind::kFile;
    }
    if (block.kind == Kind::kComment) {
      return Kind::kComment;
    }
    if (block.kind == Kind::kEnd) {
      finish(block);
    }
  }
  return Kind::kEnd;
}

HeaderScanner::NextVolume HeaderScanner::next_volume() const {
  if (facts().has_main_header && !facts().has(GUNRAR_ARCHIVE_VOLUME)) {
    return NextVolume::kNone;
  }
  if (announces_volume_ || last_member_continues_) {
    return NextVolume::kAnnounced;
  }
  return saw_end_header_ || damage_.ok() ? NextVolume::kNone : NextVolume::kPossible;
}

void HeaderScanner::finish(const Block& end) {
  ended_ = true;
  saw_end_header_ = true;
  announces_volume_ = end.announces_volume;
  if (!context_.facts.number) {
    context_.facts.number = end.volume_number;
  }
}

void HeaderScanner::handle_fault(const Block& block) {
  const Source& source = context_.window.source();
  ended_ = true;
  if (block.kind == Kind::kRefused) {
    const Status& reason = parser_->refusal();
    damage_.update(source.fault(reason.code(), std::string(reason.message())));
    return;
  }
  if (only_padding_remains()) {
    return;
  }
  const std::optional<uint64_t> resumption = resynchronise(block);
  damage_.update(context_.window.failure());
  if (damage_.ok()) {
    // A size that points past the end was damaged if sound headers follow.
    damage_ = block.kind == Kind::kCutOff && !resumption
                  ? source.fault(GUNRAR_TRUNCATED, status_message(GUNRAR_TRUNCATED))
                  : source.fault(GUNRAR_CORRUPT,
                                 "the header at byte " + std::to_string(offset_) + " is corrupt");
  }
  if (resumption) {
    offset_ = *resumption;
    ended_ = false;
  }
}

// Modem protocols and old disks padded files, and before RAR 3 nothing marks an archive's end.
bool HeaderScanner::only_padding_remains() {
  constexpr size_t kMaxPaddingBytes = 2 * kKiB;
  constexpr uint8_t kDosEndOfFile = 0x1A;
  const uint64_t remaining = context_.window.source().size() - offset_;
  if (facts().expects_end_header || !facts().has_main_header || remaining > kMaxPaddingBytes) {
    return false;
  }
  const Bytes rest = context_.window.at(offset_, remaining);
  return !rest.empty() &&
         std::ranges::all_of(rest, [](uint8_t byte) { return byte == 0 || byte == kDosEndOfFile; });
}

std::optional<uint64_t> HeaderScanner::resynchronise(const Block& damaged) {
  const uint64_t size = context_.window.source().size();
  search_budget_ -= std::min(search_budget_, damaged.header_bytes);
  // Most damage to a header spares its sizes, and then the member's data need not be searched.
  if (damaged.next > offset_ && damaged.next < size && search_budget_ != 0) {
    if (const Block block = probe(damaged.next); block.is_sound() && block.kind != Kind::kMain) {
      return damaged.next;
    }
  }
  for (uint64_t offset = offset_;
       search_budget_ != 0 && !was_refused() && !context_.window.is_interrupted();) {
    offset = parser_->find_candidate(offset + parser_->alignment(), size);
    if (offset >= size) {
      break;
    }
    const Block block = probe(offset);
    if (block.kind == Kind::kMain) {
      offset = skip_nested_archive(block.next) - parser_->alignment();
    } else if (block.is_sound()) {
      return offset;
    }
  }
  return std::nullopt;
}

Block HeaderScanner::probe(uint64_t offset) {
  FileHeader ignored;
  const Block block = parser_->read_block(offset, ignored);
  search_budget_ -= std::min(search_budget_, block.header_bytes);
  return block;
}

// The members of an archive that is stored inside the damaged member are not ours. Returns the
// offset after the last of its sound blocks.
uint64_t HeaderScanner::skip_nested_archive(uint64_t offset) {
  const uint64_t size = context_.window.source().size();
  while (offset < size && search_budget_ != 0) {
    const Block block = probe(offset);
    if (!block.is_sound()) {
      break;
    }
    if (block.next > size) {
      return offset + parser_->alignment();  // only its start is stored here
    }
    offset = block.next;
    if (block.kind == Kind::kEnd) {
      break;
    }
  }
  return std::min(offset, size);
}

}  // namespace gunrar::archive
