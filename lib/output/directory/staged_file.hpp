// A file or link that is made out of sight and then gets its name in one step.
#pragma once

#include <functional>
#include <string>

#include "base/bytes.hpp"
#include "output/directory/folder_tree.hpp"
#include "output/directory/metadata.hpp"

namespace gunrar::output {

// Tells a file from another that has taken its name.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  off_t size = -1;  // matches no file

  static FileIdentity of(const struct stat& facts) {
    return {facts.st_dev, facts.st_ino, facts.st_size};
  }
  bool operator==(const FileIdentity&) const = default;
};

// ".gunrar-" and a random number.
std::string new_hidden_name();

// Passes `size` bytes from `offset` on to `receive`. That the file ends before them is a failure.
Status read_in_pieces(const Descriptor& file, uint64_t offset, uint64_t size,
                      const std::string& path, const std::function<Status(Bytes)>& receive);

// A nameless file (O_TMPFILE) vanishes even if the process is killed. Otherwise it has a hidden
// random name, which the destructor removes unless the file was published.
//
// Methods return 0 or an errno value. Start with exactly one of the three make_*.
class StagedFile {
 public:
  StagedFile(Folder folder, const Metadata& metadata)
      : folder_(std::move(folder)), metadata_(metadata) {}
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  [[nodiscard]] int make_file(bool prefer_nameless);
  [[nodiscard]] int make_symlink(const std::string& target);
  // Links to what has the name `source_name`, and fails unless that is the open file `source`.
  [[nodiscard]] int make_hard_link(const Descriptor& source, const Descriptor& source_folder,
                                   const char* source_name);

  [[nodiscard]] int append(Bytes bytes);
  [[nodiscard]] uint64_t size() const { return size_; }
  // Ends a file's contents and gives it its mode and times.
  [[nodiscard]] int seal();
  // Appends a file's contents to `other`.
  [[nodiscard]] int copy_to(const Descriptor& other) const;

  // A rename can reach the disk before the data does, as it does on XFS. A power cut would then
  // leave neither the old file nor the new, so replace() syncs first unless that has been done.
  [[nodiscard]] bool needs_sync() const;
  [[nodiscard]] bool is_synced() const { return is_synced_; }
  // Has the disk begin on the bytes so far, which shortens the wait in sync().
  void start_write_back() const;
  [[nodiscard]] int sync();
  // For a hard link to a file that has been synced.
  void skip_sync() { is_synced_ = true; }

  // Gives the file a name that is free. The result is EEXIST if the name is taken, and after any
  // failure the file can still be named. With `may_replace`, something that takes the name at the
  // same moment may be replaced, which saves round trips on a network filesystem.
  [[nodiscard]] int publish(const Descriptor& folder, const char* name, bool may_replace);
  // Never writes through or follows what has the name: that is replaced as a whole.
  [[nodiscard]] int replace(const Descriptor& folder, const char* name);

  // Gives up every descriptor, and keeps the file under its hidden name. The caller must resume()
  // it in the same folder, whose path it can leave here.
  [[nodiscard]] int park(std::string_view folder_path);
  [[nodiscard]] bool is_parked() const { return folder_ == nullptr; }
  [[nodiscard]] const std::string& parked_in() const { return parked_in_; }
  void resume(Folder folder) { folder_ = std::move(folder); }
  [[nodiscard]] const Descriptor& folder() const { return *folder_; }

  // Of a sealed file or a hard link.
  [[nodiscard]] const FileIdentity& identity() const { return identity_; }
  // Whether nameless files have proved useless here, since they cannot or should not be linked.
  [[nodiscard]] bool rules_out_nameless() const { return rules_out_nameless_; }
  // Why the owner could not be set, or 0. The file is whole all the same.
  [[nodiscard]] int owner_error() const { return owner_error_; }
  // Whether closing or syncing has failed, which means that the contents were not written.
  [[nodiscard]] bool has_write_error() const { return write_error_ != 0; }

 private:
  template <class Make>
  int take_hidden_name(Make make);
  template <class Use>
  int with_open_file(Use use) const;
  int copy_to_hidden_file();
  int close();
  int close_under_hidden_name();
  int rename_without_replacing(const Descriptor& folder, const char* name);
  int rename_if_absent(const Descriptor& folder, const char* name);
  int rename(const Descriptor& folder, const char* name);
  void note_renamed(const Descriptor& folder, const char* name);

  Folder folder_;
  Metadata metadata_;
  Descriptor file_;
  FileIdentity identity_;
  uint64_t size_ = 0;
  std::string hidden_name_, parked_in_;
  // Whether the hidden name may still be there after publishing.
  bool keeps_hidden_name_ = false;
  bool needs_announcing_ = false;
  bool is_synced_ = true;  // as an empty file or a symlink always is
  bool rules_out_nameless_ = false;
  int write_error_ = 0;
  int owner_error_ = 0;
};

}  // namespace gunrar::output
