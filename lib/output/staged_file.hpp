// A file or link that is made out of sight and then gets its name in one step.
#pragma once

#include <string>

#include "base/bytes.hpp"
#include "output/descriptor.hpp"
#include "output/metadata.hpp"

namespace gunrar::output {

// A nameless file (O_TMPFILE) vanishes even if the process is killed. Otherwise it has a hidden
// random name, which the destructor removes unless the file was published.
//
// Methods return 0 or an errno value. Start with exactly one of the three make_*.
class StagedFile {
 public:
  explicit StagedFile(Folder folder) : folder_(std::move(folder)) {}
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  [[nodiscard]] int make_file(mode_t mode, bool prefer_nameless);
  [[nodiscard]] int make_symlink(const std::string& target, const Metadata& metadata);
  [[nodiscard]] int make_hard_link(const Descriptor& source_folder, const char* source_name);

  [[nodiscard]] int append(Bytes bytes);
  [[nodiscard]] int append_file(const Descriptor& source);
  void set_metadata(const Metadata& metadata) { metadata.apply(file_.get()); }

  // Never writes through or follows what has the name already: that is replaced as a whole, or the
  // result is EEXIST. May be tried again after a failure.
  [[nodiscard]] int publish(const Descriptor& folder, const char* name, bool replace);
  [[nodiscard]] int publish_in_place(const char* name, bool replace) {
    return publish(*folder_, name, replace);
  }

  // Gives up every descriptor and keeps the file under its hidden name, so that any number of files
  // can wait for their turn. The caller must resume() it in the same folder.
  [[nodiscard]] int park();
  void resume(Folder folder) { folder_ = std::move(folder); }

 private:
  template <class Make>
  int take_hidden_name(Make make);
  int close_under_hidden_name();
  [[nodiscard]] int link_nameless(const Descriptor& folder, const char* name) const;

  Folder folder_;
  Descriptor file_;
  std::string hidden_name_;
  bool is_hard_link_ = false;
};

}  // namespace gunrar::output
