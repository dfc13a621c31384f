#include "archive/rar/headers/header_scanner.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "archive/limits.hpp"

namespace gunrar::archive {
namespace {

using Kind = HeaderBlock::Kind;

// In compressed data, false candidates cost about 15 checksummed bytes for each byte searched.
constexpr uint64_t kSearchBudgetPerByte = 64;

constexpr uint32_t kBlocksBetweenChecks = 64;

std::unique_ptr<HeaderParser> make_parser(ParserContext& context, uint64_t start) {
  if (context.facts.format == GUNRAR_FORMAT_RAR14) {
    return make_rar14_parser(context, start);
  }
  return context.facts.format == GUNRAR_FORMAT_RAR4 ? make_rar4_parser(context, start)
                                                    : make_rar5_parser(context, start);
}

}  // namespace

Result<std::unique_ptr<HeaderScanner>> HeaderScanner::start(const Source& source, Keyring& keyring,
                                                            const ScanOptions& options) {
  auto scanner = std::make_unique<HeaderScanner>(source, keyring, options);
  SourceWindow& window = scanner->context_.window;
  uint64_t offset = 0;
  for (int attempt = 0; attempt <= kMaxFalseSignatures; ++attempt) {
    const std::optional<Signature> signature = find_signature(window, offset);
    if (!signature || signature->offset >= options.signature_end) {
      break;
    }
    const bool is_sound = scanner->read_main_header(*signature);
    GUNRAR_TRY(window.failure());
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
  searched_bytes_ = 0;
  signature_offset_ = signature.offset;
  parser_ = make_parser(context_, signature.offset);
  // RAR 1.4's signature is the start of its main header.
  offset_ = signature.offset +
            (signature.format == GUNRAR_FORMAT_RAR4 ? kRar4Signature.size() : 0) +
            (signature.format == GUNRAR_FORMAT_RAR5 ? kRar5Signature.size() : 0);
  HeaderBlock block = probe(offset_);
  if (block.kind == Kind::kOther && facts().has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS)) {
    offset_ = block.next;
    block = probe(offset_);
  }
  // Otherwise next() reads the block again and deals with it.
  if (block.kind == Kind::kMain) {
    report_if_sound(block);
    offset_ = block.next;
    sound_block_count_ = 1;
  }
  return block.kind == Kind::kMain;
}

// The caller's read_at takes one call at a time.
void HeaderScanner::allow_helpers(HeaderMemory& memory, const HeaderGatherer::Setup& setup) {
  const Source& source = context_.window.source();
  if (!source.is_callback() && facts().has_main_header &&
      !facts().has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS)) {
    const auto make = [this](ParserContext& own) { return make_parser(own, signature_offset_); };
    gatherer_.emplace(context_, make, memory, setup);
  }
}

KeptHeader HeaderScanner::take_parsed() {
  HeaderGatherer::Parsed* parsed = gatherer_ && !ended_ ? gatherer_->find(offset_) : nullptr;
  if (parsed == nullptr) {
    return nullptr;
  }
  ++sound_block_count_;
  offset_ = parsed->next;
  note_member(*parsed->file);
  return std::move(parsed->file);
}

const HeaderGatherer::Run* HeaderScanner::coming_run() {
  return gatherer_ && !ended_ ? gatherer_->find_run(offset_) : nullptr;
}

void HeaderScanner::pass_run(const HeaderGatherer::Run& run) {
  sound_block_count_ += run.headers.size();
  offset_ = run.headers.back().next;
  note_members(run.hints, false);
  gatherer_.value().pass(run);
}

void HeaderScanner::note_member(const FileHeader& file) {
  note_members(MemberHints::of(file), file.entry.has(GUNRAR_ENTRY_SPLIT_AFTER));
}

void HeaderScanner::note_members(const MemberHints& hints, bool last_continues) {
  has_member_ = true;
  has_fine_times_ |= hints.has_fine_times;
  last_member_continues_ = last_continues;
  context_.facts.expects_end_header |= hints.expects_end_header;
}

Status HeaderScanner::undo_failed_read() {
  offset_ = before_next_.offset;
  sound_block_count_ = before_next_.sound_block_count;
  fault_count_ = before_next_.fault_count;
  damage_ = before_next_.damage;
  ended_ = saw_end_header_ = false;
  return context_.window.take_failure();
}

Kind HeaderScanner::next(FileHeader& file) {
  before_next_ = {offset_, sound_block_count_, fault_count_, damage_};
  const Source& source = context_.window.source();
  while (!ended_) {
    if (source.is_sequential()) {
      context_.window.at(offset_, 1);  // only reading shows where it ends
    }
    if (offset_ >= source.size()) {
      reach_end_of_source();
      break;
    }
    if (++block_count_ % kBlocksBetweenChecks == 0 && context_.window.is_interrupted()) {
      damage_.update(context_.window.failure());
      ended_ = true;
      break;
    }
    const HeaderBlock block = read_block(file);
    if (!block.is_sound()) {
      handle_fault(block);
      continue;
    }
    ++sound_block_count_;
    if (!facts().has_main_header && damage_.ok()) {
      damage_ = source.fault(GUNRAR_CORRUPT, "the main header is missing");
    }
    if (block.kind == Kind::kEnd) {
      finish(block);
    }
    offset_ = block.next;
    if (block.kind == Kind::kFile) {
      note_member(file);
    }
    if (block.kind == Kind::kFile || block.kind == Kind::kComment || block.kind == Kind::kOwner) {
      return block.kind;
    }
  }
  return Kind::kEnd;
}

// Where each read may cross a network, the quick-open record's copy of a header is taken, and the
// real one is compared with it when the member is read. That happens only for a member's first
// part, so split members have their real headers read. Elsewhere a copy only stands in for damage.
HeaderBlock HeaderScanner::read_block(FileHeader& file) {
  const Source& source = context_.window.source();
  if (source.is_callback() && !options_.on_sound_header) {
    file.reset();
    if (const HeaderBlock copy = parser_->read_copy(offset_, file);
        copy.is_sound() && !file.entry.has(GUNRAR_ENTRY_SPLIT_BEFORE | GUNRAR_ENTRY_SPLIT_AFTER)) {
      return copy;
    }
  }
  file.reset();
  HeaderBlock block = parser_->read_block(offset_, file);
  report_if_sound(block);
  if (block.is_sound() || block.kind == Kind::kRefused || !read_failure().ok()) {
    return block;
  }
  if (parser_->next_copy(offset_ - 1) == offset_) {
    file.reset();
    const HeaderBlock copy = parser_->read_copy(offset_, file);
    file.copy.reset();
    block.is_broken_file = false;
    return copy.is_sound() ? copy : block;
  }
  if (is_worth_keeping(block)) {
    damage_.update(source.fault(
        GUNRAR_CORRUPT, "the header at byte " + std::to_string(offset_) + " has a wrong checksum"));
    block.kind = Kind::kFile;
  }
  return block;
}

// Some blocks of RAR 3 pass without their checksum. Its end header has a number only if it is
// intact, and may go on with spare bytes that no .rev file restores.
void HeaderScanner::report_if_sound(const HeaderBlock& block) const {
  constexpr uint64_t kRar3EndBytes = 13;
  if (!options_.on_sound_header || !block.is_sound()) {
    return;
  }
  if (facts().format == GUNRAR_FORMAT_RAR5 ||
      (block.kind != Kind::kEnd && block.kind != Kind::kOther)) {
    options_.on_sound_header({offset_, block.header_bytes}, fault_count_);
  } else if (block.volume_number) {
    options_.on_sound_header({offset_, std::min(block.header_bytes, kRar3EndBytes)}, fault_count_);
  }
}

// A broken header is kept only if its sizes lead to a next block. Otherwise trusting them would
// lose the members that follow.
bool HeaderScanner::is_worth_keeping(const HeaderBlock& broken) {
  if (!options_.keeps_broken || !broken.is_broken_file || !may_search()) {
    return false;
  }
  if (broken.next == context_.window.source().size()) {
    return true;
  }
  const HeaderBlock next = may_jump_to(broken.next) ? probe(broken.next) : HeaderBlock();
  return next.is_sound() || next.is_broken_file;
}

// Some writers other than RAR make no end header, and store no fine times either. In a set that has
// shown none, a volume that ends with a whole block has lost nothing, unless it is the first and
// says nothing of a next.
void HeaderScanner::reach_end_of_source() {
  const Source& source = context_.window.source();
  const bool may_lack_end =
      facts().format == GUNRAR_FORMAT_RAR4 &&
      (facts().has(GUNRAR_ARCHIVE_VOLUME)
           ? !options_.set_has_end_headers &&
                 (last_member_continues_ || !facts().claims_to_be_first)
           : !has_fine_times_ && !facts().has(GUNRAR_ARCHIVE_ENCRYPTED_HEADERS));
  if (offset_ > source.size() || !facts().has_main_header || !has_member_ ||
      (expects_end_header() && !may_lack_end)) {
    damage_.update(source.fault(GUNRAR_TRUNCATED, status_message(GUNRAR_TRUNCATED)));
  }
  ended_ = true;
}

HeaderScanner::NextVolume HeaderScanner::next_volume() const {
  if (facts().has_main_header && !facts().has(GUNRAR_ARCHIVE_VOLUME)) {
    return NextVolume::kNone;
  }
  if (announces_volume_ || last_member_continues_) {
    return NextVolume::kAnnounced;
  }
  if (saw_end_header_) {
    return NextVolume::kNone;
  }
  return !damage_.ok()          ? NextVolume::kPossible
         : expects_end_header() ? NextVolume::kUnknown
                                : NextVolume::kUnlikely;
}

void HeaderScanner::finish(const HeaderBlock& end) {
  ended_ = true;
  saw_end_header_ = true;
  announces_volume_ = end.announces_volume;
  context_.facts.end_header = {offset_, end.next - offset_};
  context_.facts.crc32 = end.volume_crc32;
  context_.facts.expects_end_header |= end.volume_crc32.has_value();
  if (!context_.facts.number) {
    context_.facts.number = end.volume_number;
  }
}

void HeaderScanner::handle_fault(const HeaderBlock& block) {
  const Source& source = context_.window.source();
  ended_ = true;
  ++fault_count_;
  if (!read_failure().ok()) {
    damage_.update(read_failure());
    return;
  }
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

// Modem protocols and old disks filled up a file's last block, and before RAR 3 nothing marks an
// archive's end. But zeros are also what an unfinished download has in place of its last members.
// So they pass only if they are too few for a header, or do just fill up a block.
bool HeaderScanner::only_padding_remains() {
  constexpr uint64_t kSmallestBlockBytes = 128;
  constexpr uint64_t kLargestBlockBytes = 2 * kKiB;
  constexpr size_t kSmallestHeaderBytes = 22;  // of a member of RAR 1.4
  constexpr uint8_t kDosEndOfFile = 0x1A;
  if (expects_end_header() || !facts().has_main_header || !has_member_) {
    return false;
  }
  const Bytes rest = context_.window.at(offset_, kLargestBlockBytes + 1);
  if (rest.empty() || rest.size() > kLargestBlockBytes ||
      !std::ranges::all_of(rest, [](uint8_t byte) { return byte == 0 || byte == kDosEndOfFile; })) {
    return false;
  }
  const uint64_t block_bytes = uint64_t{1} << std::countr_zero(offset_ + rest.size());
  const bool fills_block = block_bytes >= kSmallestBlockBytes && rest.size() < block_bytes;
  return rest[0] == kDosEndOfFile || rest.size() < kSmallestHeaderBytes ||
         (fills_block && !has_fine_times_);
}

std::optional<uint64_t> HeaderScanner::resynchronise(const HeaderBlock& damaged) {
  // A header whose copy is in the quick-open record may be damaged too, and so not be found.
  const uint64_t copy = parser_->next_copy(offset_);
  const uint64_t size = std::min(context_.window.source().size(), copy);
  searched_bytes_ += damaged.header_bytes;
  // Most damage to a header spares its sizes, and then the member's data need not be searched.
  if (damaged.next > offset_ && damaged.next < size && may_jump_to(damaged.next) && may_search()) {
    if (const HeaderBlock block = probe(damaged.next);
        block.is_sound() && block.kind != Kind::kMain) {
      return damaged.next;
    }
  }
  for (uint64_t offset = offset_;
       may_search() && !was_refused() && !context_.window.is_interrupted();) {
    offset = parser_->find_candidate(offset + parser_->alignment(), size);
    if (offset >= size) {
      break;
    }
    const HeaderBlock block = probe(offset);
    if (block.kind == Kind::kMain) {
      offset = skip_nested_archive(block.next) - parser_->alignment();
    } else if (block.is_sound()) {
      return offset;
    }
  }
  return copy != UINT64_MAX ? std::optional(copy) : std::nullopt;
}

// Bounding `searched_bytes_` keeps the time of all searches linear in the volume's size.
bool HeaderScanner::may_search() const {
  const uint64_t size = context_.window.source().arrived_bytes();
  return searched_bytes_ <
         saturating_add(kMaxHeaderBytes, saturating_multiply(size, kSearchBudgetPerByte));
}

// Whether reading at `offset` would leave the current position readable. Sequential input keeps
// only its latest bytes.
bool HeaderScanner::may_jump_to(uint64_t offset) const {
  return !context_.window.source().is_sequential() || offset - offset_ < kLookBackBytes / 2;
}

HeaderBlock HeaderScanner::probe(uint64_t offset) {
  FileHeader ignored;
  const HeaderBlock block = parser_->read_block(offset, ignored);
  searched_bytes_ += block.header_bytes;
  return block;
}

// The members of an archive that is stored inside the damaged member are not ours. Returns the
// offset after the last of its sound blocks.
uint64_t HeaderScanner::skip_nested_archive(uint64_t offset) {
  const uint64_t size = context_.window.source().size();
  while (offset < size && may_search()) {
    const HeaderBlock block = probe(offset);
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
