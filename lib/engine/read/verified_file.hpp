// Makes a member's verdict cover every byte that a reader gives, whatever the order of its reads.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/read/cursor_pool.hpp"
#include "engine/read/member_file.hpp"

namespace gunrar {

// The archive's checksum is of the whole member, so it vouches only for one pass from start to end.
// That first pass is the caller's own reading, for as long as it goes straight on, and it notes a
// CRC32 for each range of the member. At the first seek, the pass is finished before anything more
// is given. From then on, each range is read whole and compared with its CRC32, since the archive
// may have changed or been misread since.
class VerifiedFile final : public MemberFile {
 public:
  VerifiedFile(std::unique_ptr<MemberFile> file, CursorPool& pool, Archive& archive, size_t index,
               bool verifies_seeks);

  Status read(uint64_t offset, MutableBytes into, size_t& count,
              const Interruption& interruption) override;

 private:
  Status read_on(MutableBytes into, size_t& count, const Interruption& interruption);
  Status finish_first_pass(const Interruption& interruption);
  Status read_verified(uint64_t offset, MutableBytes into, size_t& count,
                       const Interruption& interruption);
  Status load_range(uint64_t start, const Interruption& interruption);
  Status read_unverified(uint64_t offset, MutableBytes into, size_t& count,
                         const Interruption& interruption);

  const std::unique_ptr<MemberFile> file_;
  CursorPool& pool_;
  Archive& archive_;
  const size_t index_;
  const uint64_t room_;
  const bool verifies_seeks_;

  RangeChecksums first_pass_;      // as far as it has got
  std::optional<Status> verdict_;  // once that has ended
  bool has_skipped_ = false;       // a seek was not verified
  // The checksums of a first pass that has succeeded, and is followed by reads elsewhere.
  std::shared_ptr<const RangeChecksums> verified_;

  std::vector<uint8_t> range_;
  uint64_t range_start_ = UINT64_MAX;  // the offset of `range_`
  size_t range_filled_ = 0;            // a read that has timed out leaves it short
  bool is_range_verified_ = false;
};

}  // namespace gunrar
