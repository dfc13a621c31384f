// A job's statistics under the names that the command gives them.
#pragma once

#include <array>
#include <utility>

#include "gunrar/gunrar.h"

namespace gunrar::cli {

inline const char* backend_used(const gunrar_job_stats& stats) {
  if (stats.gpu_bytes == 0) {
    return "cpu";
  }
  return stats.cpu_bytes == 0 ? "gpu" : "gpu+cpu";
}

// In nanoseconds.
inline std::array<std::pair<const char*, uint64_t>, 6> stage_times(const gunrar_job_stats& stats) {
  return {{{"read", stats.read_ns},
           {"decode", stats.decode_ns},
           {"resolve", stats.resolve_ns},
           {"filter", stats.filter_ns},
           {"checksum", stats.checksum_ns},
           {"deliver", stats.deliver_ns}}};
}

}  // namespace gunrar::cli
