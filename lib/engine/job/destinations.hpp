// Makes the destination that a job's options ask for.
#pragma once

#include <span>

#include "engine/context.hpp"
#include "engine/job/job.hpp"
#include "engine/plan/selection.hpp"
#include "output/callback.hpp"
#include "output/memory.hpp"

namespace gunrar {

inline bool is_memory(gunrar_destination destination) {
  return destination == GUNRAR_TO_HOST_MEMORY || destination == GUNRAR_TO_DEVICE_MEMORY;
}

inline bool is_queued(gunrar_destination destination) {
  return destination == GUNRAR_TO_CALLBACK || destination == GUNRAR_TO_EVENTS;
}

Status check_destination(const gunrar_job_options& options, const Archive& archive);

// on_exists is called with what `options` and `job` hold, so they must outlive the commits.
// `device_memory` is null for the host's memory, and otherwise belongs to `device`.
std::unique_ptr<Destination> make_memory(const gunrar_job_options& options,
                                         std::pmr::vector<gunrar_buffer> buffers,
                                         DeviceMemory* device_memory, int device);
std::unique_ptr<Destination> make_directory(const gunrar_job_options& options, const Job& job);

// How much output a job may queue for its caller.
uint64_t output_queue_capacity(Context& context);
std::unique_ptr<CallbackDestination> make_callback(Context& context,
                                                   CallbackDestination::Signals signals);

// The buffers that the caller gave, however many members they are for.
std::span<const gunrar_buffer> given_buffers(const gunrar_job_options& options);

// A buffer for each selected member. Fills options.offsets, which the caller has sized for at most
// `counted_entries` members unless it listed them. With `places`, the caller's order is
// that of the selection's positions places[0], places[1] and so on.
Result<std::pmr::vector<gunrar_buffer>> lay_out_buffers(
    const gunrar_job_options& options, const Archive& archive, Selection& selection,
    std::span<const size_t> places, uint64_t counted_entries, Scheduler& scheduler);

}  // namespace gunrar
