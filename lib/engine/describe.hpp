// An entry as callers see it.
#pragma once

#include <algorithm>

#include "archive/entry.hpp"

namespace gunrar {

inline gunrar_entry describe(const Entry& entry, uint64_t index) {
  gunrar_entry described = GUNRAR_INIT(gunrar_entry);
  described.index = index;
  described.name = entry.name.c_str();
  described.link_target = entry.link_target.c_str();
  described.type = entry.type;
  described.flags = entry.flags;
  described.size = entry.size;
  described.packed_size = entry.packed_size;
  described.dictionary_size = entry.dictionary_size;
  described.file_version = entry.file_version;
  described.attributes = entry.attributes;
  described.modified = entry.modified;
  described.created = entry.created;
  described.accessed = entry.accessed;
  described.first_volume = entry.first_volume;
  described.last_volume = entry.last_volume;
  described.codec_version = entry.codec_version;
  described.level = entry.level;
  described.crc32 = entry.crc32;
  std::copy(entry.blake2.begin(), entry.blake2.end(), described.blake2);
  described.host_system = entry.host_system;
  return described;
}

}  // namespace gunrar
