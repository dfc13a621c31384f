#include "engine/nest/opening.hpp"

#include "engine/nest/flat_archive.hpp"
#include "engine/nest/member_folder.hpp"
#include "engine/nest/tar_in_gzip.hpp"

namespace gunrar::nest {
namespace {

bool is_nested(const gunrar_open_options& options) {
  return (options.flags & GUNRAR_OPEN_NESTED) != 0;
}

Result<Level> complete(Setting& setting, Result<Level> level) {
  GUNRAR_TRY(level);
  if (const Status damage = level->archive->damage();
      !damage.ok() && !allows_incomplete(setting.options)) {
    return damage.with_advice("to read what is left, open it with GUNRAR_OPEN_ALLOW_INCOMPLETE");
  }
  if (is_nested(setting.options)) {
    Result<std::shared_ptr<Archive>> flat = flatten(setting, *level);
    GUNRAR_TRY(flat);
    level->archive = std::move(*flat);
  }
  return level;
}

}  // namespace

Result<Level> open(Setting& setting, std::span<const gunrar_source> sources) {
  gunrar_open_options options = setting.options;
  if (is_nested(options)) {
    options.flags &= ~(GUNRAR_OPEN_VOLUMES_ON_DEMAND | GUNRAR_OPEN_HEADERS_ON_DEMAND |
                       GUNRAR_OPEN_SEQUENTIAL | GUNRAR_OPEN_STREAM_TAR);
  }
  Result<std::shared_ptr<Archive>> archive =
      Archive::open(sources, options, setting.callers_scheduler());
  GUNRAR_TRY(archive);
  const Level level{*archive, std::make_shared<Budget>(options, *archive)};
  // A gzip's one entry gives way to those of its tar.
  const bool is_gzip = level.archive->info().format == GUNRAR_FORMAT_GZIP;
  GUNRAR_TRY(level.budget->charge_members(is_gzip ? 0 : level.archive->entry_count()));
  // A stream is decoded by a reader, which starts on the CPU.
  const bool streams = (options.flags & GUNRAR_OPEN_STREAM_TAR) != 0 && !setting.is_gpu_forced();
  return complete(setting, open_tar_in_gzip(setting, level, streams));
}

Result<Level> open_member(Setting& setting, const Level& outer, size_t index) {
  const Entry& entry = outer.archive->entry(index);
  if (entry.type != GUNRAR_ENTRY_FILE && !entry.is_reference()) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the member is not a file");
  }
  const std::string key = outer.key + '/' + std::to_string(index);
  Level paying = outer;
  paying.budget = outer.budget->is_paid(key) ? outer.budget->unspent() : outer.budget;
  const OpenFolder folder(setting, std::move(paying));
  const bool is_single_volume = (setting.options.flags & GUNRAR_OPEN_SINGLE_VOLUME) != 0;
  Result<Level> inner = complete(setting, folder->open_archive(index, is_single_volume));
  GUNRAR_TRY(inner);
  outer.budget->note_paid(key);
  inner->budget = outer.budget;
  return inner;
}

}  // namespace gunrar::nest
