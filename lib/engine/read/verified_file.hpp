// Makes a member's verdict cover every byte that a reader gives, whatever the order of its reads.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/kept_input.hpp"
#include "engine/read/cursor_pool.hpp"
#include "engine/read/member_file.hpp"
#include "engine/read/read_ahead.hpp"

namespace gunrar {

// The archive's checksum is of the whole member, so it vouches only for one pass from start to end.
// That first pass is the caller's own reading, for as long as it goes straight on, and it notes a
// CRC32 for each range of the member. At the first seek, the pass is finished before anything more
// is given. From then on, each range is read whole and compared with its CRC32, since the archive
// may have changed or been misread since.
//
// A pass leaves an index in the cache, which is the way back: resume points for Deflate, and
// otherwise the ranges themselves, with resume points if the cache cannot hold them all.
class VerifiedFile final : public MemberFile {
 public:
  static bool has_index(const Archive& archive, size_t index, const Terms& terms);

  // `resumed` is null unless the member has Deflate's resume points.
  VerifiedFile(std::unique_ptr<MemberFile> file, std::unique_ptr<MemberFile> resumed,
               Context& context, Archive& archive, size_t index, const Terms& terms);
  ~VerifiedFile() override;

  Status read(uint64_t offset, MutableBytes into, size_t& count,
              const Interruption& interruption) override;

 private:
  void consider_reading_ahead(size_t size);
  Status read_on(MutableBytes into, size_t& count, const Interruption& interruption);
  [[nodiscard]] std::shared_ptr<const RangeChecksums> find_checksums() const;
  Status get_checksums(const Interruption& interruption);
  Status finish_first_pass(const Interruption& interruption);
  Status check_what_was_given(const Interruption& interruption);
  Status read_verified(uint64_t offset, MutableBytes into, size_t& count,
                       const Interruption& interruption);
  Status load_range(uint64_t start, const Interruption& interruption);
  Status fetch_range(uint64_t start, const Interruption& interruption);
  Status decode_range(MemberFile& file, uint64_t start, const Interruption& interruption);
  [[nodiscard]] MemberCache::Key range_key(uint64_t start) const;
  void keep_range();
  Status read_unverified(uint64_t offset, MutableBytes into, size_t& count,
                         const Interruption& interruption);

  std::unique_ptr<MemberFile> file_;
  const std::unique_ptr<MemberFile> resumed_;
  Context& context_;
  CursorPool& pool_;
  Archive& archive_;
  const size_t index_;
  const Terms terms_;
  const uint64_t room_;
  const bool has_index_;

  RangeChecksums first_pass_;              // as far as it has got
  std::unique_ptr<ReadAhead> ahead_;       // it takes the place of `file_` in the first pass
  std::unique_ptr<KeptInput> kept_input_;  // for `ahead_`, and for `file_` if that fails
  bool has_tried_ahead_ = false;
  std::optional<Status> verdict_;  // once the first pass has ended
  bool has_skipped_ = false;       // a seek was not verified
  // The checksums of a first pass that has succeeded, and is followed by reads elsewhere.
  std::shared_ptr<const RangeChecksums> verified_;
  uint64_t next_offset_ = 0;  // where the latest read ended
  bool has_sought_ = false;

  std::vector<uint8_t> range_;
  uint64_t range_start_ = UINT64_MAX;  // the offset of `range_`
  size_t range_filled_ = 0;            // a read that has timed out leaves it short
  bool is_range_verified_ = false;
};

}  // namespace gunrar
