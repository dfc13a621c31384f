// The C calls that open an archive and describe it. Each checks its arguments and asks the Archive.
// api::call turns a failure or an exception into a status and gunrar_last_error, and read_struct
// and write_struct go by struct_size, so that callers with an older header still work.
#include <vector>

#include "api/boundary.hpp"
#include "engine/describe.hpp"
#include "engine/nest/flat_archive.hpp"
#include "engine/nest/opening.hpp"

using gunrar::Status;
namespace api = gunrar::api;
namespace nest = gunrar::nest;

namespace {

// `open` takes a nest::Setting, and returns a Result<nest::Level>.
template <class Open>
Status open_handle(const gunrar_open_options* given, gunrar_archive** archive, Open open) {
  gunrar_open_options options;
  GUNRAR_TRY(api::read_struct(given, options));
  GUNRAR_TRY(api::require_known_flags(options.flags, GUNRAR_OPEN_STREAM_TAR));
  for (uint64_t index = 0; index < options.password_count; ++index) {
    GUNRAR_TRY(api::require(options.passwords, "passwords"));
    GUNRAR_TRY(api::require(options.passwords[index], "one of the passwords"));
  }
  if (options.on_volume != nullptr && options.on_sibling != nullptr) {
    return {GUNRAR_INVALID_ARGUMENT, "set on_volume or on_sibling, but not both"};
  }
  nest::Setting setting(options, options.context != nullptr ? options.context->context : nullptr);
  gunrar::Result<nest::Level> opened = open(setting);
  GUNRAR_TRY(opened);
  *archive = new gunrar_archive{std::move(*opened), nest::allows_incomplete(options)};
  return {};
}

}  // namespace

gunrar_status gunrar_archive_open(const gunrar_source* sources, size_t source_count,
                                  const gunrar_open_options* options, gunrar_archive** archive) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    *archive = nullptr;
    GUNRAR_TRY(api::require(source_count != 0 ? sources : nullptr, "sources"));
    // The array's stride is the caller's size of the struct.
    std::vector<gunrar_source> full_sources(source_count);
    const auto* given = reinterpret_cast<const uint8_t*>(sources);
    for (gunrar_source& source : full_sources) {
      GUNRAR_TRY(api::read_struct(given, source));
      given += sources->struct_size;
    }
    return open_handle(options, archive,
                       [&](nest::Setting& setting) { return nest::open(setting, full_sources); });
  });
}

gunrar_status gunrar_archive_open_member(gunrar_archive* outer, uint64_t index,
                                         const gunrar_open_options* options,
                                         gunrar_archive** archive) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    *archive = nullptr;
    GUNRAR_TRY(api::require(outer, "outer"));
    GUNRAR_TRY(api::reach_member(*outer->archive, index));
    return open_handle(options, archive, [&](nest::Setting& setting) {
      return nest::open_member(setting, *outer, index);
    });
  });
}

int gunrar_is_archive_name(const char* name) {
  bool is_archive = false;
  static_cast<void>(
      gunrar::guarded([&] { is_archive = name != nullptr && nest::is_archive_name(name); }));
  return is_archive ? 1 : 0;
}

void gunrar_archive_close(gunrar_archive* archive) {
  delete archive;
}

gunrar_status gunrar_archive_get_info(const gunrar_archive* archive, gunrar_archive_info* info) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    const gunrar_archive_info found = archive->archive->info();
    // The list grows where volumes open on demand. A job must not read more of an array that has
    // an element for each entry than the caller had reason to allocate.
    archive->counted_entries = found.entry_count;
    return api::write_struct(found, info);
  });
}

const char* gunrar_archive_volume_path(const gunrar_archive* archive, uint32_t index) {
  return archive != nullptr ? archive->archive->volume_path(index) : nullptr;
}

gunrar_status gunrar_archive_get_volume(const gunrar_archive* archive, uint32_t index,
                                        gunrar_volume_info* info) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    const auto found = archive->archive->volume_info(index);
    GUNRAR_TRY(found);
    return api::write_struct(*found, info);
  });
}

gunrar_status gunrar_archive_read_volume(const gunrar_archive* archive, uint32_t index,
                                         uint64_t offset, void* buffer, size_t size) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    GUNRAR_TRY(size != 0 ? api::require(buffer, "buffer") : Status());
    return archive->archive->read_volume(index, offset, {static_cast<uint8_t*>(buffer), size});
  });
}

gunrar_status gunrar_archive_get_comment(const gunrar_archive* archive, const char** comment) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(comment, "comment"));
    *comment = "";
    GUNRAR_TRY(api::require(archive, "archive"));
    const gunrar::Result<const char*> text = archive->archive->comment();
    GUNRAR_TRY(text);
    *comment = *text;
    return {};
  });
}

gunrar_status gunrar_archive_get_entry(const gunrar_archive* archive, uint64_t index,
                                       gunrar_entry* entry) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    if (const size_t count = archive->archive->entry_count(); index >= count) {
      archive->counted_entries = count;
      return {GUNRAR_INVALID_ARGUMENT, "the index is past the last entry"};
    }
    return api::write_struct(gunrar::describe(archive->archive->entry(index), index), entry);
  });
}

gunrar_status gunrar_archive_get_entries(gunrar_archive* archive, uint64_t first,
                                         gunrar_entry* entries, size_t capacity, size_t* count) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    gunrar::Archive& opened = *archive->archive;
    Status failed_read;
    const auto fill = [&](size_t place, gunrar_entry& described) {
      const uint64_t index = gunrar::saturating_add(first, place);
      if (const gunrar::Result<bool> exists = opened.reach_entry(index); !exists.ok() || !*exists) {
        failed_read = exists.status();
        // The caller has now seen how many entries there are, and may size `offsets` by that.
        archive->counted_entries = opened.entry_count();
        return false;
      }
      gunrar::describe(opened.entry_in_loop(index, gunrar::Archive::Fields::kAll), index,
                       described);
      return true;
    };
    GUNRAR_TRY(api::write_array(entries, capacity, count, fill));
    GUNRAR_TRY(failed_read);
    // Headers that come on demand may show damage only now, and the list must not seem to end
    // there. GUNRAR_OPEN_ALLOW_INCOMPLETE does not cover sequential input that has failed.
    const Status damage = *count < capacity ? opened.damage() : Status();
    return archive->allows_incomplete && damage.code() != GUNRAR_IO ? Status() : damage;
  });
}

gunrar_status gunrar_archive_find(const gunrar_archive* archive, const char* name,
                                  uint64_t* index) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(archive, "archive"));
    GUNRAR_TRY(api::require(name, "name"));
    GUNRAR_TRY(api::require(index, "index"));
    const std::optional<size_t> found = archive->archive->find(name);
    if (!found) {
      return api::no_such_member(*archive->archive);
    }
    *index = *found;
    return {};
  });
}
