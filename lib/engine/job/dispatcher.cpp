#include "engine/job/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "engine/job/destinations.hpp"
#include "engine/job/job.hpp"

namespace gunrar {

Dispatcher::Dispatcher(Context& context, Job& job, JobLink& link, const gunrar_job_options& options,
                       StreamPlan& plan)
    : context_(context), job_(job), link_(link), options_(options), plan_(plan) {}

void Dispatcher::choose_backend() {
  const auto [stream_count, is_final] = plan_.compressed.length();
  if (choice_ || stream_count == 0) {
    return;
  }
  choice_.emplace();
  const ContextConfig& config = context_.config();
  if (config.backend != GUNRAR_BACKEND_AUTO || !gpu::compiled_in() || link_.input_gate != nullptr) {
    is_on_gpu_ = config.backend == GUNRAR_BACKEND_GPU || link_.input_gate != nullptr;
    return;
  }
  if (link_.archive->is_sequential()) {
    choice_->awaits_gpu = true;
    return await_gpu([this] { return is_kept_member_under_way(); });
  }
  const bool finds_cuda_started =
      context_.gpu().started() ||
      (config.sees_other_contexts && gpu::is_any_started_on(config.gpu.device));
  if (job_.is_for_reader && !finds_cuda_started) {
    return;  // a reader never starts CUDA
  }
  const uint64_t stored_bytes = link_.archive->stored_bytes();
  const bool has_encrypted = plan_.compressed.has_any(GUNRAR_ENTRY_ENCRYPTED);
  Workload work{.finds_cuda_started = finds_cuda_started};
  for (size_t index = 0; index < stream_count; ++index) {
    const Stream& stream = plan_.compressed[index];
    if (!has_parallel_path(stream.codec)) {
      return;
    }
    if (stream.reach() > config.gpu.dictionary_bytes) {
      return job_.note_fallback(
          {GUNRAR_LIMIT_EXCEEDED, "the dictionary is over the device's budget"});
    }
    work.add_stream(stream.codec, std::min(stream.packed_bytes, stored_bytes),
                    stream.unpacked_bytes, stream.length().members);
    work.own_keys += has_encrypted && stream[0].entry().has_own_key ? 1 : 0;
  }
  // The job wants some share of this archive as compressed streams, and the following archives are
  // assumed to have the same share. What is not yet planned of this archive counts as following.
  const auto all_bytes = static_cast<double>(stored_bytes + 1);
  work.following_packed_bytes =
      static_cast<double>(options_.following_bytes) * std::min(1.0, work.packed_bytes / all_bytes) +
      (is_final ? 0 : std::max(0.0, all_bytes - work.packed_bytes));
  work.can_be_handed_over = !link_.archive->may_wait_for_caller();
  Status fallback;
  choice_ = context_.chooser().reserve(
      work, options_.destination == GUNRAR_TO_EVENTS ? GUNRAR_TO_CALLBACK : options_.destination,
      context_.gpu(), fallback);
  job_.note_fallback(fallback);
  is_on_gpu_ = choice_->gpu;
  if (choice_->awaits_gpu) {
    await_gpu([this] { return has_gpu_started(); });
  }
}

void Dispatcher::await_gpu(std::function<bool()> is_due) {
  early_lanes_ = std::make_unique<cpu::Lanes>(link_, plan_.compressed, context_.decoders());
  early_lanes_->give_way_once(std::move(is_due));
}

// The CPU gives a kept member's first bytes, and then the GPU goes on. The job leaves it for good
// at the first member that is not kept: small ones arrive one by one, and would each wait for the
// GPU.
void Dispatcher::expect_arriving(size_t entry_index) {
  const ContextConfig& config = context_.config();
  if (config.backend != GUNRAR_BACKEND_AUTO || link_.input_gate != nullptr) {
    return;
  }
  const bool may_use_gpu = !choice_ || awaits_gpu() || is_on_gpu_;
  auto kept = may_use_gpu ? KeptInput::for_gpu(context_, *link_.archive, entry_index) : nullptr;
  handover_bytes_ = kept ? job_.counters.cpu_bytes + config.cpu.batch_bytes : kNever;
  if (!kept && feed_) {
    stager_->stop();  // the CPU could not read again what it took
    feed_->fail({GUNRAR_UNSUPPORTED, "the rest of the sequential input is decoded on the CPU"});
  }
  // A solid member needs the one before it to be decoded again.
  if (!link_.archive->entry(entry_index).has(GUNRAR_ENTRY_SOLID)) {
    kept_input_ = std::move(kept);
  }
}

// Once one lane has been told so, all are, before they can start on a member that is not kept.
bool Dispatcher::is_kept_member_under_way() {
  if (job_.counters.cpu_bytes >= handover_bytes_) {
    is_handover_due_ = true;
  }
  return is_handover_due_;
}

// The early lanes ask before each of their steps.
bool Dispatcher::has_gpu_started() {
  if (const auto& on_step = context_.config().on_step_before_gpu) {
    on_step(job_.counters.cpu_bytes);
  }
  return context_.gpu().started();
}

// The GPU decodes the unfinished streams again from their start, and delivers only the bytes that
// are still missing. That takes it a small part of the time that the CPU has had.
void Dispatcher::hand_over(const std::shared_ptr<JobLink>& run) {
  choice_->awaits_gpu = false;
  StreamQueue& streams = plan_.compressed;
  const auto [count, is_final] = streams.length();
  size_t first = 0;
  while (first < count && streams[first].is_finished()) {
    ++first;
  }
  if (first == count && is_final) {
    return;
  }
  rewind_streams();
  if (link_.archive->is_sequential() && handover_bytes_ == kNever) {
    return add_lanes(compressed_lanes_, streams, run);  // the kept member has ended meanwhile
  }
  is_on_gpu_ = true;
  start_gpu(run, first);
}

// The streams before `end_of_given_` are finished, or the CPU has them already.
void Dispatcher::rewind_streams() {
  for (size_t index = end_of_given_; index < plan_.compressed.length().streams; ++index) {
    plan_.compressed[index].rewind();
  }
}

void Dispatcher::release_backend() noexcept {
  if (awaits_gpu() && choice_->starts_gpu) {
    job_.note_fallback(context_.chooser().recent_gpu_failure());  // the start may have failed
  }
  if (choice_) {
    context_.chooser().release(std::exchange(*choice_, {}));
  }
}

void Dispatcher::dispatch(const std::shared_ptr<JobLink>& run) {
  wake();
  choose_backend();
  if (is_on_gpu_ && !feed_) {
    start_gpu(run);
  } else if (awaits_gpu()) {
    early_lanes_->add_lanes(run);
  } else if (!is_on_gpu_) {
    add_lanes(compressed_lanes_, plan_.compressed, run);
  }
  start_gpu_for_decrypting();
  // Beside the GPU's threads, more lanes would only fight them for the cores and for CUDA's locks.
  constexpr unsigned kThreadsPerUploadingLane = 2;
  const char* const method = plan_.method_set_apart();
  if (is_on_gpu_ && method != nullptr) {
    job_.note_fallback({GUNRAR_UNSUPPORTED, std::string(method) + " is decoded on the CPU"});
  }
  const bool uploads_beside_gpu =
      is_on_gpu_ && method == nullptr && link_.destination->device_memory() != nullptr;
  add_lanes(cpu_only_lanes_, plan_.cpu_only, run,
            uploads_beside_gpu ? kThreadsPerUploadingLane : 1);
}

void Dispatcher::add_lanes(std::unique_ptr<cpu::Lanes>& lanes, StreamQueue& streams,
                           const std::shared_ptr<JobLink>& run, unsigned threads_per_lane) {
  if (streams.length().streams == 0) {
    return;
  }
  if (!lanes) {
    lanes = std::make_unique<cpu::Lanes>(link_, streams, context_.decoders());
  }
  lanes->add_lanes(run, threads_per_lane);
}

// Device buffers mean that the caller has paid for starting CUDA, so only the backend's own start
// is left. The CPU decrypts until that is over, or if it fails.
void Dispatcher::start_gpu_for_decrypting() {
  constexpr uint64_t kLeastBytes = 64 * kMiB;
  const DeviceMemory* device = link_.destination->device_memory();
  if (device != nullptr && !device->can_decrypt() &&
      context_.config().backend == GUNRAR_BACKEND_AUTO &&
      link_.counters->bytes_total >= kLeastBytes &&
      plan_.cpu_only.has_any(GUNRAR_ENTRY_ENCRYPTED)) {
    static_cast<void>(context_.chooser().start_gpu(context_.gpu()));
  }
}

void Dispatcher::start_gpu(const std::shared_ptr<JobLink>& run, size_t first_stream) {
  const Archive& archive = *link_.archive;
  const bool may_block = archive.may_wait_for_caller();
  const bool may_need_keys = plan_.compressed.length().is_final
                                 ? plan_.compressed.has_any(GUNRAR_ENTRY_ENCRYPTED)
                                 : archive.summary().has_any(GUNRAR_ENTRY_ENCRYPTED);
  if (may_block || may_need_keys) {
    // The feed stays until the stager has ended.
    const auto on_progress = [this](const Status& staged) {
      if (staged.ok()) {
        feed_->wake();
      } else {
        feed_->fail(staged);
      }
    };
    stager_ = std::make_unique<InputStager>(
        link_, plan_.compressed, first_stream,
        may_block ? InputStager::Mode::kBytes : InputStager::Mode::kKeys, context_.budget(),
        on_progress);
  }
  feed_ = context_.gpu().make_feed(run, plan_.compressed, stager_.get());
  feed_->position.stream = first_stream;
  feed_->rotation_node.set_weight(link_.workers->rotation_node.weight());
  if (!may_block && !is_queued(options_.destination)) {
    ++context_.gpu_sharers();
    job_.shares_gpu = true;
  }
  feed_->wake();
  if (stager_) {
    stager_->start(run);
  }
}

void Dispatcher::wake_lanes() noexcept {
  const auto wake_any = [](const auto& lanes) {
    if (lanes) {
      lanes->wake();
    }
  };
  wake_any(cpu_only_lanes_);
  wake_any(compressed_lanes_);
  wake_any(early_lanes_);
}

void Dispatcher::wake() noexcept {
  wake_lanes();
  if (feed_ && !feed_->has_ended()) {
    feed_->wake();
    if (stager_) {
      stager_->wake();
    }
  }
}

void Dispatcher::update(const std::shared_ptr<JobLink>& run) {
  if (!job_.interruption().ok()) {
    if (feed_) {
      feed_->close();
    }
    wake_lanes();
  } else if (awaits_gpu() && early_lanes_->gives_way() && early_lanes_->have_ended()) {
    hand_over(run);
  }
  if (!feed_) {
    return;
  }
  // In this order, a feed that is seen to have ended gives up no further stream.
  const bool has_ended = feed_->has_ended();
  take_streams_from_gpu(run);
  if (!has_ended) {
    return;
  }
  if (stager_ && !stager_->has_ended()) {
    return stager_->close();
  }
  leave_gpu(run);
}

// Those that the GPU cannot decode. It goes on with the job's others meanwhile.
void Dispatcher::take_streams_from_gpu(const std::shared_ptr<JobLink>& run) {
  for (const size_t stream : feed_->take_streams_for_cpu()) {
    if (!compressed_lanes_) {
      job_.note_fallback(feed_->why_cpu_is_needed());
      compressed_lanes_ =
          std::make_unique<cpu::Lanes>(link_, plan_.compressed, context_.decoders());
      compressed_lanes_->take_only_given();
    }
    plan_.compressed[stream].rewind();
    end_of_given_ = stream + 1;
    compressed_lanes_->give(stream);
    compressed_lanes_->add_lanes(run);
  }
}

// Nothing of the GPU's touches the members any more. Those that it has not finished are decoded
// again from the start of their streams, and deliver only the bytes that are still missing.
void Dispatcher::leave_gpu(const std::shared_ptr<JobLink>& run) {
  ended_feed_ = std::move(feed_);
  context_.gpu_sharers() -= job_.shares_gpu.exchange(false) ? 1 : 0;
  const Status failure = ended_feed_->failure();
  const bool is_interrupted = !job_.interruption().ok();
  if (failure.ok() && !is_interrupted) {
    if (compressed_lanes_) {
      compressed_lanes_->take_from(plan_.compressed.length().streams);
    }
    return;
  }
  // The packer may still hold a StreamState for the feed, and frees it when the feed is woken.
  ended_feed_->wake();
  if (is_interrupted) {
    return;
  }
  if (context_.config().backend == GUNRAR_BACKEND_GPU) {
    return job_.interrupt(failure);
  }
  context_.chooser().note_gpu_failure(failure);
  if (link_.input_gate != nullptr) {
    return job_.interrupt(failure);  // the reader goes on by itself
  }
  job_.note_fallback(failure);
  release_backend();
  is_on_gpu_ = false;
  rewind_streams();
  if (compressed_lanes_) {
    compressed_lanes_->take_from(end_of_given_);
  }
  add_lanes(compressed_lanes_, plan_.compressed, run);
}

bool Dispatcher::is_idle() const {
  const auto have_ended = [](const auto& lanes) { return !lanes || lanes->have_ended(); };
  return !feed_ && have_ended(cpu_only_lanes_) && have_ended(compressed_lanes_) &&
         have_ended(early_lanes_);
}

}  // namespace gunrar
