#include "output/directory/owners.hpp"

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <vector>

#include "base/bytes.hpp"

namespace gunrar::output {
namespace {

template <class Record, class LookUp>
Result<uint32_t> id_of(const std::string& name, std::optional<uint32_t> number, LookUp look_up,
                       uint32_t Record::*id, const char* kind) {
  Record record{};
  Record* found = nullptr;
  // A group's record holds all its members.
  for (std::vector<char> strings(4 * kKiB);
       !name.empty() &&
       look_up(name.c_str(), &record, strings.data(), strings.size(), &found) == ERANGE;) {
    strings.resize(2 * strings.size());
  }
  if (found != nullptr) {
    return record.*id;
  }
  if (number || name.empty()) {
    return number.value_or(-1);
  }
  return Status::io(GUNRAR_IO_CREATE, ENOENT, name, kind);
}

Result<OwnerIds> look_up(const Owner& owner) {
  const Result<uint32_t> user =
      id_of(owner.user, owner.user_id, getpwnam_r, &passwd::pw_uid, "find the user");
  GUNRAR_TRY(user);
  const Result<uint32_t> group =
      id_of(owner.group, owner.group_id, getgrnam_r, &::group::gr_gid, "find the group");
  GUNRAR_TRY(group);
  return OwnerIds{*user, *group};
}

}  // namespace

Result<OwnerIds> OwnerLookup::find(const Owner& owner) {
  const std::lock_guard lock(mutex_);
  auto found = known_.find(&owner);
  if (found == known_.end()) {
    found = known_.emplace(&owner, look_up(owner)).first;
  }
  return found->second;
}

}  // namespace gunrar::output
