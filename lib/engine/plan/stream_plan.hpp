// Groups the members that a job wants into streams, with the unwanted ones they depend on.
#pragma once

#include <span>
#include <vector>

#include "work/stream.hpp"

namespace gunrar {

// Entries are offered in rising order, to approach() and then perhaps to take().
class StreamPlan {
 public:
  explicit StreamPlan(JobLink& job) : job_(job) {}

  // Finds what the entry depends on. It looks back only as far as the start of its solid run, so a
  // member costs the same wherever in the archive it lies.
  void approach(size_t index, const Entry& entry);

  // What taking that entry would add: the earlier members that its stream lacks, and then itself.
  [[nodiscard]] std::span<const size_t> additions() const;
  [[nodiscard]] uint64_t added_bytes() const {
    return is_stored_ ? stored_bytes_ : run_.untaken_bytes;
  }
  // Of its stream as it would then be.
  [[nodiscard]] uint64_t dictionary_size() const { return is_stored_ ? 0 : run_.dictionary_size; }
  [[nodiscard]] uint64_t most_output() const { return is_stored_ ? 0 : run_.most_output; }

  // If the entry is not wanted either, it is taken for the sake of members that are yet to come.
  void take(Member::Place place);
  // The first entry that approach() has not looked at.
  [[nodiscard]] size_t next_index() const { return next_index_; }
  [[nodiscard]] size_t member_count() const { return member_count_; }

  // As StreamQueue::publish().
  void publish(bool is_complete, bool keeps_sizes = false);
  void interrupt(const Status& cause) noexcept;

  // From now on, members that the GPU is known not to decode go to `cpu_only` too. They then keep
  // no others from the GPU, and the CPU starts on them at once. No entry may be solid.
  void set_apart_for_cpu() { sets_apart_ = true; }
  // That of the latest such member, or null.
  [[nodiscard]] const char* method_set_apart() const { return method_set_apart_; }

  // Stored members are always in `cpu_only`, since they may lie in the middle of a solid run.
  StreamQueue compressed, cpu_only;

 private:
  // The solid run of the latest compressed entry.
  struct Run {
    Codec codec = Codec::kUnknown;
    bool has_stream = false;
    uint64_t dictionary_size = 0;
    uint64_t most_output = 0;
    uint64_t untaken_bytes = 0;
  };

  void visit(size_t index, const Entry& entry);

  JobLink& job_;
  bool sets_apart_ = false;
  const char* method_set_apart_ = nullptr;
  size_t next_index_ = 0;
  Run run_;
  std::vector<size_t> untaken_;  // the run's members since the last that was taken
  size_t member_count_ = 0;
  uint64_t unpublished_bytes_ = 0;  // not yet in JobCounters::bytes_total

  // The entry that was approached last.
  const Entry* entry_ = nullptr;
  size_t index_ = 0;
  bool is_stored_ = false;
  uint64_t stored_bytes_ = 0;
};

inline bool starts_solid_run(const Entry& entry) {
  return entry.is_compressed() && !entry.has(GUNRAR_ENTRY_SOLID);
}

// The first entry of the solid run that has entry `index`, or `floor` if that is later.
size_t start_of_solid_run(const Archive& archive, size_t index, size_t floor);

}  // namespace gunrar
