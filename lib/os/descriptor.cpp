#include "os/descriptor.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace gunrar {

Result<size_t> Descriptor::read_at(uint64_t offset, MutableBytes into,
                                   const std::string& path) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count =
        ::pread(number_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) {
      break;
    }
    if (count > 0) {
      done += count;
    } else if (const int error = errno; error != EINTR) {
      return Status::io(GUNRAR_IO_READ, error, path);
    }
  }
  return done;
}

int Descriptor::write(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written > 0) {
      bytes = bytes.subspan(written);
    } else if (written == 0 || errno != EINTR) {
      return written == 0 ? ENOSPC : errno;
    }
  }
  return 0;
}

int Descriptor::close() {
  // Linux releases the descriptor whatever close() returns, so it is never tried again.
  return is_open() && ::close(std::exchange(number_, -1)) != 0 && errno != EINTR ? errno : 0;
}

DescriptorPlan DescriptorPlan::for_this_process() {
  constexpr rlim_t kPlenty = 256;
  // The standard streams, a few of the host program's own, and the smaller caches below.
  constexpr rlim_t kSetAside = 20;
  constexpr rlim_t kPerWorker = 4;
  constexpr rlim_t kPerJob = 128;
  rlimit files{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlim_t for_workers = files.rlim_cur - std::min(files.rlim_cur, kSetAside);
  const auto workers = static_cast<unsigned>(std::clamp<rlim_t>(for_workers / kPerWorker, 1, 1024));
  const size_t permanent_files = files.rlim_cur / 4 * 3;
  const auto jobs = static_cast<unsigned>(std::clamp<rlim_t>(files.rlim_cur / kPerJob, 1, 1024));
  return files.rlim_cur >= kPlenty ? DescriptorPlan{4, 24, 32, workers, permanent_files, jobs}
                                   : DescriptorPlan{1, 2, 2, workers, permanent_files / 2, jobs};
}

}  // namespace gunrar
