// Verified members of solid archives, kept so that reading out of order need not decode them again.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "archive/archive.hpp"
#include "scheduling/memory_budget.hpp"

namespace gunrar {

// It uses only what the budget has free, and gives that back when a stream needs it. Thread-safe.
class MemberCache {
 public:
  using Contents = std::shared_ptr<const std::vector<uint8_t>>;

  // `is_budget_set`: whether the caller chose the budget, rather than leaving it at the default.
  MemberCache(MemoryBudget& budget, bool is_budget_set)
      : budget_(budget), is_budget_set_(is_budget_set) {}

  // Whether a member of that size would be kept.
  [[nodiscard]] bool suits(uint64_t size) const { return size <= capacity() / 8; }
  // Null if it is not here.
  Contents find(const Archive& archive, size_t index);
  void add(const Archive& archive, size_t index, std::vector<uint8_t> bytes);

  void forget(const Archive& archive);
  void clear();

 private:
  using Key = std::pair<const Archive*, size_t>;
  struct Kept {
    Contents contents;
    std::list<Key>::iterator place;
  };
  using Members = std::map<Key, Kept>;

  [[nodiscard]] uint64_t capacity() const;
  Members::iterator remove(Members::iterator member);

  MemoryBudget& budget_;
  const bool is_budget_set_;
  std::mutex mutex_;
  Members members_;
  std::list<Key> by_use_;  // the least recently used first
  uint64_t bytes_ = 0;
};

}  // namespace gunrar
