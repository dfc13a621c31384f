#include "output/directory/overflow_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace gunrar::output {
namespace {

// Writing past RLIMIT_FSIZE raises SIGXFSZ, which no single member would have caused.
bool is_allowed_file_size(uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

// Unlike O_TMPFILE, this works on every filesystem.
Descriptor make_unlinked_file(const Descriptor& folder) {
  const std::string name = new_hidden_name();
  Descriptor file(openat(folder.number(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
  if (file.is_open()) {
    unlinkat(folder.number(), name.c_str(), 0);
  }
  return file;
}

}  // namespace

std::optional<OverflowFile::Range> OverflowFile::append(const StagedFile& file) {
  const std::lock_guard lock(mutex_);
  if (!file_.is_open()) {
    file_ = make_unlinked_file(file.folder());
  }
  const off_t end = lseek(file_.number(), 0, SEEK_END);
  const Range range{static_cast<uint64_t>(end), file.size()};
  if (end < 0 || !is_allowed_file_size(range.offset + range.size)) {
    return std::nullopt;
  }
  if (file.copy_to(file_) != 0) {
    [[maybe_unused]] const int ignored = ftruncate(file_.number(), end);
    return std::nullopt;
  }
  ++range_count_;
  return range;
}

// It needs no lock, since `file_` stays as it is while a range is held.
Status OverflowFile::read(Range range, const std::string& path,
                          const std::function<Status(Bytes)>& receive) {
  return read_in_pieces(file_, range.offset, range.size, path, receive);
}

void OverflowFile::release(Range range) {
  // A hole for each small file would cost more time than its space is worth.
  constexpr uint64_t kSmallestHoleBytes = 64 * kKiB;
  const std::lock_guard lock(mutex_);
  if (--range_count_ == 0) {
    file_ = Descriptor();
  } else if (range.size >= kSmallestHoleBytes) {
    fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(range.offset), static_cast<off_t>(range.size));
  }
}

}  // namespace gunrar::output
