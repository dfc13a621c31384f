#include "scheduling/fault_in.hpp"

#include <algorithm>

#include "os/pages.hpp"

namespace gunrar {

void fault_in(MutableBytes buffer, WorkQueue& workers) {
  constexpr size_t kLeastPages = 4;
  const size_t head = -reinterpret_cast<uintptr_t>(buffer.data()) % kHugePageBytes;
  if (buffer.size() < head + kLeastPages * kHugePageBytes) {
    return;
  }
  const MutableBytes pages = buffer.subspan(head);
  workers.for_each(divide_up(pages.size(), kHugePageBytes), [&](size_t page) {
    const MutableBytes rest = pages.subspan(page * kHugePageBytes);
    populate(rest.first(std::min(rest.size(), kHugePageBytes)));
  });
}

}  // namespace gunrar
