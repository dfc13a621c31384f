#include "codec/legacy/members.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace gunrar::test {
namespace {

class MemoryIo final : public legacy::MemberIo {
 public:
  MemoryIo(Bytes input, ByteVector& output, const Transport& transport)
      : input_(input), output_(output), transport_(transport) {}

  Result<size_t> read(MutableBytes into) override {
    if (input_.empty()) {
      GUNRAR_TRY(transport_.end_of_input);
    }
    const size_t count = std::min({into.size(), input_.size(), transport_.bytes_per_read});
    std::copy_n(input_.begin(), count, into.begin());
    input_ = input_.subspan(count);
    return count;
  }

  Status write(Bytes bytes) override {
    if (bytes.size() > transport_.output_capacity - output_.size()) {
      return Status(GUNRAR_BUFFER_TOO_SMALL);
    }
    output_.insert(output_.end(), bytes.begin(), bytes.end());
    return {};
  }

 private:
  Bytes input_;
  ByteVector& output_;
  const Transport& transport_;
};

}  // namespace

std::vector<FixtureMember> parse_members(Bytes file) {
  constexpr size_t kHeadBytes = 13;
  std::vector<FixtureMember> members;
  while (file.size() >= kHeadBytes) {
    FixtureMember& member = members.emplace_back();
    member.shape.solid = (file[0] & 1) != 0;
    if ((file[0] & 2) == 0) {
      member.shape.size = load_le<uint32_t>(&file[1]);
    }
    member.crc32 = load_le<uint32_t>(&file[5]);
    const size_t count = std::min<size_t>(load_le<uint32_t>(&file[9]), file.size() - kHeadBytes);
    const Bytes packed = file.subspan(kHeadBytes, count);
    member.packed.assign(packed.begin(), packed.end());
    file = file.subspan(kHeadBytes + count);
  }
  return members;
}

std::vector<FixtureMember> load_members(std::string_view fixture) {
  return parse_members(read_file("testdata/legacy/" + std::string(fixture) + ".members"));
}

FixtureMember make_member(ByteVector packed, std::optional<uint64_t> size, bool solid) {
  FixtureMember member;
  member.packed = std::move(packed);
  member.shape.size = size;
  member.shape.solid = solid;
  return member;
}

std::unique_ptr<legacy::Decoder> make_decoder(int unpack_version) {
  return unpack_version == 15 ? legacy::make_rar15_decoder() : legacy::make_rar20_decoder();
}

Unpacked unpack(legacy::Decoder& decoder, const FixtureMember& member, const Transport& transport) {
  Unpacked result;
  MemoryIo io(member.packed, result.bytes, transport);
  result.status = decoder.decode(member.shape, io);
  return result;
}

}  // namespace gunrar::test
