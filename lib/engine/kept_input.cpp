#include "engine/kept_input.hpp"

#include <algorithm>

namespace gunrar {

std::unique_ptr<KeptInput> KeptInput::for_gpu(Context& context, const Archive& archive,
                                              size_t index) {
  // Whoever asks for sequential input expects little memory to be used.
  constexpr uint64_t kMostBytes = 256 * kMiB;
  constexpr uint64_t kBudgetDivisor = 8;
  const Entry& entry = archive.entry(index);
  MemoryBudget& budget = context.budget();
  if (!context.chooser().is_gpu_ready(context.gpu()) || !entry.is_compressed() ||
      !has_parallel_path(entry.codec) || entry.starts_with_ppmd ||
      entry.has(GUNRAR_ENTRY_SOLID | GUNRAR_ENTRY_SIZE_UNKNOWN) ||
      (archive.info().flags & GUNRAR_ARCHIVE_SOLID) != 0 ||
      entry.size < kLeastBatchesForHandover * context.config().cpu.batch_bytes ||
      entry.packed_size > std::min(kMostBytes, budget.limit() / kBudgetDivisor) ||
      budget.free_bytes() < budget.limit() / 2) {
    return nullptr;
  }
  std::shared_ptr<void> bytes = archive.keep_packed(index);
  return std::unique_ptr<KeptInput>(
      bytes != nullptr ? new KeptInput(budget, entry.packed_size, std::move(bytes)) : nullptr);
}

}  // namespace gunrar
