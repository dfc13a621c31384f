// Shares many small items among the workers.
#pragma once

#include <span>
#include <vector>

#include "scheduling/work_queue.hpp"

namespace gunrar::gpu {

// Calls `body` with runs of neighbouring items whose costs add up to about `group_cost`, on this
// thread and on any idle workers.
template <class Item, class Cost, class Body>
void for_each_group(WorkQueue& workers, std::span<Item> items, size_t group_cost, Cost cost_of,
                    Body body) {
  std::vector<std::span<Item>> groups;
  for (size_t end = 0; end < items.size();) {
    const size_t first = end;
    for (size_t cost = 0; end < items.size() && cost < group_cost; ++end) {
      cost += cost_of(items[end]);
    }
    groups.push_back(items.subspan(first, end - first));
  }
  workers.for_each(groups.size(), [&](size_t index) { body(groups[index]); });
}

}  // namespace gunrar::gpu
