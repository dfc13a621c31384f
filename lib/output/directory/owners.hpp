// Turns the owners that an archive names into this machine's numbers.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>

#include "archive/entry.hpp"

namespace gunrar::output {

// As chown() takes them, with -1 for what is to stay.
struct OwnerIds {
  uid_t user = -1;
  gid_t group = -1;
};

// Each owner is looked up once, since that may ask a server. Thread-safe.
class OwnerLookup {
 public:
  // A name goes before a number, which may mean somebody else here. A name that this machine does
  // not know, with no number beside it, is a failure.
  Result<OwnerIds> find(const Owner& owner);

 private:
  std::mutex mutex_;
  std::map<const Owner*, Result<OwnerIds>> known_;
};

}  // namespace gunrar::output
