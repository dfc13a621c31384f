// The bytes of one archive file or volume, wherever they come from.
#pragma once

#include <memory>
#include <string>

#include "archive/limits.hpp"
#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/interruption.hpp"
#include "base/status.hpp"

namespace gunrar::archive {

// Thread-safe. The size is fixed when the source is opened.
class Source {
 public:
  virtual ~Source() = default;

  // Fills `into`, which must end within size(). A source that has shrunk gives GUNRAR_TRUNCATED.
  virtual Status read(uint64_t offset, MutableBytes into) const = 0;

  // Whether read() runs the caller's code.
  [[nodiscard]] virtual bool is_callback() const { return false; }

  [[nodiscard]] uint64_t size() const { return size_; }
  // All the bytes if they lie in memory, else none.
  [[nodiscard]] Bytes view() const { return view_; }
  // Empty if the source is no file.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Status fault(gunrar_status code, std::string message) const {
    return {code, std::move(message), path_};
  }

 protected:
  Source(uint64_t size, Bytes view, std::string path)
      : size_(size), view_(view), path_(std::move(path)) {}

 private:
  uint64_t size_;
  Bytes view_;
  std::string path_;
};

// Opens the sources of one archive, one at a time.
class SourceOpener {
 public:
  // `interruption` ends the draining of input that cannot seek.
  explicit SourceOpener(const Interruption& interruption) : interruption_(interruption) {}

  Result<std::unique_ptr<Source>> open(const gunrar_source& description);
  Result<std::unique_ptr<Source>> open_path(const std::string& path);

 private:
  const Interruption& interruption_;
  size_t file_count_ = 0;
};

}  // namespace gunrar::archive
