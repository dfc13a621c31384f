#include "engine/context.hpp"

#include "engine/job.hpp"

namespace gunrar {
namespace {

constexpr unsigned kMaxThreads = 1024;
// A full device may have room again later, and trying costs little.
constexpr uint64_t kGpuRetryNs = 30'000'000'000;

}  // namespace

Result<ContextConfig> ContextConfig::from(const gunrar_context_options& options) {
  ContextConfig config;
  const auto take = [](auto& setting, auto option) {
    if (option != 0) {
      setting = option;
    }
  };
  config.backend = options.backend;
  config.gpu.device = options.device;
  take(config.threads, std::min(options.threads, kMaxThreads));
  take(config.max_jobs, options.max_jobs);
  take(config.gpu.workspace_bytes, options.device_workspace);
  take(config.gpu.dictionary_bytes, options.device_dictionary);
  take(config.gpu.pinned_bytes, options.pinned_memory);
  if (options.device < 0) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the device number is negative");
  }
  if (config.gpu.workspace_bytes < gpu::kMinWorkspace) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the device workspace must be at least 256 MiB");
  }
  if (config.gpu.pinned_bytes < gpu::kMinPinnedMemory) {
    return Status(GUNRAR_INVALID_ARGUMENT, "the pinned memory budget must be at least 64 MiB");
  }
  return config;
}

Context::Context(const ContextConfig& config)
    : config_(config),
      decoders_(config.cpu),
      pool_(config.threads),
      gpu_(gpu::make_backend(config.gpu, pool_)) {}

Result<std::unique_ptr<Context>> Context::create(const ContextConfig& config) {
  std::unique_ptr<Context> context(new Context(config));
  if (config.backend == GUNRAR_BACKEND_GPU) {
    GUNRAR_TRY(context->gpu_->start());
  }
  return context;
}

Context::~Context() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  job_retired_.notify_all();
  for (const auto& [address, job] : jobs_) {
    job->cancel();
  }
  job_retired_.wait(lock, [this] { return jobs_.empty(); });
}

Status Context::submit(std::shared_ptr<Archive> archive, const gunrar_job_options& options,
                       gunrar_job** handle) {
  const auto job = std::make_shared<Job>(*this, std::move(archive), options);
  GUNRAR_TRY(enqueue(job, (options.flags & GUNRAR_JOB_NO_BLOCK) == 0));
  if (Status planned = guarded([&] { return job->plan(); }); !planned.ok()) {
    retire(*job);
    return planned;
  }
  if (handle != nullptr) {
    *handle = job->make_handle();
  }
  job->start();
  return {};
}

Status Context::enqueue(const std::shared_ptr<Job>& job, bool may_block) {
  std::unique_lock lock(mutex_);
  const auto has_room = [this] { return closing_ || jobs_.size() < config_.max_jobs; };
  if (!may_block && !has_room()) {
    return Status(GUNRAR_QUEUE_FULL);
  }
  job_retired_.wait(lock, has_room);
  if (closing_) {
    return {GUNRAR_CANCELLED, "the context is being destroyed"};
  }
  jobs_.emplace(job.get(), job);
  return {};
}

Choice Context::book(const Workload& work, gunrar_destination destination, Status& fallback) {
  const uint64_t gpu_backlog_ns = gpu_backlog_ns_;
  // Device buffers mean that the caller has paid for starting CUDA.
  const Machine machine{.threads = config_.threads,
                        .gpu_started = gpu_->started() || gpu_backlog_ns != 0 ||
                                       destination == GUNRAR_TO_DEVICE_MEMORY,
                        .cpu_backlog_ns = static_cast<double>(cpu_backlog_ns_),
                        .gpu_backlog_ns = static_cast<double>(gpu_backlog_ns),
                        .chunk_bytes = config_.cpu.chunk_bytes};
  Choice choice = choose_backend(work, destination, machine);
  choice.gpu |= config_.prefer_gpu;
  if (choice.gpu && !config_.prefer_gpu && now_ns() < gpu_retry_ns_) {
    const std::lock_guard lock(mutex_);
    fallback = gpu_failure_;
    return {};
  }
  (choice.gpu ? gpu_backlog_ns_ : cpu_backlog_ns_) += choice.backlog_ns;
  return choice;
}

void Context::note_gpu_failure(const Status& cause) {
  const std::lock_guard lock(mutex_);
  gpu_failure_ = cause;
  gpu_retry_ns_ = now_ns() + kGpuRetryNs;
}

std::shared_ptr<Job> Context::retire(Job& job) {
  (job.booking().gpu ? gpu_backlog_ns_ : cpu_backlog_ns_) -= job.booking().backlog_ns;
  const std::lock_guard lock(mutex_);
  job_retired_.notify_all();
  return std::move(jobs_.extract(&job).mapped());
}

}  // namespace gunrar
