// What the reader of any format takes from the caller's options: sources, passwords and limits.
#pragma once

#include <memory>
#include <string>

#include "archive/headers/charset.hpp"
#include "archive/limits.hpp"
#include "archive/passwords/keyring.hpp"
#include "archive/source/source.hpp"

namespace gunrar {
class Scheduler;
}

namespace gunrar::archive {

// It is made before the format is known, and outlives the archive's sources and entries.
struct Access {
  Access(const gunrar_open_options& options, std::unique_ptr<Charset> names_charset)
      : max_members(options.max_members != 0 ? options.max_members : kDefaultMaxMembers),
        threads(options.threads),
        charset(std::move(names_charset)),
        deadline(options.timeout_ms),
        keyring(options, deadline),
        opener(options, deadline) {}

  [[nodiscard]] Status too_many_members() const {
    return {GUNRAR_LIMIT_EXCEEDED,
            "the archive has more than " + std::to_string(max_members) + " members"};
  }

  const uint64_t max_members, threads;
  const std::unique_ptr<Charset> charset;  // null if names keep their bytes
  Deadline deadline;                       // of opening; none once the archive is open
  Scheduler* scheduler = nullptr;          // of the caller's context, and only while opening
  Keyring keyring;
  SourceOpener opener;
};

}  // namespace gunrar::archive
