#include "streams/libarchive.hpp"

#include <archive.h>

#include <memory>

namespace gunrar::test {

bool read_with_libarchive(Bytes archive,
                          const std::function<void(size_t member, Bytes bytes)>& receive) {
  const std::unique_ptr<struct archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                             archive_read_free);
  archive_read_support_format_rar5(reader.get());
  archive_read_support_format_rar(reader.get());
  int status = archive_read_open_memory(reader.get(), archive.data(), archive.size());
  archive_entry* entry = nullptr;
  for (size_t member = 0; status == ARCHIVE_OK; ++member) {
    status = archive_read_next_header(reader.get(), &entry);
    if (status != ARCHIVE_OK) {
      return status == ARCHIVE_EOF;
    }
    receive(member, {});
    const void* data = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    while ((status = archive_read_data_block(reader.get(), &data, &size, &offset)) == ARCHIVE_OK) {
      receive(member, {static_cast<const uint8_t*>(data), size});
    }
    status = status == ARCHIVE_EOF ? ARCHIVE_OK : status;
  }
  return false;
}

std::optional<std::vector<ByteVector>> contents_by_libarchive(Bytes archive) {
  std::vector<ByteVector> contents;
  const bool sound = read_with_libarchive(archive, [&](size_t member, Bytes bytes) {
    contents.resize(member + 1);
    contents.back().insert(contents.back().end(), bytes.begin(), bytes.end());
  });
  return sound ? std::optional(std::move(contents)) : std::nullopt;
}

}  // namespace gunrar::test
