// Hard links and file copies: finding their sources, and producing those bytes a second time.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>

#include "archive/spool.hpp"
#include "cpu/stream_decoder.hpp"
#include "engine/limits.hpp"

namespace gunrar {

inline bool is_reference(const Entry& entry) {
  return entry.type == GUNRAR_ENTRY_HARD_LINK || entry.type == GUNRAR_ENTRY_FILE_COPY;
}

class References {
 public:
  References(JobLink& job, Limits& limits) : job_(job), limits_(limits) {}

  // The file whose bytes entry `index` stands for: the latest earlier one of that name. Indices
  // must rise from call to call.
  std::optional<size_t> find_source(size_t index);

  // Decodes the solid member `source` again and writes it to `slot`. The first call for a solid run
  // sets aside every source found in it, so that many copies cost one more pass and not one each.
  // Returns the byte count; the caller closes the slot.
  Result<uint64_t> replay_solid(size_t source, size_t slot, cpu::DecoderShelf& decoders);

 private:
  struct Kept {
    uint64_t offset = 0;
    uint64_t size = 0;
    Status outcome;
  };
  class SpoolingPass;

  Status spool_run_of(size_t source, cpu::DecoderShelf& decoders);

  JobLink& job_;
  Limits& limits_;
  std::unordered_map<std::string_view, size_t> files_;
  size_t indexed_ = 0;
  std::set<size_t> sources_;
  std::map<size_t, Kept> kept_;
  Spool spool_;
};

}  // namespace gunrar
