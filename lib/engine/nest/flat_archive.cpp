#include "engine/nest/flat_archive.hpp"

#include <strings.h>

#include <algorithm>
#include <deque>
#include <set>

#include "archive/name_index.hpp"
#include "archive/rar/volumes/volume_names.hpp"
#include "engine/nest/layered_archive.hpp"
#include "engine/nest/member_folder.hpp"

namespace gunrar::nest {
namespace {

// An entry counts as one more member for each so many bytes of the names in front of its own, which
// would otherwise be memory that costs the archive nothing.
constexpr size_t kPrefixBytesPerMember = 256;

// What is found in one member, or in the members that are the volumes of one set.
struct Inner {
  size_t index;  // of the member that gives it its name
  Level level;   // with no archive if it cannot be opened
  Status fault;
};

// The archives within one archive.
struct Contents {
  std::multimap<size_t, Inner> inners;  // by the member after which each is listed
  std::set<size_t> opened;              // the members that they are made of
};

std::vector<size_t> find_candidates(const Archive& archive) {
  std::vector<size_t> candidates;
  for (size_t index = 0; index < archive.entry_count(); ++index) {
    const Entry& entry = archive.entry(index);
    if (entry.type == GUNRAR_ENTRY_FILE && entry.fault.ok() && entry.file_version == 0 &&
        is_archive_name(entry.name)) {
      candidates.push_back(index);
    }
  }
  return candidates;
}

Result<Contents> open_contents(Setting& setting, const Level& level) {
  Contents contents;
  const std::vector<size_t> candidates = find_candidates(*level.archive);
  if (candidates.empty()) {
    return contents;
  }
  const OpenFolder folder(setting, level);
  const Result<std::vector<size_t>> archives = folder->load_archives(candidates);
  GUNRAR_TRY(archives);
  // A solid run must stay together, so there the inner archives follow the last entry.
  const bool is_solid = level.archive->summary().has_any(GUNRAR_ENTRY_SOLID);
  for (const size_t index : *archives) {
    if (!contents.opened.insert(index).second) {
      continue;
    }
    GUNRAR_TRY(setting.interruption());
    Result<Level> opened = folder->open_archive(index);
    Inner inner{index, {}, opened.ok() ? opened->archive->damage() : opened.status()};
    GUNRAR_TRY(level.budget->refusal());
    GUNRAR_TRY(concerns_one_archive(inner.fault) ? Status() : inner.fault);
    if (opened.ok()) {
      const uint32_t volume_count = opened->archive->info().volume_count;
      for (uint32_t volume = 0; volume < volume_count; ++volume) {
        const size_t member =
            volume_count > 1
                ? folder->member_at(opened->archive->volume_path(volume)).value_or(index)
                : index;
        contents.opened.insert(member);
        inner.index = volume == 0 ? member : inner.index;
      }
      if (inner.fault.ok() || allows_incomplete(setting.options)) {
        inner.level = std::move(*opened);
      }
    }
    const size_t after = is_solid ? level.archive->entry_count() - 1 : inner.index;
    contents.inners.emplace(after, std::move(inner));
  }
  return contents;
}

class FlatArchive final : public LayeredArchive {
 public:
  using LayeredArchive::LayeredArchive;
  ~FlatArchive() override { release_attachments(); }
  FlatArchive(const FlatArchive&) = delete;
  FlatArchive& operator=(const FlatArchive&) = delete;

  Status list(Setting& setting, const Level& outermost, Contents contents) {
    GUNRAR_TRY(add(setting, outermost, std::move(contents), nullptr));
    // The announced sizes have been charged. The others can be only as the bytes come.
    if (summary_.has_any(GUNRAR_ENTRY_SIZE_UNKNOWN)) {
      output_limit_ = saturating_add(announced_bytes_, outermost.budget->bytes_left());
    }
    return {};
  }

  [[nodiscard]] gunrar_archive_info info() const override {
    gunrar_archive_info info = outer().info();
    info.entry_count = records_.size();
    info.flags |= flags_;
    return info;
  }
  [[nodiscard]] Status damage() const override { return outer().damage(); }
  [[nodiscard]] uint64_t output_limit() const override { return output_limit_; }

  [[nodiscard]] size_t entry_count() const override { return records_.size(); }
  [[nodiscard]] const Entry& entry(size_t index) const override { return records_[index].entry; }
  [[nodiscard]] EntrySummary summary() const override { return summary_; }
  std::optional<size_t> find(std::string_view name) override { return names_.find(name); }
  std::optional<Referent> find_referent(size_t index) override {
    const Record& record = records_[index];
    const std::optional<Referent> found = record.part->archive->find_referent(record.index);
    const std::vector<size_t>& places = record.part->places;
    return found ? std::optional(Referent{places[found->source], places[found->file]}) : found;
  }

  [[nodiscard]] bool opens_volumes_on_demand() const override { return false; }
  [[nodiscard]] bool is_sequential() const override { return false; }
  [[nodiscard]] bool reads_through_callbacks() const override { return has_callbacks_; }
  [[nodiscard]] Unread unread() const override { return Unread::kNothing; }
  Result<bool> reach_entry(size_t index) override { return index < records_.size(); }
  Status read_more() override { return {}; }

  Status confirm_header(size_t index) const override {
    return records_[index].part->archive->confirm_header(records_[index].index);
  }
  Result<std::unique_ptr<PackedReader>> open_packed(size_t index, uint64_t max_key_rounds,
                                                    const Interruption& interruption,
                                                    WorkQueue* workers,
                                                    MemoryBudget* budget) override {
    const Record& record = records_[index];
    return record.part->archive->open_packed(record.index, max_key_rounds, interruption, workers,
                                             budget);
  }
  [[nodiscard]] uint32_t password_number(size_t index) const override {
    return records_[index].part->archive->password_number(records_[index].index);
  }

  void drop_read_ahead() const override { outer().drop_read_ahead(); }

 private:
  struct Part {
    std::shared_ptr<Archive> archive;
    std::vector<size_t> places{};  // of its entries, in `records_`
  };
  struct Record {
    Entry entry;
    const Part* part;
    size_t index;  // in the part
  };

  // `parent` is the entry of the member that `level` is; null for the outermost.
  Status add(Setting& setting, const Level& level, Contents contents, const Entry* parent) {
    const Archive& archive = *level.archive;
    Part& part = parts_.emplace_back(Part{level.archive});
    flags_ |= archive.info().flags & (GUNRAR_ARCHIVE_SOLID | GUNRAR_ARCHIVE_SELF_EXTRACTING |
                                      GUNRAR_ARCHIVE_TRAILING_BYTES);
    has_callbacks_ = has_callbacks_ || archive.reads_through_callbacks();
    const std::string prefix = parent != nullptr ? std::string(parent->name) + '/' : "";
    GUNRAR_TRY(level.budget->charge_members(prefix.size() / kPrefixBytesPerMember *
                                            archive.entry_count()));
    bool has_compressed = false;
    auto next = contents.inners.begin();
    for (size_t index = 0; index < archive.entry_count(); ++index) {
      part.places.push_back(records_.size());
      Entry& entry = records_.emplace_back(Record{archive.entry(index), &part, index}).entry;
      entry.flags |= contents.opened.contains(index) ? GUNRAR_ENTRY_OPENED : 0;
      // No archive goes on from the decoder of the one that is listed before it.
      if (entry.is_compressed() && !std::exchange(has_compressed, true)) {
        entry.flags &= ~GUNRAR_ENTRY_SOLID;
      }
      if (parent != nullptr) {
        entry.name.insert(0, prefix);
        entry.link_target.insert(0, entry.is_reference() ? prefix : "");
        entry.first_volume = parent->first_volume;
        entry.last_volume = parent->last_volume;
      }
      summary_.add(entry);
      announced_bytes_ = saturating_add(announced_bytes_, entry.size);
      for (; next != contents.inners.end() && next->first == index; ++next) {
        GUNRAR_TRY(add_inner(setting, next->second, records_[part.places[next->second.index]]));
      }
    }
    return {};
  }

  // The fault gets an entry of its own, with no data. On the member's entry it would keep a solid
  // run from being decoded through that member.
  Status add_inner(Setting& setting, const Inner& inner, const Record& member) {
    if (inner.level.archive) {
      Result<Contents> contents = open_contents(setting, inner.level);
      GUNRAR_TRY(contents);
      GUNRAR_TRY(add(setting, inner.level, std::move(*contents), &member.entry));
    }
    if (!inner.fault.ok()) {
      Entry& failing = records_.emplace_back(member).entry;
      failing.flags &= ~(GUNRAR_ENTRY_OPENED | GUNRAR_ENTRY_SOLID);
      failing.type = GUNRAR_ENTRY_FILE;
      failing.has_data = false;
      failing.fault = inner.fault;
    }
    return {};
  }

  std::deque<Part> parts_;
  std::deque<Record> records_;
  EntrySummary summary_;
  uint64_t announced_bytes_ = 0, output_limit_ = GUNRAR_UNLIMITED;
  uint32_t flags_ = 0;  // GUNRAR_ARCHIVE_* that hold if they do of any part
  bool has_callbacks_ = false;
  archive::NameIndex names_{*this};
};

}  // namespace

bool is_archive_name(std::string_view name) {
  const auto ends_name = [&](std::string_view suffix) {
    return name.size() >= suffix.size() &&
           ::strncasecmp(&name[name.size() - suffix.size()], suffix.data(), suffix.size()) == 0;
  };
  constexpr std::string_view kSuffixes[] = {".zip", ".gz", ".tgz", ".tar"};
  return std::ranges::any_of(kSuffixes, ends_name) ||
         archive::VolumeNames::has_volume_extension(name);
}

Result<std::shared_ptr<Archive>> flatten(Setting& setting, const Level& outermost) {
  Result<Contents> contents = open_contents(setting, outermost);
  GUNRAR_TRY(contents);
  if (contents->inners.empty()) {
    return outermost.archive;
  }
  const auto flat = std::make_shared<FlatArchive>(outermost.archive);
  GUNRAR_TRY(flat->list(setting, outermost, std::move(*contents)));
  flat->drop_read_ahead();
  return {flat};
}

}  // namespace gunrar::nest
