#include "engine/job/destinations.hpp"

#include <algorithm>
#include <utility>

#include "engine/describe.hpp"
#include "os/large_blocks.hpp"
#include "output/directory/directory.hpp"

namespace gunrar {
namespace {

Status invalid(const char* why) {
  return {GUNRAR_INVALID_ARGUMENT, why};
}

// For `packed`. Each member is a cache miss, so many are shared out in groups.
class PackedLayout {
 public:
  PackedLayout(const gunrar_job_options& options, std::span<gunrar_buffer> buffers,
               std::span<const size_t> places)
      : options_(options), buffers_(buffers), places_(places) {}

  // The offsets run on past the capacity, so that `offsets` ends with the size that is needed.
  void lay_out(const Archive& archive, const Selection& selection, Scheduler& scheduler) {
    const size_t group_count = divide_up(buffers_.size(), kMembersPerGroup);
    // The job's own queue may have no tasks until JobRun::launch() has given it its weight.
    const auto queue = group_count > 1 ? scheduler.make_queue(options_.priority) : nullptr;
    const auto for_each_group = [&](const auto& body) {
      queue != nullptr ? queue->for_each(group_count, body) : body(0);
    };
    std::vector<uint64_t> starts(std::max<size_t>(group_count, 1));
    for_each_group([&](size_t group) { starts[group] = measure(group, archive, selection); });
    uint64_t end = 0;
    for (uint64_t& start : starts) {
      const uint64_t bytes = std::exchange(start, aligned(end));
      end = saturating_add(start, bytes);
    }
    for_each_group([&](size_t group) { place(group, starts[group]); });
    if (options_.offsets != nullptr) {
      options_.offsets[buffers_.size()] = end;
    }
  }

 private:
  static constexpr size_t kMembersPerGroup = 4096;

  [[nodiscard]] uint64_t aligned(uint64_t offset) const {
    const uint64_t unit = options_.packed_alignment;
    return unit > 1 && offset % unit != 0 ? saturating_add(offset, unit - offset % unit) : offset;
  }
  [[nodiscard]] size_t place_of(size_t position) const {
    return places_.empty() ? position : places_[position];
  }
  [[nodiscard]] size_t end_of(size_t group) const {
    return std::min(buffers_.size(), (group + 1) * kMembersPerGroup);
  }

  // Gives each buffer the size of its member, and returns what they take from an aligned start.
  uint64_t measure(size_t group, const Archive& archive, const Selection& selection) {
    const bool keeps_overflow = (options_.flags & GUNRAR_JOB_KEEP_OVERFLOW) != 0;
    uint64_t bytes = 0;
    for (size_t position = group * kMembersPerGroup, end = end_of(group); position < end;
         ++position) {
      const size_t place = place_of(position);
      const Entry& entry =
          archive.entry_in_loop(selection.index_at(place), Archive::Fields::kForPlanning);
      buffers_[place].size = keeps_overflow ? entry.likely_size() : entry.size;
      bytes = saturating_add(aligned(bytes), buffers_[place].size);
    }
    return bytes;
  }

  // A member that does not fit gets what room is left, and MemoryDestination refuses it.
  void place(size_t group, uint64_t offset) {
    const auto [base, capacity] = options_.packed;
    for (size_t position = group * kMembersPerGroup, end = end_of(group); position < end;
         ++position) {
      gunrar_buffer& buffer = buffers_[place_of(position)];
      offset = aligned(offset);
      if (options_.offsets != nullptr) {
        options_.offsets[position] = offset;
      }
      const uint64_t size = buffer.size, start = std::min(offset, capacity);
      buffer = {static_cast<uint8_t*>(base) + start, std::min(size, capacity - start)};
      offset = saturating_add(offset, size);
    }
  }

  const gunrar_job_options& options_;
  const std::span<gunrar_buffer> buffers_;
  const std::span<const size_t> places_;
};

}  // namespace

Status check_destination(const gunrar_job_options& options, const Archive& archive) {
  if (is_memory(options.destination) && archive.is_sequential()) {
    return invalid(
        "buffers are laid out from all the headers, which would use up sequential input");
  }
  if (options.destination == GUNRAR_TO_DIRECTORY && is_verified_at_end(archive)) {
    return invalid("under GUNRAR_OPEN_STREAM_TAR, files would get names before they are verified");
  }
  if (options.destination == GUNRAR_TO_DIRECTORY && options.directory == nullptr) {
    return invalid("GUNRAR_TO_DIRECTORY needs a directory");
  }
  if (options.destination == GUNRAR_TO_CALLBACK && options.on_data == nullptr) {
    return invalid("GUNRAR_TO_CALLBACK needs on_data");
  }
  return {};
}

// A job's handle may outlive its context and `device_memory`, and the overflow goes with the
// handle. So `kind` knows the device only by its number.
std::unique_ptr<Destination> make_memory(const gunrar_job_options& options,
                                         std::pmr::vector<gunrar_buffer> buffers,
                                         DeviceMemory* device_memory, int device) {
  MemoryKind kind = MemoryKind::host();
  if (device_memory != nullptr) {
    kind.allocate = [device](uint64_t size) -> Result<std::shared_ptr<uint8_t>> {
      const Result<void*> memory = gpu::allocate_for_caller(device, size);
      GUNRAR_TRY(memory);
      return std::shared_ptr<uint8_t>(static_cast<uint8_t*>(*memory), [device](uint8_t* own) {
        gpu::recycle_for_caller(device, own);
      });
    };
    kind.copy = [device](std::span<const Copy> all) { return gpu::copy_for_caller(device, all); };
  }
  return std::make_unique<MemoryDestination>(std::move(buffers), device_memory, std::move(kind),
                                             (options.flags & GUNRAR_JOB_KEEP_OVERFLOW) != 0);
}

std::unique_ptr<Destination> make_directory(const gunrar_job_options& options, const Job& job) {
  DirectoryOptions directory{
      .root = options.directory, .overwrite = options.overwrite, .flags = options.flags};
  directory.is_archive_file = [&job](uint64_t device, uint64_t inode) {
    return job.archive->has_file(device, inode);
  };
  if (options.on_exists != nullptr) {
    directory.on_exists = [&options, &job](size_t slot, const std::string& path) {
      const size_t index = job.results[slot].entry_index;
      const gunrar_entry described = describe(job.archive->entry(index), index);
      return options.on_exists(options.user, &described, path.c_str());
    };
  }
  return make_directory_destination(std::move(directory));
}

// The queue lets each thread work some members ahead of the one whose turn it is. It takes a small
// part of the budget, so that several stalled readers still leave room for other jobs' windows.
uint64_t output_queue_capacity(Context& context) {
  constexpr uint64_t kBatchesPerThread = 4;
  constexpr uint64_t kBudgetDivisor = 16;
  const ContextConfig& config = context.config();
  return std::min({config.threads * kBatchesPerThread * config.cpu.batch_bytes,
                   config.output_queue_bytes, context.budget().limit() / kBudgetDivisor});
}

std::unique_ptr<CallbackDestination> make_callback(Context& context,
                                                   CallbackDestination::Signals signals) {
  return std::make_unique<CallbackDestination>(output_queue_capacity(context), context.budget(),
                                               std::move(signals));
}

std::span<const gunrar_buffer> given_buffers(const gunrar_job_options& options) {
  return options.buffers != nullptr ? std::span(options.buffers, options.buffer_count)
                                    : std::span(&options.packed, 1);
}

Result<std::pmr::vector<gunrar_buffer>> lay_out_buffers(
    const gunrar_job_options& options, const Archive& archive, Selection& selection,
    std::span<const size_t> places, uint64_t counted_entries, Scheduler& scheduler) {
  const size_t count = selection.decide_in_advance();
  if (options.buffers != nullptr && options.buffer_count != count) {
    return invalid("buffer_count differs from the number of selected members");
  }
  const std::span<const gunrar_buffer> given = given_buffers(options);
  if (std::ranges::any_of(given, [](const gunrar_buffer& b) { return !b.data && b.size != 0; })) {
    return invalid("a buffer has a size but no address");
  }
  std::pmr::vector<gunrar_buffer> buffers(count, large_blocks());
  if (options.buffers != nullptr) {
    for (size_t position = 0; position < given.size(); ++position) {
      buffers[places.empty() ? position : places[position]] = given[position];
    }
    return buffers;
  }
  if (options.offsets != nullptr && options.members == nullptr && count > counted_entries) {
    return invalid("the archive has more members than were counted, too many for offsets");
  }

  PackedLayout(options, buffers, places).lay_out(archive, selection, scheduler);
  return buffers;
}

}  // namespace gunrar
