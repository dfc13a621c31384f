#include <algorithm>

#include "engine/describe.hpp"
#include "engine/job.hpp"
#include "output/directory.hpp"

namespace gunrar {
namespace {

bool to_memory(const gunrar_job_options& options) {
  return options.destination == GUNRAR_TO_HOST_MEMORY ||
         options.destination == GUNRAR_TO_DEVICE_MEMORY;
}

Status invalid(const char* why) {
  return {GUNRAR_INVALID_ARGUMENT, why};
}

}  // namespace

Job::Job(Context& context, std::shared_ptr<Archive> opened, const gunrar_job_options& options)
    : context_(context),
      archive_(std::move(opened)),
      options_(options),
      limits_(options, *archive_),
      on_demand_(archive_->opens_volumes_on_demand() && !to_memory(options)),
      plan_(*this) {
  archive = archive_.get();
  pool = &context.pool();
  max_key_rounds = limits_.max_key_rounds();
}

Status Job::plan() {
  GUNRAR_TRY(check_options());
  if (options_.members != nullptr) {
    listed_members_.assign(options_.members, options_.members + options_.member_count);
  }
  Selection selection;
  if (on_demand_) {
    return make_destination(selection);
  }
  GUNRAR_TRY(select_all(selection));
  GUNRAR_TRY(make_destination(selection));

  plan_.reserve(selection.indices.size());
  size_t index = 0;
  for (const size_t selected : selection.indices) {
    for (; index < selected; ++index) {
      const Entry& unwanted = archive_->entry(index);
      plan_.visit(unwanted);
      plan_.pass(index, unwanted);
    }
    const Entry& entry = archive_->entry(index);
    plan_.visit(entry);
    const std::string_view path =
        selection.paths.empty() ? std::string_view() : selection.paths[slots_.size()];
    if (add_slot(index, entry, path).ready.load(std::memory_order_relaxed)) {
      plan_.pass(index, entry);
    } else {
      plan_.take(index, entry, slots_.size() - 1);
    }
    ++index;
  }
  bytes_total_ += plan_.announced_bytes();
  streams_ = plan_.take_streams();
  assign_backends();
  return {};
}

Status Job::check_options() const {
  if (options_.destination == GUNRAR_TO_DIRECTORY && options_.directory == nullptr) {
    return invalid("GUNRAR_TO_DIRECTORY needs a directory");
  }
  if (options_.destination == GUNRAR_TO_CALLBACK && options_.on_data == nullptr) {
    return invalid("GUNRAR_TO_CALLBACK needs on_data");
  }
  if (options_.members != nullptr) {
    const uint64_t* end = options_.members + options_.member_count;
    if (std::adjacent_find(options_.members, end, std::greater_equal<>()) != end) {
      return invalid("the selected members are not in rising order");
    }
  }
  return {};
}

bool Job::select(size_t index, std::string& path) const {
  if (options_.on_select == nullptr) {
    return options_.members != nullptr || options_.destination != GUNRAR_TO_DIRECTORY ||
           archive_->entry(index).file_version == 0;
  }
  const gunrar_entry described = describe(archive_->entry(index), index);
  const char* renamed = nullptr;
  if (options_.on_select(options_.user, &described, &renamed) != 0) {
    return false;
  }
  if (renamed != nullptr) {
    // An empty path means "unchanged" here, and "." is refused just as an empty one would be.
    path = *renamed == '\0' ? "." : renamed;
  }
  return true;
}

Status Job::select_all(Selection& selection) {
  if (archive_->opens_volumes_on_demand()) {
    // Buffers are laid out in advance, which takes every header.
    while (archive_->reach_entry(archive_->entry_count())) {
    }
  }
  const bool listed = options_.members != nullptr;
  if (!listed_members_.empty() && listed_members_.back() >= archive_->entry_count()) {
    return invalid("a selected member is past the archive's last");
  }
  const size_t count = listed ? listed_members_.size() : archive_->entry_count();
  selection.indices.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t index = listed ? listed_members_[i] : i;
    if (std::string path; select(index, path)) {
      selection.indices.push_back(index);
      if (options_.on_select != nullptr) {
        selection.paths.push_back(std::move(path));
      }
    }
  }
  return {};
}

Status Job::make_destination(const Selection& selection) {
  if (to_memory(options_)) {
    GUNRAR_TRY(make_memory_destination(selection));
  } else if (options_.destination == GUNRAR_TO_DIRECTORY) {
    DirectoryOptions directory{
        .root = options_.directory, .overwrite = options_.overwrite, .flags = options_.flags};
    if (options_.on_exists != nullptr) {
      directory.on_exists = [this](size_t slot, const std::string& path) {
        const size_t index = slots_[slot].entry_index;
        const gunrar_entry described = describe(archive_->entry(index), index);
        return options_.on_exists(options_.user, &described, path.c_str());
      };
    }
    destination_ = make_directory_destination(std::move(directory));
  } else if (options_.destination == GUNRAR_TO_CALLBACK) {
    const auto receive = [this](size_t slot, Bytes bytes) {
      if (interruption().ok() && options_.on_data(options_.user, slots_[slot].entry_index,
                                                  bytes.data(), bytes.size()) != 0) {
        cancel();
      }
      return interruption();
    };
    auto callback = std::make_unique<CallbackDestination>(receive, [this] { take_turns(); });
    const std::lock_guard lock(mutex_);
    callback_ = callback.get();
    destination_ = std::move(callback);
  } else {
    destination_ = std::make_unique<Destination>();
  }
  destination = destination_.get();
  return {};
}

Status Job::make_memory_destination(const Selection& selection) {
  const bool listed = options_.buffers != nullptr;
  if (listed && options_.buffer_count != selection.indices.size()) {
    return invalid("buffer_count differs from the number of selected members");
  }
  const std::span<const gunrar_buffer> given(listed ? options_.buffers : &options_.packed,
                                             listed ? options_.buffer_count : 1);
  if (std::ranges::any_of(given, [](const gunrar_buffer& b) { return !b.data && b.size != 0; })) {
    return invalid("a buffer has a size but no address");
  }
  std::vector<gunrar_buffer> buffers;
  if (listed) {
    buffers.assign(given.begin(), given.end());
  } else {
    buffers.reserve(selection.indices.size());
    const auto [base, capacity] = options_.packed;
    uint64_t offset = 0;
    for (const size_t index : selection.indices) {
      if (options_.offsets != nullptr) {
        options_.offsets[buffers.size()] = offset;
      }
      const uint64_t size = archive_->entry(index).size;
      const uint64_t start = std::min(offset, capacity);
      buffers.push_back({static_cast<uint8_t*>(base) + start, std::min(size, capacity - start)});
      offset = saturating_add(offset, size);
    }
    if (options_.offsets != nullptr) {
      options_.offsets[buffers.size()] = offset;
    }
  }
  if (options_.destination == GUNRAR_TO_DEVICE_MEMORY) {
    auto opened =
        gpu::open_device_memory(context_.config().gpu.device, options_.cuda_stream, given);
    GUNRAR_TRY(opened);
    device_memory_ = std::move(*opened);
  }
  destination_ = std::make_unique<MemoryDestination>(std::move(buffers), device_memory_.get());
  return {};
}

// The slot is left unready exactly if a stream is to produce its bytes.
Job::Slot& Job::add_slot(size_t index, const Entry& entry, std::string_view path) {
  Slot& slot = slots_.emplace_back(index);
  slot.outcome = guarded([&] { return admit(slot, entry, path); });
  if (slot.outcome.code() == GUNRAR_BUFFER_TOO_SMALL) {
    slot.size = entry.size;
  }
  if (slot.outcome.ok() && is_reference(entry)) {
    slot.chore = Slot::Chore::kResolveReference;
  } else if (slot.outcome.ok() && entry.has_data && !is_compressed(entry) && callback_ != nullptr) {
    // As a stream of its own it could wait for a thread behind a solid run that waits for it.
    slot.chore = Slot::Chore::kCopyStored;
    bytes_total_ += entry.size;
  }
  const bool streamed = slot.outcome.ok() && entry.has_data && slot.chore == Slot::Chore::kNone;
  slot.ready.store(!streamed, std::memory_order_relaxed);
  return slot;
}

Status Job::admit(Slot& slot, const Entry& entry, std::string_view path) {
  GUNRAR_TRY(limits_.check_member_count(slots_.size()));
  GUNRAR_TRY(entry.fault);
  GUNRAR_TRY(check_backend(entry));
  Status found;
  if (is_reference(entry)) {
    if (!references_) {
      references_ = std::make_unique<References>(*this, limits_);
    }
    if (const std::optional<size_t> source = references_->find_source(slot.entry_index)) {
      slot.source_index = *source;
      GUNRAR_TRY(limits_.charge(archive_->entry(*source).size));
    } else {
      found = Status(GUNRAR_CORRUPT, "it refers to a file that is not in the archive");
    }
  } else if (entry.has_data) {
    GUNRAR_TRY(plan_.charge(entry, limits_));
  }
  slot.offered = true;
  // The destination speaks first, so that a reference that points outside is called unsafe.
  GUNRAR_TRY(destination_->admit(slots_.size() - 1, entry,
                                 path.empty() ? std::string_view(entry.name) : path));
  slot.admitted = true;
  return found;
}

Status Job::check_backend(const Entry& entry) const {
  const ContextConfig& config = context_.config();
  if (config.backend != GUNRAR_BACKEND_GPU || !is_compressed(entry)) {
    return {};
  }
  if (entry.codec != Codec::kRar50 && entry.codec != Codec::kRar70) {
    return {GUNRAR_UNSUPPORTED,
            "compression older than RAR5 has no GPU path; use the auto or cpu backend"};
  }
  if (on_demand_) {
    return {GUNRAR_UNSUPPORTED,
            "volumes that are opened on demand have no GPU path; use the auto or cpu backend"};
  }
  return {};
}

void Job::assign_backends() {
  const ContextConfig& config = context_.config();
  Workload work;
  bool over_budget = false;
  const auto fits_gpu = [&](const Stream& stream) {
    return std::min(stream.dictionary_size, stream.unpacked_bytes) <= config.gpu.dictionary_bytes;
  };
  for (const Stream& stream : streams_) {
    if (stream.is_rar5()) {
      over_budget |= !fits_gpu(stream);
      work.add_stream(stream.packed_bytes, stream.unpacked_bytes, stream.members.size());
    }
  }
  // As much of the following archives is taken to be wanted, and RAR5, as of this one.
  work.following_packed_bytes =
      static_cast<double>(options_.following_bytes) *
      std::min(1.0, work.packed_bytes / static_cast<double>(archive_->stored_bytes() + 1));
  bool use_gpu = config.backend == GUNRAR_BACKEND_GPU;
  if (config.backend == GUNRAR_BACKEND_AUTO && gpu::compiled_in() && work.members != 0) {
    // A job never mixes backends for its compressed streams, which keeps them in order.
    if (over_budget) {
      fallback_ = Status(GUNRAR_LIMIT_EXCEEDED, "the dictionary is over the device's budget");
    } else {
      booking_ = context_.book(work, options_.destination, fallback_);
      use_gpu = booking_.gpu;
    }
  }
  (use_gpu ? gpu_streams_ : cpu_streams_).reserve(streams_.size());
  for (Stream& stream : streams_) {
    (use_gpu && stream.is_rar5() ? gpu_streams_ : cpu_streams_).push_back(&stream);
  }
}

}  // namespace gunrar
