#include "engine/job/job_run.hpp"

#include <algorithm>
#include <utility>

#include "engine/job/destinations.hpp"

namespace gunrar {
namespace {

// A job up to this size is short: it begins at once however many others are taking turns.
constexpr uint64_t kShortJobBytes = 2 * kMiB;
constexpr size_t kShortJobMembers = 256;

// CUDA can call back when a stream gets somewhere, but only by putting the call into the caller's
// stream, whose later work would then wait for the host. So the job asks, ever less often.
constexpr uint64_t kFirstDevicePollNs = 50 * kMicrosecond;
constexpr uint64_t kLastDevicePollNs = kMillisecond;

// Enough that planning takes few steps, and few enough that decoding starts at once.
constexpr size_t kBatchOfArrivingEntries = 256;

// Buffers are laid out in advance, which takes every header, and so does random access.
bool reads_headers_while_running(const Archive& archive, const gunrar_job_options& options) {
  return !is_memory(options.destination) && !has_random_access(options) &&
         (archive.opens_volumes_on_demand() || archive.unread() != Archive::Unread::kNothing);
}

// Whether only a later step of the job may free some of its memory: that of lanes which wait for
// room or for members, or of an InputStager. A step that fetches a member must not wait for that.
bool holds_memory_between_steps(const Archive& archive, const gunrar_job_options& options) {
  return is_queued(options.destination) || reads_headers_while_running(archive, options) ||
         archive.may_wait_for_caller();
}

}  // namespace

JobRun::JobRun(Context& context, std::shared_ptr<Job> job, const gunrar_job_options& options,
               std::shared_ptr<WorkQueue> queue)
    : Actor(*queue),
      context_(context),
      job_(std::move(job)),
      options_(options),
      queue_(std::move(queue)),
      reads_headers_(reads_headers_while_running(*job_->archive, options)),
      selection_(options_, *job_->archive, context.config().backend != GUNRAR_BACKEND_GPU),
      limits_(options, *job_->archive),
      fetcher_(context, *this, job_->results, limits_,
               holds_memory_between_steps(*job_->archive, options)),
      references_({*this, options_, job_->results, limits_, fetcher_}),
      planner_({*this, job_->results, plan_, limits_, references_,
                [this](size_t index) { dispatcher_.expect_arriving(index); }},
               context.config().backend == GUNRAR_BACKEND_GPU ? &context.config().gpu : nullptr),
      dispatcher_(context, *job_, *this, options_, plan_) {
  archive = job_->archive.get();
  workers = queue_.get();
  budget = &context.budget();
  counters = &job_->counters;
  max_key_rounds = limits_.max_key_rounds();
  priority = options.priority;
  is_interactive = archive->is_sequential();
}

JobRun::~JobRun() {
  if (timeout_) {
    timeout_->cancel();  // prepare() has failed
  }
}

Status JobRun::prepare(uint64_t counted_entries) {
  timeout_ = Timeout::start(context_, job_, queue_, options_.timeout_ms);
  GUNRAR_TRY(job_->is_for_reader ? Status() : check_destination(options_, *archive));
  GUNRAR_TRY(Selection::check(options_, *archive));
  if (reads_headers_) {
    return make_destination(counted_entries);
  }
  while (archive->unread() != Archive::Unread::kNothing) {
    GUNRAR_TRY(interruption());
    GUNRAR_TRY(archive->read_more());
  }
  GUNRAR_TRY(selection_.check_range());
  job_->slots_of_list = selection_.take_places();
  // Where output waits for its turn, a later stream must not take the memory of an earlier one.
  // Only one queue makes sure of that.
  if (context_.config().backend == GUNRAR_BACKEND_AUTO && gpu::compiled_in() &&
      !is_queued(options_.destination) && !archive->summary().has_any(GUNRAR_ENTRY_SOLID)) {
    plan_.set_apart_for_cpu();
  }
  return make_destination(counted_entries);
}

// Planning a short job takes less than handing it to another thread would.
bool JobRun::is_slow_to_plan() const {
  const bool is_solid = (archive->info().flags & GUNRAR_ARCHIVE_SOLID) != 0;
  return selection_.may_ask_caller() ||
         (is_solid ? archive->entry_count() : selection_.candidate_count()) > kShortJobMembers;
}

// The GPU fills buffers with small members only a few times more slowly than they are planned, so
// it should not wait for the whole plan: on the H100, `small` would take 20% longer. Under a limit
// on memory it has to: the CPU might refuse a window that is larger than the stream turns out to
// need.
bool JobRun::gains_from_early_start() {
  const ContextConfig& config = context_.config();
  return is_memory(options_.destination) && selection_.candidate_count() > config.planned_batch &&
         !has_random_access(options_) && context_.gpu().started() && !config.max_memory &&
         planner_.may_plan_in_batches(config.gpu) && is_device_ready();
}

// kDone once the plan is complete, or has failed.
Step JobRun::plan_batch() noexcept {
  Results& results = job_->results;
  const bool is_drained =
      results.turn() == results.size() && finished_member_count_ == plan_.member_count();
  Step planning = Step::kDone;
  const bool is_planned = attempt([&] {
    planning = planner_.plan_batch(selection_, batch_entries_, is_drained);
    if (batch_entries_ == Planner::kOneBatch) {
      destination->rest();  // the job may now have to wait for its turn
    }
  });
  if (!is_planned) {
    was_cut_short_ = true;
    planner_.close();
  }
  return planning;
}

// Has the backends look at the plan so far, once the caller's buffers are ready to be written.
void JobRun::dispatch() {
  if (!is_dispatched_ && !is_device_ready()) {
    return;
  }
  is_dispatched_ = true;
  dispatcher_.dispatch(shared_from_this());
}

Status JobRun::make_destination(uint64_t counted_entries) {
  CallbackDestination* callback = nullptr;
  if (job_->is_for_reader) {
    job_->on_room([this] {
      has_reader_made_room_ = true;
      wake();
    });
  } else if (is_memory(options_.destination)) {
    auto buffers = lay_out_buffers(options_, *archive, selection_, job_->slots_of_list,
                                   counted_entries, context_.scheduler());
    GUNRAR_TRY(buffers);
    if (options_.destination == GUNRAR_TO_DEVICE_MEMORY) {
      auto opened =
          context_.gpu().open_device_memory(options_.cuda_stream, given_buffers(options_));
      GUNRAR_TRY(opened);
      device_memory_ = std::move(*opened);
    }
    job_->destination = make_memory(options_, std::move(*buffers), device_memory_.get(),
                                    context_.config().gpu.device);
  } else if (options_.destination == GUNRAR_TO_DIRECTORY) {
    job_->destination = make_directory(options_, *job_);
  } else if (is_queued(options_.destination)) {
    if (options_.destination == GUNRAR_TO_EVENTS) {
      job_->start_events([this] { wake(); });
    }
    auto made = make_callback(
        context_, {.on_bytes = [this] { wake(); }, .on_room = [this] { dispatcher_.wake(); }});
    callback = made.get();
    job_->destination = std::move(made);
  } else {
    job_->destination = std::make_unique<Destination>();
  }
  destination = job_->destination.get();
  input_gate = archive->may_wait_for_caller() ? destination->input_gate() : nullptr;
  reporter_.emplace(*job_, options_, callback, references_, fetcher_);
  return {};
}

// The job's weight in a Rotation, which bounds how many jobs take turns at once. One that writes
// files weighs more, since it holds descriptors from the moment it begins.
unsigned JobRun::weigh() const {
  const bool has_unknown_size = plan_.compressed.has_any(GUNRAR_ENTRY_SIZE_UNKNOWN) ||
                                plan_.cpu_only.has_any(GUNRAR_ENTRY_SIZE_UNKNOWN);
  if (job_->results.is_closed() && !has_unknown_size && counters->bytes_total <= kShortJobBytes &&
      job_->results.size() <= kShortJobMembers) {
    return 0;
  }
  return options_.destination == GUNRAR_TO_DIRECTORY
             ? divide_up(kRotationCapacity, context_.config().most_directory_jobs)
             : 1;
}

// Whether a step only ever notes results: it runs none of the caller's code, and neither reads nor
// writes. A backend's thread can then take the step itself, which on the H100 doubles the speed of
// a batch of small archives.
bool JobRun::has_only_brief_steps() const {
  return (is_memory(options_.destination) || options_.destination == GUNRAR_TO_NOTHING) &&
         options_.on_member == nullptr && options_.on_done == nullptr &&
         job_->results.is_closed() && !has_random_access(options_) &&
         !archive->reads_through_callbacks() && !references_.has_any() &&
         job_->results.size() <= kShortJobMembers;
}

void JobRun::wake_for_backend() noexcept {
  if (are_steps_brief_) {
    wake_here();
  } else {
    wake();
  }
}

void JobRun::launch() noexcept {
  const bool plans_here =
      !reads_headers_ && ((options_.flags & GUNRAR_JOB_NO_BLOCK) == 0 || !is_slow_to_plan());
  attempt([&] {
    if (reads_headers_) {
      batch_entries_ = kBatchOfArrivingEntries;
    } else if (plans_here && gains_from_early_start()) {
      batch_entries_ = context_.config().planned_batch;
    }
  });
  Step planning = plans_here ? plan_batch() : Step::kWait;
  are_steps_brief_ = has_only_brief_steps();
  // A worker that freed this JobRun would contend with the submitting thread in malloc, and halve
  // the rate at which that submits small archives on the H100 host. So the caller's handle frees
  // it. That is safe after the context is gone, since a finished run with brief steps refers only
  // to its Job.
  if (are_steps_brief_) {
    job_->keep_with_handle(shared_from_this());
  }
  queue_->rotation_node.set_weight(weigh());
  attempt([&] {
    job_->on_interrupt([this] {
      queue_->hurry();
      wake();
    });
    // The next job's choice of backend is to take this one's work into account.
    dispatcher_.choose_backend();
    if (plans_here && interruption().ok()) {
      dispatch();
    }
  });
  while (planning == Step::kMore) {
    planning = plan_batch();
    attempt([this] { dispatch(); });
  }
  const Results& results = job_->results;
  const bool waits_for_backend = is_dispatched_ && results.size() != 0 && !results[0].is_ready &&
                                 !results[0].is_made_in_turn && !dispatcher_.is_idle();
  start(shared_from_this(), waits_for_backend ? Step::kWait : Step::kMore);
}

// Whether the caller's earlier work on the buffers is over.
bool JobRun::is_device_ready() {
  const Result<bool> ready = device_memory_ ? device_memory_->ready() : true;
  return interrupt_if_failed(ready.status()) && *ready;
}

void JobRun::poll_device_later() {
  device_poll_ns_ = std::clamp(2 * device_poll_ns_, kFirstDevicePollNs, kLastDevicePollNs);
  context_.scheduler().set_timer(now_ns() + device_poll_ns_, [run = weak_from_this()] {
    if (const std::shared_ptr<JobRun> alive = run.lock()) {
      alive->wake();
    }
  });
}

Step JobRun::step() noexcept {
  // Nearly all that follows may run the caller's code.
  std::optional<Blocking> blocking;
  if (!are_steps_brief_) {
    blocking.emplace();
  }
  const std::shared_ptr<JobLink> self = shared_from_this();
  // Even a job that has been cancelled has a result for each member, unless that takes reading.
  const bool plans = !job_->results.is_closed() && (!reads_headers_ || interruption().ok());
  const Step planning = plans ? plan_batch() : Step::kWait;
  attempt([&] {
    if (interruption().ok() && (!is_dispatched_ || planning != Step::kWait)) {
      dispatch();
      if (!is_dispatched_) {
        poll_device_later();
      }
    }
  });
  attempt([&] { dispatcher_.update(self); });
  if (job_->is_for_reader && has_reader_made_room_.exchange(false)) {
    dispatcher_.wake();
  }
  if (const Status cause = interruption(); !cause.ok()) {
    wind_down(cause);
  } else if (!is_dispatched_) {
    return Step::kWait;
  }

  Results& results = job_->results;
  const size_t turn_before = results.turn();
  reporter_->report_ready(self);
  const bool has_reported = results.turn() != turn_before;
  if (!results.is_closed()) {
    // The planner may have been waiting for those reports.
    return planning == Step::kMore || has_reported ? Step::kMore : Step::kWait;
  }
  if (results.turn() < results.size()) {
    if (has_reported && counters->gpu_bytes + counters->cpu_bytes + counters->stored_bytes == 0) {
      // The job has made its first folders, but its streams are still queued behind other jobs.
      destination->rest();
    }
    return Step::kWait;
  }
  if (!dispatcher_.is_idle()) {
    // A lane may be in line for memory, for a stream that another lane has decoded meanwhile.
    dispatcher_.wake_lanes();
    return Step::kWait;
  }
  finish();
  return Step::kDone;
}

// Ends the planning of an interrupted job. Once the backends have let go of its members, those that
// are unfinished get `cause` as their outcome.
void JobRun::wind_down(const Status& cause) noexcept {
  was_cut_short_ |= !job_->results.is_closed();
  planner_.close();
  if (dispatcher_.is_idle() && !std::exchange(is_wound_down_, true)) {
    plan_.interrupt(cause);
    job_->results.finish_rest(cause);
  }
}

Status JobRun::charge_unannounced(uint64_t bytes) {
  counters->bytes_total += bytes;
  Status charged = limits_.charge(bytes);
  interrupt_if_failed(charged);
  return charged;
}

Status JobRun::charge_expansion(uint64_t bytes) {
  Status charged = limits_.charge_expansion(bytes);
  interrupt_if_failed(charged);
  return charged;
}

void JobRun::member_finished(Member& member, Status outcome) noexcept {
  bool is_awaited = member.wanted() && job_->results.finish(member.slot(), member.delivered_bytes(),
                                                            std::move(outcome));
  if (reads_headers_) {
    ++finished_member_count_;
    is_awaited = true;
  }
  if (is_awaited) {
    wake_for_backend();
  }
}

void JobRun::finish() noexcept {
  Status outcome = job_->results.first_failure();
  if (was_cut_short_) {
    outcome.update(interruption());  // members that were never reached have no result to say so
  }
  outcome.update(planner_.failed_read());
  outcome.update(archive->damage());
  // Where headers come on demand, prepare() could not yet tell that a listed member is not there.
  outcome.update(guarded([this] {
    return archive->unread() == Archive::Unread::kNothing ? selection_.check_range() : Status();
  }));
  outcome.update(guarded([this] { return destination->finish(); }));
  outcome = outcome.or_at(archive->volume_path(0));
  device_memory_.reset();
  // After a job with random access, the next is likely to want the members that lie in between.
  if (!has_random_access(options_)) {
    archive->drop_read_ahead();
  }
  dispatcher_.release_backend();
  dispatcher_.release_input();
  if (timeout_) {
    std::exchange(timeout_, nullptr)->cancel();
  }
  job_->on_interrupt(nullptr);
  job_->stop_clock();

  context_.retire(*job_);
  if (options_.on_done != nullptr) {
    options_.on_done(options_.user, job_.get(), outcome.code());
  }
  job_->finish(std::move(outcome));
}

}  // namespace gunrar
