// The GPU takes a stream over from its start, and so does the CPU if the GPU then fails. So a
// member of sequential input goes to the GPU only while its packed bytes are kept.
#pragma once

#include <memory>

#include "engine/context.hpp"

namespace gunrar {

// A member has to have this many batches of the CPU backend for the GPU to be worth a new start.
inline constexpr uint64_t kLeastBatchesForHandover = 16;

// They count against the context's memory budget. It must outlive neither that nor the archive.
class KeptInput {
 public:
  // Null unless the GPU has started, and the member is a whole stream that suits it and fits.
  static std::unique_ptr<KeptInput> for_gpu(Context& context, const Archive& archive, size_t index);
  ~KeptInput() { budget_.remove_output(size_); }
  KeptInput(const KeptInput&) = delete;
  KeptInput& operator=(const KeptInput&) = delete;

 private:
  KeptInput(MemoryBudget& budget, uint64_t size, std::shared_ptr<void> bytes)
      : budget_(budget), size_(size), bytes_(std::move(bytes)) {
    budget_.add_output(size_);
  }

  MemoryBudget& budget_;
  const uint64_t size_;
  const std::shared_ptr<void> bytes_;
};

}  // namespace gunrar
