#include "output/metadata.hpp"

namespace gunrar::output {
namespace {

constexpr uint64_t kWindowsReadOnly = 1;

timespec time_or_omitted(const gunrar_time& time, bool wanted) {
  constexpr uint32_t kNanosecondsPerSecond = 1'000'000'000;
  if (!wanted) {
    return {0, UTIME_OMIT};
  }
  return {time.seconds, time.nanoseconds < kNanosecondsPerSecond ? time.nanoseconds : 0};
}

}  // namespace

Metadata::Metadata(const Entry& entry, uint32_t job_flags) {
  const auto asked = [&](uint32_t flag) { return (job_flags & flag) != 0; };
  times[0] = time_or_omitted(
      entry.accessed, entry.has(GUNRAR_ENTRY_HAS_ACCESSED) && asked(GUNRAR_JOB_RESTORE_ACCESSED));
  times[1] = time_or_omitted(
      entry.modified, entry.has(GUNRAR_ENTRY_HAS_MODIFIED) && !asked(GUNRAR_JOB_IGNORE_MODIFIED));
  if (asked(GUNRAR_JOB_IGNORE_ATTRIBUTES)) {
    return;
  }
  if (entry.has(GUNRAR_ENTRY_UNIX_ATTRIBUTES)) {
    const mode_t privileges = asked(GUNRAR_JOB_KEEP_SETUID) ? S_ISUID | S_ISGID : 0;
    creation_mode = entry.attributes & ACCESSPERMS;
    exact_mode = entry.attributes & (ACCESSPERMS | S_ISVTX | privileges);
  } else if ((entry.attributes & kWindowsReadOnly) != 0) {
    creation_mode = 0444;
  }
}

void Metadata::apply(int descriptor) const {
  if (exact_mode) {
    fchmod(descriptor, *exact_mode);
  }
  futimens(descriptor, times.data());
}

}  // namespace gunrar::output
