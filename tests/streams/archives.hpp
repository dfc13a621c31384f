// RAR5 archives and sets of volumes, put together from members, and served as a caller would.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "archive/container_builder.hpp"
#include "streams/script.hpp"

namespace gunrar::test {

// They are named m0, m1 and so on, from `first_number`.
std::vector<TestMember> members_of(const std::vector<PackedStream>& streams,
                                   size_t first_number = 0);
// With the password "secret", a key of one round, and no check value.
TestMember encrypted(TestMember member);
TestMember copy_of(const std::string& name, const std::string& target, uint64_t size);
TestMember hard_link_to(const std::string& name, const std::string& target, uint64_t size);

std::string archive_with(const std::vector<TestMember>& members);
// Each volume holds `data_bytes` of packed data, so members are split.
std::vector<std::string> volumes_with(const std::vector<TestMember>& members, size_t data_bytes);

// `count` solid members of `kibibytes` each, every one a copy of the end of the one before.
Sample solid_run(size_t count, size_t kibibytes);

using ArchiveHandle = std::unique_ptr<gunrar_archive, decltype(&gunrar_archive_close)>;

// Hands volumes to the library through its callbacks. It must outlive the archive and its jobs.
class Server {
 public:
  explicit Server(std::vector<std::string> volumes);

  // Null if it cannot be opened.
  ArchiveHandle open(uint32_t flags = 0, uint64_t timeout_ms = 0);

  // If this is set, the volumes are read through read_at, which calls it first and fails unless it
  // returns true.
  std::function<bool(uint32_t volume, uint64_t offset, size_t size)> before_read;
  // Likewise for on_volume.
  std::function<bool(uint32_t volume)> before_volume;
  std::function<const char*()> ask_password;

 private:
  struct Volume {
    Server* server;
    uint32_t number;
    std::string bytes;
  };

  gunrar_source source_of(Volume& volume) const;

  std::vector<Volume> volumes_;
};

}  // namespace gunrar::test
