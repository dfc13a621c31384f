// A file or link that is made out of sight and then gets its name in one step.
#pragma once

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

  [[nodiscard]] int append(Bytes bytes) { return file_.write(bytes); }
  // Ends a file's contents and gives it its mode and times.
  [[nodiscard]] int seal();

  // Never writes through or follows what has the name already: that is replaced as a whole, or the
  // result is EEXIST. May be tried again after that.
  [[nodiscard]] int publish(const Descriptor& folder, const char* name, bool replace);
  [[nodiscard]] int publish_in_place(const char* name, bool replace) {
    return publish(*folder_, name, replace);
  }

  // Gives up every descriptor and keeps the file under its hidden name, so that any number of files
  // can wait for their turn. The caller must resume() it in the same folder.
  [[nodiscard]] int park();
  void resume(Folder folder) { folder_ = std::move(folder); }

  // Of a sealed file or a hard link.
  [[nodiscard]] const FileIdentity& identity() const { return identity_; }
  // Whether the file had to be copied because a nameless one cannot be named here.
  [[nodiscard]] bool was_refused_a_name() const { return was_refused_a_name_; }
  // Why the owner could not be set, or 0. The file is whole all the same.
  [[nodiscard]] int owner_error() const { return owner_error_; }
  // Whether closing failed, which means that the contents were not written.
  [[nodiscard]] bool failed_to_close() const { return failed_to_close_; }

 private:
  template <class Make>
  int take_hidden_name(Make make);
  int copy_to_hidden_file();
  int close();
  int close_under_hidden_name();
  int rename_without_replacing(const Descriptor& folder, const char* name);

  Folder folder_;
  Metadata metadata_;
  Descriptor file_;
  FileIdentity identity_;
  std::string hidden_name_;
  // Whether the hidden name may still be there after publishing.
  bool keeps_hidden_name_ = false;
  bool needs_announcing_ = false;
  bool was_refused_a_name_ = false;
  bool failed_to_close_ = false;
  int owner_error_ = 0;
};

}  // namespace gunrar::output
