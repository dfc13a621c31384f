// Takes the fields of a header one after another.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"

namespace gunrar::archive {

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Past the end it yields zeros and remembers it, so a parser checks ok() once, afterwards.
class FieldReader {
 public:
  explicit FieldReader(Bytes bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] size_t remaining() const { return end_ - next_; }

  Bytes bytes(uint64_t size) {
    if (size > remaining()) {
      fail();
      return {};
    }
    next_ += size;
    return {next_ - size, size};
  }

  // A little-endian integer, or an array of bytes.
  template <class T>
  T fixed() {
    const Bytes field = bytes(sizeof(T));
    return field.empty() ? T{} : load_le<T>(field.data());
  }

  // Seven bits a byte, the lowest first; a set top bit announces another byte.
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && next_ != end_; shift += 7) {
      const uint8_t byte = *next_++;
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) {
        return value;
      }
    }
    fail();
    return 0;
  }

 private:
  void fail() {
    ok_ = false;
    next_ = end_;
  }

  const uint8_t* next_;
  const uint8_t* end_;
  bool ok_ = true;
};

}  // namespace gunrar::archive
