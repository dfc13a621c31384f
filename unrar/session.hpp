// What is behind a handle: an archive, and the caller's place in it.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "headers.hpp"
#include "tester.hpp"

namespace gunrar::unrar {

// UnRAR opens volumes and asks for passwords as it meets them, while libgunrar reads a whole set at
// once. So the set is opened with what is known, and opened again when the caller has supplied a
// password or a volume. The callbacks then run on the caller's thread, as bindings require.
//
// The methods throw Failure or gunrar::Error.
class Session {
 public:
  // Encrypted headers can wait for a password that is set afterwards.
  explicit Session(RAROpenArchiveDataEx& data);

  void set_password(std::string password);
  Part read_header();
  void process(int operation, const std::string& folder, const std::string& path);

  [[nodiscard]] bool is_rar5() const { return is_rar5_; }

  Callbacks callbacks;

 private:
  const char* path_of_volume(uint32_t number, const char* expected);
  void open();
  const Archive& archive();
  bool ask_for_missing_volume();
  void reach_volume(uint32_t volume);
  Part part_in(const Entry& entry, uint32_t volume);
  void extract(const Entry& entry, const std::string& folder, const std::string& path);
  void extract_into(const Entry& entry, const std::string& path);
  void pass_on_file(const std::string& path) const;

  const std::string path_;
  const unsigned mode_;
  const bool keeps_broken_;
  std::string password_;
  std::map<uint32_t, std::string> renamed_volumes_;  // by number
  std::optional<Archive> archive_;
  bool is_rar5_ = true;

  std::optional<uint64_t> index_;  // of the member whose turn it is; absent until the first opening
  uint32_t volume_ = 0;
  bool has_read_header_ = false;
  std::optional<Archive> lone_volume_;  // that the latest Part points into
  Tester tester_;
  // For each path that was made from a member's name, that name.
  std::unordered_map<std::string, std::string> names_by_path_;
};

}  // namespace gunrar::unrar
