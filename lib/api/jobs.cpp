#include "api/boundary.hpp"
#include "engine/job.hpp"

using gunrar::Job;
using gunrar::Status;
namespace api = gunrar::api;

gunrar_status gunrar_context_create(const gunrar_context_options* options,
                                    gunrar_context** context) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(context, "context"));
    *context = nullptr;
    gunrar_context_options full_options;
    GUNRAR_TRY(api::read_struct(options, full_options));
    GUNRAR_TRY(api::require_known(full_options.backend, GUNRAR_BACKEND_GPU, "the backend"));
    const auto config = gunrar::ContextConfig::from(full_options);
    GUNRAR_TRY(config);
    auto created = gunrar::Context::create(*config);
    GUNRAR_TRY(created);
    *context = new gunrar_context{std::move(*created)};
    return {};
  });
}

void gunrar_context_destroy(gunrar_context* context) {
  delete context;
}

gunrar_status gunrar_get_device_info(int32_t device, gunrar_device_info* info) {
  return api::call([&]() -> Status {
    gunrar_device_info found{};
    Status usable = gunrar::gpu::describe_device(device, found);
    GUNRAR_TRY(api::write_struct(found, info));
    return usable;
  });
}

gunrar_status gunrar_submit(gunrar_context* context, gunrar_archive* archive,
                            const gunrar_job_options* options, gunrar_job** job) {
  return api::call([&]() -> Status {
    if (job != nullptr) {
      *job = nullptr;
    }
    GUNRAR_TRY(api::require(context, "context"));
    GUNRAR_TRY(api::require(archive, "archive"));
    gunrar_job_options full_options;
    GUNRAR_TRY(api::read_struct(options, full_options));
    GUNRAR_TRY(api::require_known(full_options.destination, GUNRAR_TO_CALLBACK, "the destination"));
    GUNRAR_TRY(api::require_known(full_options.overwrite, GUNRAR_OVERWRITE_RENAME,
                                  "the overwrite policy"));
    GUNRAR_TRY(api::require_known_flags(full_options.flags, GUNRAR_JOB_RESTORE_ACCESSED));
    return context->context->submit(archive->archive, full_options, archive->counted_entries, job);
  });
}

gunrar_status gunrar_job_wait(gunrar_job* job, uint64_t timeout_ms) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(job, "job"));
    return static_cast<Job*>(job)->wait(timeout_ms);
  });
}

void gunrar_job_cancel(gunrar_job* job) {
  if (job != nullptr) {
    static_cast<Job*>(job)->interrupt(Status(GUNRAR_CANCELLED));
  }
}

void gunrar_job_release(gunrar_job* job) {
  if (job != nullptr) {
    static_cast<Job*>(job)->release_handle();
  }
}

gunrar_status gunrar_job_get_stats(const gunrar_job* job, gunrar_job_stats* stats) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(job, "job"));
    return api::write_struct(static_cast<const Job*>(job)->stats(), stats);
  });
}

gunrar_status gunrar_job_get_result(const gunrar_job* job, uint64_t position,
                                    gunrar_result* result) {
  return api::call([&]() -> Status {
    GUNRAR_TRY(api::require(job, "job"));
    const auto found = static_cast<const Job*>(job)->result(position);
    GUNRAR_TRY(found);
    return api::write_struct(*found, result);
  });
}
