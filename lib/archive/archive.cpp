#include "archive/archive.hpp"

#include <algorithm>
#include <utility>

#include "archive/detection.hpp"
#include "archive/gzip/gzip_archive.hpp"
#include "archive/rar/rar_archive.hpp"
#include "archive/source/folder.hpp"
#include "archive/split_pieces.hpp"
#include "archive/tar/tar_archive.hpp"
#include "archive/zip/zip_archive.hpp"

namespace gunrar {
namespace archive {
namespace {

Status check_arguments(std::span<const gunrar_source> sources, const gunrar_open_options& options) {
  const uint32_t flags = options.flags;
  if (options.formats >
      (GUNRAR_ALLOW_RAR | GUNRAR_ALLOW_ZIP | GUNRAR_ALLOW_GZIP | GUNRAR_ALLOW_TAR)) {
    return {GUNRAR_INVALID_ARGUMENT, "formats has an unknown flag"};
  }
  if (sources.empty()) {
    return {GUNRAR_INVALID_ARGUMENT, "there is no source"};
  }
  if (sources.size() != 1 && (flags & GUNRAR_OPEN_SEQUENTIAL) != 0) {
    return {GUNRAR_INVALID_ARGUMENT, "sequential input has one source, and then on_volume"};
  }
  if (sources.size() != 1 && (flags & GUNRAR_OPEN_SINGLE_VOLUME) != 0) {
    return {GUNRAR_INVALID_ARGUMENT, "a single volume has one source"};
  }
  return {};
}

// What stands for the source in errors and in the search for volumes; null if nothing does.
const char* path_of(const gunrar_source& description, const Access& access) {
  return access.opener.folder() != nullptr && description.name != nullptr ? description.name
                                                                          : description.path;
}

// `source` is what opening `description` has given.
OpenedArchive open_one(Result<std::unique_ptr<Source>> source, const gunrar_source& description,
                       const gunrar_open_options& options, const std::shared_ptr<Access>& access) {
  const char* const path = path_of(description, *access);
  if (!source.ok()) {
    return is_allowed(Container::kRar, options.formats)
               ? open_rar(options, access, std::move(source), path)
               : source.status();
  }
  Result<Identity> identity = identify(**source, options.formats, access->deadline);
  GUNRAR_TRY(identity);
  if (identity->container == Container::kZip && (*source)->is_sequential() &&
      is_allowed(Container::kZip, options.formats)) {
    source = access->opener.drain(description, **source);
    GUNRAR_TRY(source);
    identity = identify(**source, options.formats, access->deadline);
    GUNRAR_TRY(identity);
  }
  if (!is_allowed(identity->container, options.formats)) {
    return wrong_format(*identity, options.formats);
  }
  if (identity->container == Container::kZip) {
    return open_zip(options, access, std::move(*source));
  }
  if (identity->container == Container::kTar) {
    return open_tar(options, access, std::move(*source));
  }
  if (identity->container == Container::kGzip) {
    return open_gzip(access, std::move(*source), description);
  }
  OpenedArchive archive = open_rar(options, access, std::move(source), path);
  if (archive.status().code() == GUNRAR_NOT_RAR) {
    return wrong_format(*identity, options.formats);
  }
  return archive;
}

// Calls none of the caller's code, and has the passwords only to read encrypted headers.
OpenedArchive open_alone(const std::string& path, const gunrar_open_options& given) {
  gunrar_open_options options = given;
  options.flags = GUNRAR_OPEN_SINGLE_VOLUME;
  options.on_password = nullptr;
  options.on_volume = nullptr;
  options.on_sibling = nullptr;
  gunrar_source description = GUNRAR_INIT(gunrar_source);
  description.path = path.c_str();
  const auto access = std::make_shared<Access>(options, nullptr);
  return open_one(access->opener.open(description), description, options, access);
}

OpenedArchive open_any(std::span<const gunrar_source> sources, const gunrar_open_options& options,
                       const std::shared_ptr<Access>& access) {
  if (sources.size() == 1) {
    OpenedArchive archive = open_one(access->opener.open(sources[0]), sources[0], options, access);
    if (const char* path = sources[0].path) {
      GUNRAR_TRY(refuse_split_piece(
          path, archive, [&](const std::string& other) { return open_alone(other, options); }));
    }
    return archive;
  }
  if (!is_allowed(Container::kRar, options.formats)) {
    return Status(GUNRAR_INVALID_ARGUMENT, "only a RAR archive can have several sources");
  }
  OpenedArchive archive = open_rar(options, access, sources);
  if (archive.status().code() == GUNRAR_NOT_RAR) {
    return archive.status().with_advice("only a RAR archive can have several sources");
  }
  return archive;
}

// `open` takes the Access and returns an OpenedArchive. `first` names it in errors.
template <class Open>
Result<std::shared_ptr<Archive>> open_with_access(const gunrar_open_options& options,
                                                  const gunrar_source& first, Open open) {
  Result<std::unique_ptr<Charset>> charset =
      options.charset != nullptr ? Charset::open(options.charset) : std::unique_ptr<Charset>();
  GUNRAR_TRY(charset);
  const auto access = std::make_shared<Access>(options, std::move(*charset));
  OpenedArchive opened = open(access);
  access->scheduler = nullptr;
  access->opener.drop_read_ahead();
  // Whatever else went wrong may have come of running out of time.
  Status failure = std::exchange(access->deadline, Deadline()).interruption();
  failure.update(opened.status());
  const char* const path = path_of(first, *access);
  GUNRAR_TRY(failure.or_at(path != nullptr ? path : ""));
  return ArchiveBase::share(std::move(*opened));
}

}  // namespace

Result<std::shared_ptr<Archive>> open_in_folder(std::unique_ptr<Source> source,
                                                std::shared_ptr<Folder> folder,
                                                const gunrar_open_options& options) {
  const std::string name = source->path();
  gunrar_source description = GUNRAR_INIT(gunrar_source);
  description.name = name.c_str();
  return open_with_access(options, description, [&](const std::shared_ptr<Access>& access) {
    access->opener.set_folder(std::move(folder));
    return open_one(std::move(source), description, options, access);
  });
}

}  // namespace archive

Result<std::shared_ptr<Archive>> Archive::open(std::span<const gunrar_source> sources,
                                               const gunrar_open_options& options,
                                               Scheduler* scheduler) {
  gunrar_open_options effective = options;
  if (std::ranges::none_of(sources, [](const gunrar_source& each) { return each.read; })) {
    effective.flags &= ~GUNRAR_OPEN_SEQUENTIAL;
  }
  GUNRAR_TRY(archive::check_arguments(sources, effective));
  return archive::open_with_access(effective, sources[0], [&](const auto& access) {
    access->scheduler = scheduler;
    return archive::open_any(sources, effective, access);
  });
}

}  // namespace gunrar
