// The files that the library reads, and its temporary ones. lib/output/directory has its own calls.
#pragma once

#include <optional>
#include <string>

#include "os/descriptor.hpp"

namespace gunrar {

struct FileMetadata {
  // Many FUSE filesystems give a file a new inode number whenever the kernel has forgotten it.
  // There the size and the times have to do; the members' checksums still guard the bytes.
  [[nodiscard]] bool is_same_file(const FileMetadata& other) const {
    return device == other.device &&
           (inode == other.inode || (size == other.size && modified_ns == other.modified_ns &&
                                     changed_ns == other.changed_ns));
  }

  bool is_regular;
  uint64_t device, inode, size, modified_ns, changed_ns;
};

struct InputFile {
  Descriptor descriptor;
  FileMetadata metadata;
};

// Opens anything but a folder, and does not wait for a pipe's writer. `path` is for messages.
Result<InputFile> open_input(const std::string& location, const std::string& path);
// The same for what the caller has open. The two descriptors share a position, but reads leave it.
Result<InputFile> duplicate_input(int descriptor);
// Reads what has arrived in an InputFile that is not regular. The count is 0 at the end, and empty
// if nothing came within `timeout_ms`.
Result<std::optional<size_t>> read_pipe(const Descriptor& pipe, MutableBytes into, int timeout_ms,
                                        const std::string& path);

// Has the system start to read these bytes into its cache, in order, and does not wait for them.
void request_read_ahead(const Descriptor& file, uint64_t offset, uint64_t size);

std::string temporary_folder();
// A file that has no name, and so goes when it is closed.
Result<Descriptor> create_temporary_file(const std::string& folder = temporary_folder());
// Of the filesystem that holds `file`. Empty if it does not say.
std::optional<uint64_t> free_disk_bytes(const Descriptor& file);

}  // namespace gunrar
