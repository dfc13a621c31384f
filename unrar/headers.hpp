// Entries and archives as the interface's structs describe them.
#pragma once

#include "gunrar/gunrar.hpp"
#include "gunrar/unrar.h"

namespace gunrar::unrar {

// One volume's share of a member.
struct Part {
  Entry entry;
  std::string volume_path;
  gunrar_format format;
};

void fill_header(const Part& part, RARHeaderDataEx& header);
void fill_header(const Part& part, RARHeaderData& header);

// The flags and the comment. `volume` is the index of the one that was named.
void describe_archive(const Archive& archive, uint32_t volume, RAROpenArchiveDataEx& data);

}  // namespace gunrar::unrar
