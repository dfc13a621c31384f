// libgunrar for C++20: owning handles over gunrar.h, whose contracts all apply.
//
//   gunrar::Context context;
//   gunrar::Archive archive("a.rar");
//   for (const gunrar::Entry& entry : archive) { std::puts(entry.name); }
//   context.submit(archive, gunrar::Request::to_directory("out")).check();
//
// A call that fails throws gunrar::Error. The outcome of a job or a member is a value instead,
// because one bad archive in a batch is nothing exceptional.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gunrar/gunrar.h"

// The inner namespace keeps these names apart from the library's own in a static link.
namespace gunrar {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  explicit Error(const gunrar_error& cause)
      : std::runtime_error(cause.message),
        status_(cause.status),
        operation_(cause.operation),
        system_error_(cause.system_error),
        path_(std::make_shared<const std::string>(cause.path)) {}

  [[nodiscard]] gunrar_status status() const noexcept { return status_; }
  [[nodiscard]] gunrar_io_operation operation() const noexcept { return operation_; }
  [[nodiscard]] int system_error() const noexcept { return system_error_; }
  [[nodiscard]] const std::string& path() const noexcept { return *path_; }

 private:
  gunrar_status status_;
  gunrar_io_operation operation_;
  int system_error_;
  // Shared, so that copying the exception cannot throw.
  std::shared_ptr<const std::string> path_;
};

// A struct of gunrar.h with its struct_size filled in.
template <class Struct>
struct Sized : Struct {
  Sized() : Struct{} { this->struct_size = sizeof(Struct); }
};

using ArchiveInfo = Sized<gunrar_archive_info>;
using ContextOptions = Sized<gunrar_context_options>;
using ContextStats = Sized<gunrar_context_stats>;
using Entry = Sized<gunrar_entry>;
using Event = Sized<gunrar_event>;
using JobStats = Sized<gunrar_job_stats>;
using MemberResult = Sized<gunrar_result>;
using OpenOptions = Sized<gunrar_open_options>;
using VolumeInfo = Sized<gunrar_volume_info>;

namespace detail {

inline void check(gunrar_status status) {
  if (status != GUNRAR_OK) {
    const gunrar_error* last = gunrar_last_error();
    const gunrar_error plain{status, GUNRAR_IO_NONE, 0, gunrar_status_message(status), ""};
    throw Error(last != nullptr && last->status == status ? *last : plain);
  }
}

template <auto release>
struct Releaser {
  template <class Handle>
  void operator()(Handle* handle) const {
    release(handle);
  }
};

// Yields owner[0], owner[1] and so on, by value.
template <class Owner, class Value>
class IndexIterator {
 public:
  using iterator_concept = std::forward_iterator_tag;
  using iterator_category = std::input_iterator_tag;
  using value_type = Value;
  using reference = Value;
  using difference_type = std::ptrdiff_t;

  IndexIterator() = default;
  IndexIterator(const Owner* owner, uint64_t index) : owner_(owner), index_(index) {}

  Value operator*() const { return (*owner_)[index_]; }
  IndexIterator& operator++() {
    ++index_;
    return *this;
  }
  IndexIterator operator++(int) { return {owner_, index_++}; }
  bool operator==(const IndexIterator&) const = default;

 private:
  const Owner* owner_ = nullptr;
  uint64_t index_ = 0;
};

}  // namespace detail

// A range of its entries.
class Archive {
 public:
  using Iterator = detail::IndexIterator<Archive, Entry>;

  explicit Archive(const std::string& path, const OpenOptions& options = {}) {
    Sized<gunrar_source> source;
    source.path = path.c_str();
    open(&source, 1, options);
  }
  // The memory must outlive the archive and its jobs.
  explicit Archive(std::span<const std::byte> memory, const OpenOptions& options = {}) {
    Sized<gunrar_source> source;
    source.data = memory.empty() ? static_cast<const void*>("") : memory.data();
    source.size = memory.size();
    open(&source, 1, options);
  }
  explicit Archive(std::span<const gunrar_source> volumes, const OpenOptions& options = {}) {
    open(volumes.data(), volumes.size(), options);
  }
  // The archive that is member `index` of `outer`.
  Archive(const Archive& outer, uint64_t index, const OpenOptions& options = {}) {
    gunrar_archive* handle = nullptr;
    detail::check(gunrar_archive_open_member(outer.get(), index, &options, &handle));
    handle_.reset(handle);
  }

  [[nodiscard]] ArchiveInfo info() const {
    ArchiveInfo info;
    detail::check(gunrar_archive_get_info(get(), &info));
    return info;
  }
  [[nodiscard]] std::string_view comment() const {
    const char* comment = "";
    detail::check(gunrar_archive_get_comment(get(), &comment));
    return comment;
  }
  // Empty if the volume is no file or was not opened.
  [[nodiscard]] std::string_view volume_path(uint32_t index) const {
    const char* path = gunrar_archive_volume_path(get(), index);
    return path != nullptr ? path : "";
  }
  [[nodiscard]] VolumeInfo volume(uint32_t index) const {
    VolumeInfo volume;
    detail::check(gunrar_archive_get_volume(get(), index, &volume));
    return volume;
  }
  void read_volume(uint32_t index, uint64_t offset, std::span<std::byte> into) const {
    detail::check(gunrar_archive_read_volume(get(), index, offset, into.data(), into.size()));
  }

  [[nodiscard]] std::optional<uint64_t> find(const std::string& name) const {
    uint64_t index = 0;
    const gunrar_status status = gunrar_archive_find(get(), name.c_str(), &index);
    detail::check(status == GUNRAR_NOT_FOUND ? GUNRAR_OK : status);
    return status == GUNRAR_OK ? std::optional(index) : std::nullopt;
  }
  // It reads on where headers come on demand, and returns fewer than `count` only at the end.
  [[nodiscard]] std::vector<Entry> entries(uint64_t first, size_t count) const {
    std::vector<Entry> found(count);
    detail::check(gunrar_archive_get_entries(get(), first, found.data(), found.size(), &count));
    found.resize(count);
    return found;
  }

  // This and iterating cover the entries so far, which under GUNRAR_ARCHIVE_CONTINUES are not all.
  [[nodiscard]] uint64_t size() const { return info().entry_count; }
  Entry operator[](uint64_t index) const {
    Entry entry;
    detail::check(gunrar_archive_get_entry(get(), index, &entry));
    return entry;
  }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

  [[nodiscard]] gunrar_archive* get() const { return handle_.get(); }

 private:
  void open(const gunrar_source* sources, size_t count, const OpenOptions& options) {
    gunrar_archive* handle = nullptr;
    detail::check(gunrar_archive_open(sources, count, &options, &handle));
    handle_.reset(handle);
  }

  std::unique_ptr<gunrar_archive, detail::Releaser<gunrar_archive_close>> handle_;
};

// What to extract and where to. The default verifies every member and writes nothing. Spans are
// borrowed: those that receive bytes until the job ends, the others until it is submitted.
struct Request {
  // Returns whether to go on.
  using DataHandler = std::function<bool(uint64_t index, std::span<const std::byte> bytes)>;

  static Request to_directory(std::string path) {
    Request request = to(GUNRAR_TO_DIRECTORY);
    request.directory = std::move(path);
    return request;
  }
  // One buffer for each selected member.
  static Request to_buffers(std::span<const gunrar_buffer> buffers) {
    Request request = to(GUNRAR_TO_HOST_MEMORY);
    request.options.buffers = buffers.data();
    request.options.buffer_count = buffers.size();
    return request;
  }
  // Members end to end. `offsets`, if given, needs one value more than there are members.
  static Request to_packed(std::span<std::byte> memory, std::span<uint64_t> offsets = {}) {
    Request request = to(GUNRAR_TO_HOST_MEMORY);
    request.options.packed = {memory.data(), memory.size()};
    request.offsets = offsets;
    return request;
  }
  static Request to_callback(DataHandler handler) {
    Request request = to(GUNRAR_TO_CALLBACK);
    request.on_data = std::move(handler);
    return request;
  }
  // For Job::next_event.
  static Request to_events() { return to(GUNRAR_TO_EVENTS); }
  // Says that the memory of to_buffers or to_packed is the device's.
  Request on_device(void* cuda_stream = nullptr) && {
    options.destination = GUNRAR_TO_DEVICE_MEMORY;
    options.cuda_stream = cuda_stream;
    return std::move(*this);
  }

  // Flags, the overwrite policy and limits. The fields below take the place of their namesakes.
  Sized<gunrar_job_options> options;
  std::string directory;
  std::optional<std::span<const uint64_t>> members;
  std::span<uint64_t> offsets;

  // These may run on the library's threads. An exception that leaves one ends the program.
  // on_select returns whether to take the member, and may fill `path` to rename it.
  std::function<bool(const gunrar_entry& entry, std::string& path)> on_select;
  DataHandler on_data;
  std::function<void(const gunrar_result& result)> on_member;
  std::function<void(gunrar_status status)> on_done;
  std::function<gunrar_overwrite(const gunrar_entry& entry, std::string_view path)> on_exists;

 private:
  static Request to(gunrar_destination destination) {
    Request request;
    request.options.destination = destination;
    return request;
  }
};

// A range of the results that are ready. Destroying a job cancels it and waits, so that it never
// outlives its buffers and callbacks; for that reason, do not destroy one inside a callback.
class Job {
 public:
  using Iterator = detail::IndexIterator<Job, MemberResult>;

  // GUNRAR_OK or the first failure.
  gunrar_status wait() { return gunrar_job_wait(get(), GUNRAR_UNLIMITED); }
  // The same, or GUNRAR_PENDING.
  gunrar_status wait_for(std::chrono::milliseconds timeout) {
    return gunrar_job_wait(get(), std::max<int64_t>(timeout.count(), 0));
  }
  // Waits, and throws the first failure.
  void check() { detail::check(wait()); }
  void cancel() { gunrar_job_cancel(get()); }

  Event next_event() { return *take_event(GUNRAR_UNLIMITED); }
  // Nothing if there is none by then. Zero polls.
  std::optional<Event> next_event_for(std::chrono::milliseconds timeout) {
    return take_event(std::max<int64_t>(timeout.count(), 0));
  }
  // It is readable while there is an event, and belongs to the job.
  int descriptor() {
    int number = -1;
    detail::check(gunrar_job_get_descriptor(get(), &number));
    return number;
  }

  [[nodiscard]] JobStats stats() const {
    JobStats stats;
    detail::check(gunrar_job_get_stats(get(), &stats));
    return stats;
  }

  [[nodiscard]] uint64_t size() const { return stats().members_done; }
  MemberResult operator[](uint64_t position) const {
    MemberResult result;
    detail::check(gunrar_job_get_result(get(), position, &result));
    return result;
  }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

  // Those that are ready, of `count` from position `first` on.
  [[nodiscard]] std::vector<MemberResult> results(uint64_t first, size_t count) const {
    std::vector<MemberResult> found(count);
    detail::check(gunrar_job_get_results(get(), first, found.data(), found.size(), &count));
    found.resize(count);
    return found;
  }

  // For GUNRAR_JOB_KEEP_OVERFLOW. `to` is device memory if the job's destination is.
  void copy_member(uint64_t position, std::span<std::byte> to) const {
    detail::check(gunrar_job_copy_member(get(), position, {to.data(), to.size()}));
  }

  [[nodiscard]] gunrar_job* get() const { return state_->handle; }

 private:
  friend class Context;

  // On the heap, so that the callbacks' pointer survives a move of the Job.
  struct State {
    explicit State(Request wanted) : request(std::move(wanted)) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
      if (handle != nullptr) {
        gunrar_job_cancel(handle);
        gunrar_job_wait(handle, GUNRAR_UNLIMITED);
        gunrar_job_release(handle);
      }
    }

    Request request;
    std::string selected_path;
    gunrar_job* handle = nullptr;
  };

  Job(gunrar_context* context, const Archive& archive, Request wanted)
      : state_(std::make_unique<State>(std::move(wanted))) {
    const Request& request = state_->request;
    gunrar_job_options options = request.options;
    if (options.destination == GUNRAR_TO_DIRECTORY) {
      options.directory = request.directory.c_str();
    }
    // An empty span may have a null pointer, which would select everything.
    const uint64_t nothing = 0;
    if (request.members) {
      options.members = request.members->empty() ? &nothing : request.members->data();
      options.member_count = request.members->size();
    }
    if (!request.offsets.empty()) {
      if (request.offsets.size() <= (request.members ? request.members->size() : archive.size())) {
        throw Error({GUNRAR_INVALID_ARGUMENT, GUNRAR_IO_NONE, 0, "too few offsets", ""});
      }
      options.offsets = request.offsets.data();
    }
    options.user = state_.get();
    options.on_select = request.on_select ? select : nullptr;
    options.on_data = request.on_data ? deliver : nullptr;
    options.on_member = request.on_member ? report_member : nullptr;
    options.on_done = request.on_done ? report_done : nullptr;
    options.on_exists = request.on_exists ? decide : nullptr;
    detail::check(gunrar_submit(context, archive.get(), &options, &state_->handle));
  }

  std::optional<Event> take_event(uint64_t timeout_ms) {
    Event event;
    const gunrar_status status = gunrar_job_next_event(get(), timeout_ms, &event);
    detail::check(status == GUNRAR_PENDING ? GUNRAR_OK : status);
    return status == GUNRAR_OK ? std::optional(event) : std::nullopt;
  }

  static State& state_of(void* user) { return *static_cast<State*>(user); }
  static int select(void* user, const gunrar_entry* entry, const char** path) noexcept {
    State& state = state_of(user);
    state.selected_path.clear();
    const bool take = state.request.on_select(*entry, state.selected_path);
    if (!state.selected_path.empty()) {
      *path = state.selected_path.c_str();
    }
    return take ? 0 : 1;
  }
  static int deliver(void* user, uint64_t index, const void* data, size_t size) noexcept {
    const std::span bytes(static_cast<const std::byte*>(data), size);
    return state_of(user).request.on_data(index, bytes) ? 0 : 1;
  }
  static gunrar_overwrite decide(void* user, const gunrar_entry* entry, const char* path) noexcept {
    return state_of(user).request.on_exists(*entry, path);
  }
  static void report_member(void* user, const gunrar_result* result) noexcept {
    state_of(user).request.on_member(*result);
  }
  static void report_done(void* user, gunrar_job* /*job*/, gunrar_status status) noexcept {
    state_of(user).request.on_done(status);
  }

  std::unique_ptr<State> state_;
};

// One member, read as a file.
class Reader {
 public:
  // Returns fewer bytes than `into` has room for only at the end. A read that gets there throws if
  // the member is damaged.
  size_t read(std::span<std::byte> into) {
    size_t count = 0;
    const gunrar_status status = gunrar_reader_read(get(), into.data(), into.size(), &count);
    has_skipped_ = status == GUNRAR_UNVERIFIED;
    offset_ += count;
    detail::check(has_skipped_ ? GUNRAR_OK : status);
    return count;
  }
  void seek(uint64_t offset) {
    detail::check(gunrar_reader_seek(get(), offset));
    offset_ = offset;
  }
  [[nodiscard]] uint64_t offset() const { return offset_; }
  // Whether the latest read gave GUNRAR_UNVERIFIED, which takes GUNRAR_JOB_UNVERIFIED_SEEKS.
  [[nodiscard]] bool has_skipped() const { return has_skipped_; }

  [[nodiscard]] gunrar_reader* get() const { return handle_.get(); }

 private:
  friend class Context;

  explicit Reader(gunrar_reader* handle) : handle_(handle) {}

  std::unique_ptr<gunrar_reader, detail::Releaser<gunrar_reader_close>> handle_;
  uint64_t offset_ = 0;
  bool has_skipped_ = false;
};

class Context {
 public:
  explicit Context(const ContextOptions& options = {}) {
    gunrar_context* handle = nullptr;
    detail::check(gunrar_context_create(&options, &handle));
    handle_.reset(handle);
  }

  // The Archive object may be destroyed while the job runs.
  [[nodiscard]] Job submit(const Archive& archive, Request request = {}) const {
    return {get(), archive, std::move(request)};
  }

  // Of `limits`, only what gunrar_reader_open names counts. The reader may outlive both objects.
  [[nodiscard]] Reader open(const Archive& archive, uint64_t index,
                            const Sized<gunrar_job_options>& limits = {}) const {
    gunrar_reader* handle = nullptr;
    detail::check(gunrar_reader_open(get(), archive.get(), index, &limits, &handle));
    return Reader(handle);
  }

  // Says whether the GPU has started. If not, gunrar_last_error says why.
  [[nodiscard]] bool start_gpu() const { return gunrar_context_start_gpu(get()) == GUNRAR_OK; }

  [[nodiscard]] ContextStats stats() const {
    ContextStats stats;
    detail::check(gunrar_context_get_stats(get(), &stats));
    return stats;
  }

  [[nodiscard]] gunrar_context* get() const { return handle_.get(); }

 private:
  std::unique_ptr<gunrar_context, detail::Releaser<gunrar_context_destroy>> handle_;
};

}  // namespace v1
}  // namespace gunrar
