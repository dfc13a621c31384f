// MS-DOS timestamps, which the formats before RAR5 store in local time.
#pragma once

#include <cstdint>
#include <ctime>

namespace gunrar::archive {

// Remembers the last hour it converted, since the C library's time zone code is slow and locks.
class DosClock {
 public:
  // From the top bit down: year since 1980 (7), month (4), day (5), hour (5), minute (6), and
  // seconds halved (5).
  int64_t to_unix_seconds(uint32_t stamp) {
    if (const uint32_t hour = stamp >> 11; hour != hour_) {
      hour_ = hour;
      hour_start_ = start_of(hour);
    }
    return hour_start_ + (stamp >> 5 & 63) * 60 + (stamp & 31) * 2;
  }

 private:
  static int64_t zone_offset(time_t moment) {
    tm local{};
    return ::localtime_r(&moment, &local) != nullptr ? local.tm_gmtoff : 0;
  }

  // Not mktime, which looks at the time zone file again on every call.
  static int64_t start_of(uint32_t hour) {
    tm fields{};
    fields.tm_year = 80 + static_cast<int>(hour >> 14);
    fields.tm_mon = static_cast<int>(hour >> 10 & 15) - 1;
    fields.tm_mday = static_cast<int>(hour >> 5 & 31);
    fields.tm_hour = static_cast<int>(hour & 31);
    const time_t as_if_utc = ::timegm(&fields);
    // The second look corrects a first one that fell on the other side of a clock change.
    return as_if_utc - zone_offset(as_if_utc - zone_offset(as_if_utc));
  }

  uint32_t hour_ = UINT32_MAX;
  int64_t hour_start_ = 0;
};

}  // namespace gunrar::archive
