// gunrar-ways: reads one archive in each way that the C interface has, for bench/calls. Each line
// of output has the median seconds, from opening to the verified end, and the way's name.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

#include "gunrar/gunrar.hpp"

namespace {

using gunrar::Request;

Request to_memory(std::span<std::byte> memory) {
  Request request = Request::to_packed(memory);
  // Only with this does a gzip's member get room, since its size is unknown.
  request.options.flags = GUNRAR_JOB_KEEP_OVERFLOW;
  return request;
}

class Ways {
 public:
  Ways(const char* path, uint64_t size, const char* folder)
      : path_(path), folder_(folder), memory_(size) {
    std::ifstream file(path, std::ios::binary);
    packed_.assign(std::istreambuf_iterator<char>(file), {});
    options_.context = context_.get();
  }

  void run() {
    // This comes first, since it starts the GPU for all the others.
    if (void* device = nullptr; gunrar_device_allocate(0, memory_.size(), &device) == GUNRAR_OK) {
      const std::span span(static_cast<std::byte*>(device), memory_.size());
      time("to device memory", [&] { return job(opened(), to_memory(span).on_device()); });
      gunrar_device_free(0, device);
    }
    time("to nothing", [&] { return job(opened()); });
    time("to host memory", [&] { return job(opened(), to_memory(memory_)); });
    time("to a directory", [&] { return job(opened(), Request::to_directory(folder_)); });
    time("to a callback",
         [&] { return job(opened(), Request::to_callback([](uint64_t, auto) { return true; })); });
    time("to events", [&] { return by_events(); });
    time("readers", [&] { return by_readers(opened(), chunk_); });
    time("to nothing, from memory",
         [&] { return job(gunrar::Archive(std::as_bytes(std::span(packed_)), options_)); });
    time("to nothing, from `read_at`", [&] { return job(through_callbacks(false)); });
    time("to nothing, from sequential `read`", [&] { return job(through_callbacks(true)); });
    time("readers, from `read_at`", [&] { return by_readers(through_callbacks(false), chunk_); });
    time("readers, from sequential `read`, a member at a time",
         [&] { return by_readers(through_callbacks(true), memory_); });
  }

 private:
  // `way` returns how many bytes it got. The first run is not counted.
  void time(const char* name, const std::function<uint64_t()>& way) const {
    using Clock = std::chrono::steady_clock;
    std::vector<double> seconds;
    while (seconds.size() < 6) {
      const Clock::time_point start = Clock::now();
      if (way() != memory_.size()) {
        throw std::runtime_error(std::string(name) + " gave the wrong number of bytes");
      }
      seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
      std::filesystem::remove_all(folder_);
    }
    std::sort(seconds.begin() + 1, seconds.end());
    std::printf("%.9f %s\n", seconds[3], name);
  }

  [[nodiscard]] gunrar::Archive opened() const { return gunrar::Archive(path_, options_); }

  gunrar::Archive through_callbacks(bool is_sequential) {
    gunrar_source source = GUNRAR_INIT(gunrar_source);
    gunrar::OpenOptions options = options_;
    source.user = this;
    if (is_sequential) {
      position_ = 0;
      options.flags = GUNRAR_OPEN_SEQUENTIAL;
      source.read = [](void* user, void* into, size_t size) {
        const int64_t count = read_at(user, static_cast<Ways*>(user)->position_, into, size);
        static_cast<Ways*>(user)->position_ += count;
        return count;
      };
    } else {
      source.size = packed_.size();
      source.read_at = read_at;
    }
    return gunrar::Archive(std::span(&source, 1), options);
  }

  static int64_t read_at(void* user, uint64_t offset, void* into, size_t size) {
    const std::string& packed = static_cast<Ways*>(user)->packed_;
    return static_cast<int64_t>(packed.copy(static_cast<char*>(into), size, offset));
  }

  [[nodiscard]] uint64_t job(const gunrar::Archive& archive, Request request = {}) const {
    gunrar::Job job = context_.submit(archive, std::move(request));
    job.check();
    uint64_t size = 0;
    for (const gunrar::MemberResult& result : job) {
      size += result.size;
    }
    return size;
  }

  [[nodiscard]] uint64_t by_events() const {
    gunrar::Job job = context_.submit(opened(), Request::to_events());
    uint64_t size = 0;
    for (gunrar::Event event; (event = job.next_event()).type != GUNRAR_EVENT_DONE;) {
      size += event.type == GUNRAR_EVENT_DATA ? event.size : 0;
    }
    job.check();
    return size;
  }

  [[nodiscard]] uint64_t by_readers(const gunrar::Archive& archive,
                                    std::span<std::byte> buffer) const {
    uint64_t size = 0;
    for (uint64_t index = 0; !archive.entries(index, 1).empty(); ++index) {
      gunrar::Reader reader = context_.open(archive, index);
      while (const size_t count = reader.read(buffer)) {
        size += count;
      }
    }
    return size;
  }

  const std::string path_, folder_;
  const gunrar::Context context_;
  gunrar::OpenOptions options_;
  std::string packed_;
  uint64_t position_ = 0;
  std::vector<std::byte> memory_, chunk_ = std::vector<std::byte>(size_t{4} << 20);
};

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) {
      throw std::runtime_error("usage: ARCHIVE UNPACKED_BYTES NEW_FOLDER");
    }
    if (std::filesystem::exists(argv[3])) {
      throw std::runtime_error("the folder must be new, since it is deleted after each run");
    }
    Ways(argv[1], std::stoull(argv[2]), argv[3]).run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gunrar-ways: %s\n", error.what());
    return 1;
  }
}
