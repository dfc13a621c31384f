#include "archive/source/piped_source.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <vector>

#include "archive/detection.hpp"
#include "archive/source/spool.hpp"
#include "os/files.hpp"
#include "os/fork.hpp"
#include "scheduling/work_queue.hpp"

namespace gunrar::archive {
namespace {

constexpr size_t kDrainChunkBytes = 256 * kKiB;

class SpooledSource final : public Source {
 public:
  // Moving a spool leaves its bytes where they are.
  SpooledSource(Spool spool, std::string path)
      : Source(spool.size(), spool.view(), std::move(path)), spool_(std::move(spool)) {}

  Status read(uint64_t offset, MutableBytes into) const override {
    return spool_.read(offset, into);
  }

 private:
  Spool spool_;
};

Result<std::unique_ptr<Source>> drain(const ReadSome& read_some, const std::string& path,
                                      const DrainTerms& terms) {
  Spool spool;
  spool.limit_to(terms.max_spool_bytes);
  std::vector<uint8_t> chunk(kDrainChunkBytes);
  for (bool is_searched = false;;) {
    GUNRAR_TRY(terms.interruption.interruption());
    const Result<size_t> count = read_some(MutableBytes(chunk));
    GUNRAR_TRY(count);
    GUNRAR_TRY(spool.append(Bytes(chunk).first(*count)));
    const bool is_past_stub =
        spool.size() > kMaxStubBytes + kKiB && !std::exchange(is_searched, true);
    if (*count == 0 || (is_past_stub && !may_hold_archive(spool.view(), terms.formats))) {
      return {std::make_unique<SpooledSource>(std::move(spool), path)};
    }
  }
}

// The input is cut into pages, of which two runs are kept. The held run has the members that a job
// is decoding side by side, all of which have arrived but the last. The latest run follows that
// last member, and lets its decoder go back to a block that it has to read again. keep() adds
// further runs.
class SequentialSource final : public Source {
 public:
  SequentialSource(ReadSome read_some, uint64_t spool_bytes)
      : Source(UINT64_MAX, {}, {}), read_some_(std::move(read_some)), spool_bytes_(spool_bytes) {}

  [[nodiscard]] bool is_callback() const override { return true; }
  [[nodiscard]] bool is_sequential() const override { return true; }
  [[nodiscard]] uint64_t arrived_bytes() const override { return arrived_; }

  Status await(uint64_t end) const override {
    if (has_arrived(end)) {
      return {};
    }
    if (input_mutex_.is_held_by_this_thread()) {
      return {GUNRAR_INVALID_ARGUMENT, "a source cannot be read from inside its own read"};
    }
    const Blocking blocking;
    const std::lock_guard lock(input_mutex_);
    if (input_mutex_.take_was_abandoned()) {
      return {GUNRAR_CANCELLED, "the process forked while the input was being read"};
    }
    // After a failure it is not known what was lost, so the first one stands.
    while (failure_.ok() && !has_arrived(end)) {
      failure_ = receive();
    }
    return has_arrived(end) ? Status() : failure_;
  }

  Status read(uint64_t offset, MutableBytes into) const override {
    note_read(into.size());
    while (!into.empty()) {
      const size_t skipped = offset % kPageBytes;
      const MutableBytes part = into.first(std::min(into.size(), kPageBytes - skipped));
      if (const std::shared_ptr<const Page> page = find(offset / kPageBytes)) {
        std::copy_n(page->data() + skipped, part.size(), part.begin());
      } else {
        GUNRAR_TRY(read_spooled(offset, part));
      }
      offset += part.size();
      into = into.subspan(part.size());
    }
    return {};
  }

  void hold_from(uint64_t offset) const override {
    const std::lock_guard lock(pages_mutex_);
    held_ = {offset / kPageBytes, arrived_ / kPageBytes};
  }

  [[nodiscard]] std::shared_ptr<void> keep(uint64_t offset, uint64_t size) const override {
    const auto kept = std::make_shared<Kept>(*this);
    const std::lock_guard lock(pages_mutex_);
    const uint64_t first = offset / kPageBytes;
    for (uint64_t number = first; number < arrived_ / kPageBytes; ++number) {
      if (!pages_.contains(number)) {
        return nullptr;
      }
    }
    kept->run =
        kept_runs_.insert(kept_runs_.end(), {first, saturating_add(offset, size) / kPageBytes});
    return kept;
  }

  void release_buffers() const override {
    const std::lock_guard lock(pages_mutex_);
    pages_.clear();
  }

 private:
  static constexpr size_t kPageBytes = 512 * kKiB;
  using Page = std::array<uint8_t, kPageBytes>;

  struct Run {
    [[nodiscard]] bool has(uint64_t page) const { return first <= page && page <= last; }

    uint64_t first = 0, last = 0;
  };

  struct Kept {
    explicit Kept(const SequentialSource& owner) : source(owner) {}
    ~Kept() {
      if (run) {
        const std::lock_guard lock(source.pages_mutex_);
        source.kept_runs_.erase(*run);
        source.drop_old_pages(source.arrived_ / kPageBytes);
      }
    }
    Kept(const Kept&) = delete;
    Kept& operator=(const Kept&) = delete;

    const SequentialSource& source;
    std::optional<std::list<Run>::iterator> run;
  };

  [[nodiscard]] bool has_arrived(uint64_t end) const { return arrived_ >= std::min(end, size()); }

  // A block of RAR5 that is larger than a chunk is read in ever longer pieces, from its start.
  void note_read(uint64_t size) const {
    const std::lock_guard lock(pages_mutex_);
    longest_read_ = std::max(longest_read_, size);
  }

  std::shared_ptr<Page> find(uint64_t number) const {
    const std::lock_guard lock(pages_mutex_);
    const auto found = pages_.find(number);
    return found != pages_.end() ? found->second : nullptr;
  }

  // Other threads read only the bytes before `arrived_`, so the rest of a page needs no lock.
  Status receive() const {
    const uint64_t offset = arrived_;
    std::shared_ptr<Page> page = find(offset / kPageBytes);
    if (page == nullptr) {
      page.reset(new Page);  // NOLINT(modernize-make-shared): that would touch all of it
      add(offset / kPageBytes, page);
    }
    const MutableBytes space = MutableBytes(*page).subspan(offset % kPageBytes);
    const Result<size_t> count = read_some_(space);
    GUNRAR_TRY(count);
    if (*count == 0) {
      settle_size(offset);
    } else if (spool_.size() == offset && offset < spool_bytes_) {
      // If appending fails, the spool keeps what it has and later bytes cannot be read again.
      static_cast<void>(spool_.append(space.first(std::min(*count, spool_bytes_ - offset))));
    }
    arrived_ = offset + *count;
    return {};
  }

  void add(uint64_t number, std::shared_ptr<Page> page) const {
    const std::lock_guard lock(pages_mutex_);
    drop_old_pages(number);
    pages_.emplace(number, std::move(page));
  }

  // Under `pages_mutex_`.
  void drop_old_pages(uint64_t latest) const {
    const uint64_t look_back = divide_up(kLookBackBytes + longest_read_, kPageBytes);
    std::erase_if(pages_, [&](const auto& old) {
      return old.first + look_back < latest && !held_.has(old.first) &&
             std::ranges::none_of(kept_runs_, [&](const Run& run) { return run.has(old.first); });
    });
  }

  Status read_spooled(uint64_t offset, MutableBytes into) const {
    if (offset + into.size() <= spool_bytes_ && !input_mutex_.is_held_by_this_thread()) {
      const Blocking blocking;
      const std::lock_guard lock(input_mutex_);
      if (offset + into.size() <= spool_.size()) {
        return spool_.read(offset, into);
      }
    }
    return {GUNRAR_UNSUPPORTED, "the bytes that it needs have gone by, and the input cannot seek"};
  }

  const ReadSome read_some_;
  const uint64_t spool_bytes_;

  // Held while the caller's `read` runs, and so never for reading a page.
  mutable OwnedMutex input_mutex_;
  mutable Status failure_;
  mutable Spool spool_;
  mutable std::atomic<uint64_t> arrived_ = 0;

  mutable LeafMutex pages_mutex_;
  mutable std::map<uint64_t, std::shared_ptr<Page>> pages_;
  mutable Run held_;
  mutable std::list<Run> kept_runs_;
  mutable uint64_t longest_read_ = 0;
};

}  // namespace

ReadSome reader_of(const gunrar_source& description) {
  return [read = description.read, user = description.user](MutableBytes into) {
    return read_by_callback(into.size(), [&] { return read(user, into.data(), into.size()); });
  };
}

Result<std::unique_ptr<Source>> drain_callback(const gunrar_source& description,
                                               const DrainTerms& terms, const Source* begun) {
  const ReadSome read_on = reader_of(description);
  uint64_t offset = 0;  // in `begun`
  const auto read_some = [&](MutableBytes into) -> Result<size_t> {
    if (begun == nullptr || (offset == begun->arrived_bytes() && offset != begun->size())) {
      return read_on(into);
    }
    const size_t count = std::min(into.size(), begun->arrived_bytes() - offset);
    GUNRAR_TRY(begun->read(offset, into.first(count)));
    offset += count;
    return count;
  };
  return drain(read_some, {}, terms);
}

Result<std::unique_ptr<Source>> drain_pipe(const Descriptor& pipe, const std::string& path,
                                           const DrainTerms& terms) {
  const auto read_some = [&](MutableBytes into) -> Result<size_t> {
    constexpr int kPollMs = 20;
    while (true) {
      const Result<std::optional<size_t>> count = read_pipe(pipe, into, kPollMs, path);
      GUNRAR_TRY(count);
      if (const std::optional<size_t> arrived = *count) {
        return *arrived;
      }
      GUNRAR_TRY(terms.interruption.interruption());
    }
  };
  return drain(read_some, path, terms);
}

std::unique_ptr<Source> make_sequential_source(ReadSome read_some, uint64_t spool_bytes) {
  return std::make_unique<SequentialSource>(std::move(read_some), spool_bytes);
}

}  // namespace gunrar::archive
