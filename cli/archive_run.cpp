#include "archive_run.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "numbers.hpp"
#include "stop.hpp"
#include "text.hpp"

namespace gunrar::cli {
namespace {

// How long output may wait to be flushed, and a stop request to be noticed.
constexpr std::chrono::milliseconds kTick{50};

gunrar_overwrite policy_for(Overwrite overwrite) {
  switch (overwrite) {
    case Overwrite::kSkip:
      return GUNRAR_OVERWRITE_SKIP;
    case Overwrite::kRename:
      return GUNRAR_OVERWRITE_RENAME;
    default:
      return GUNRAR_OVERWRITE_REPLACE;
  }
}

// Whether the failure came to light only in decoding or writing the member. If none gets that far,
// UnRAR says that there were no files to extract.
bool was_begun(Fault fault) {
  return fault != Fault::kCreate && fault != Fault::kStartsInEarlierVolume;
}

}  // namespace

std::string_view ArchiveRun::shown_path() const {
  const std::string_view first_volume = archive_ ? archive_->volume_path(0) : "";
  return first_volume.empty() ? input_.front() : first_volume;
}

void ArchiveRun::start(bool among_others, uint64_t later_bytes) {
  try {
    const Archive& archive = archive_.emplace(
        shared_.opener.open(input_, on_demand() ? GUNRAR_OPEN_VOLUMES_ON_DEMAND : 0));
    is_rar5_ = archive.info().format == GUNRAR_FORMAT_RAR5;
    root_ = shared_.selector.begin_archive(shown_path(), archive.size(), among_others);
    if (!among_others || on_demand()) {
      report_start();
    }
    if (!on_demand()) {
      for (const Entry& entry : archive) {
        choose(entry);
      }
      all_chosen_ = true;
    }
    // The later files may be this archive's own volumes.
    submit(archive.info().volume_count == 1 ? later_bytes : 0);
  } catch (const Error& error) {
    job_failure_ = Opener::failure_of(error, input_);
  }
}

void ArchiveRun::choose(const gunrar_entry& entry) {
  std::optional<std::string> path = shared_.selector.choose(entry);
  found_all_named_ = shared_.selector.found_all_named();
  if (path && shared_.options.command == Command::kPrint && !has_bytes_to_print(entry)) {
    shared_.tally.count_member();
  } else if (path) {
    choices_.push_back({entry.index, std::move(*path)});
    bytes_chosen_ += entry.size;
  }
}

// UnRAR prints nothing for a link, nor for a copy of a file that it has printed.
bool ArchiveRun::has_bytes_to_print(const gunrar_entry& entry) {
  if (entry.type == GUNRAR_ENTRY_FILE) {
    printed_files_.insert(PathHash(entry.name).value());
    return true;
  }
  return entry.type == GUNRAR_ENTRY_FILE_COPY &&
         !printed_files_.contains(PathHash(entry.link_target).value());
}

bool ArchiveRun::select(const gunrar_entry& entry, std::string& path) {
  std::unique_lock lock(reporting_, std::defer_lock);
  if (!all_chosen_) {
    lock.lock();
    report_results();
    choose(entry);
    if (shared_.selector.quit()) {
      request_stop(Stop::kUserBreak);
    }
  }
  if (next_selected_ == choices_.size() || choices_[next_selected_].index != entry.index) {
    return false;
  }
  if (const std::string& chosen = choices_[next_selected_++].path; chosen != entry.name) {
    path = chosen;
  }
  return true;
}

void ArchiveRun::submit(uint64_t following_bytes) {
  const Options& options = shared_.options;
  Request request;
  request.options = options.job;
  request.options.following_bytes = following_bytes;
  if (options.command == Command::kExtract) {
    request.options.destination = GUNRAR_TO_DIRECTORY;
    request.options.overwrite = policy_for(options.overwrite);
    request.directory = root_.empty() ? "." : root_;
  } else if (options.command == Command::kPrint) {
    request.options.destination = GUNRAR_TO_CALLBACK;
    request.on_data = [this](uint64_t /*index*/, std::span<const std::byte> bytes) {
      shared_.console.data({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      return !stopping();
    };
  }
  request.on_select = [this](const gunrar_entry& entry, std::string& path) {
    return select(entry, path);
  };
  request.on_member = [this](const gunrar_result& result) {
    const std::lock_guard lock(results_mutex_);
    results_.push_back(result);
  };
  // Printing has nothing to clean up, and its writes can block for ever.
  defer_signals(options.command != Command::kPrint);
  job_.reset();
  if (archive_) {
    job_ = shared_.context.submit(*archive_, std::move(request));
  }
}

void ArchiveRun::cancel() {
  if (job_) {
    job_->cancel();
  }
}

void ArchiveRun::finish() {
  while (job_) {
    follow_job(*job_);
    if (retries_.empty() || stopping()) {
      break;
    }
    retry_failed_writes();
  }
  const std::lock_guard lock(reporting_);
  if (archive_ && !stopping()) {
    // Like UnRAR, which stops reading once it has every file that was named.
    const ArchiveInfo info = archive_->info();
    if (!found_all_named_) {
      report_volumes_through(info.volume_count - 1);
    }
    if (info.damage != nullptr && !found_all_named_) {
      report_archive_failure(Failure(*info.damage, is_rar5_));
    }
    if (job_failure_ && info.damage != nullptr && job_failure_->status == info.damage->status) {
      job_failure_.reset();
    }
  }
  if (job_failure_ && !first_failure_ && !stopping()) {
    report_archive_failure(*job_failure_);
  }
  if (stopping() && !first_failure_) {
    first_failure_ =
        Failure({GUNRAR_CANCELLED, GUNRAR_IO_NONE, 0, "the run was stopped", ""}, true);
  }
  const JobStats stats = job_ ? job_->stats() : JobStats();
  shared_.report.archive_finished(shown_path(), archive(),
                                  first_failure_ ? &*first_failure_ : nullptr,
                                  job_ ? &stats : nullptr);
}

void ArchiveRun::follow_job(Job& job) {
  for (bool running = true; running;) {
    if (stopping()) {
      job.cancel();
    }
    running = job.wait_for(kTick) == GUNRAR_PENDING;
    const JobStats stats = job.stats();
    std::unique_lock lock(reporting_, std::defer_lock);
    if (!running) {
      lock.lock();
    } else if (!lock.try_lock()) {
      // A worker may be waiting for an answer, and this thread must stay free for signals.
      continue;
    }
    if (!stopping()) {
      report_start();
    }
    report_results();
    if (shared_.bar != nullptr) {
      shared_.bar->update(stats);
    } else if (running) {
      report_under_way();
      shared_.report.progress(
          percent_of(stats.bytes_done, std::max(stats.bytes_total, stats.bytes_done)));
      shared_.console.flush();
    }
  }
  try {
    job.check();
    job_failure_.reset();
  } catch (const Error& error) {
    job_failure_ = Failure(error, is_rar5_);
  }
}

void ArchiveRun::retry_failed_writes() {
  choices_.clear();
  for (const auto& [path, index] : std::exchange(retries_, {})) {
    choices_.push_back({index, path});
  }
  std::sort(choices_.begin(), choices_.end(),
            [](const Choice& a, const Choice& b) { return a.index < b.index; });
  all_chosen_ = true;
  next_selected_ = next_reported_ = 0;
  try {
    submit();
  } catch (const Error& error) {
    job_failure_ = Failure(error, is_rar5_);
  }
}

bool ArchiveRun::wait_for_volume(const std::string& path) {
  const auto is_there = [&] { return access(path.c_str(), F_OK) == 0; };
  const std::lock_guard lock(reporting_);
  if (!start_reported_) {
    // The archive is being opened, and the volume comes before the one that was named.
    return is_there();
  }
  report_results();
  report_under_way();
  if (found_all_named_ && next_reported_ == choices_.size()) {
    return false;
  }
  do {
    const std::optional<char> answer = shared_.console.choose("Insert disk with " + printable(path),
                                                              " [C]ontinue, [Q]uit ", "cq", 'c');
    if (!answer) {
      request_stop(Stop::kUserBreak);
    }
    if (answer != 'c' || (!is_there() && shared_.options.assume_yes)) {
      return false;
    }
  } while (!is_there());
  ++volume_reported_;
  shared_.report.volume_started(path);
  shared_.console.flush();
  return true;
}

void ArchiveRun::report_start() {
  if (archive_ && !std::exchange(start_reported_, true)) {
    shared_.report.archive_started(*archive_, shown_path());
  }
}

void ArchiveRun::report_volumes_through(uint32_t volume) {
  while (archive_ && volume_reported_ < volume) {
    shared_.report.volume_started(archive_->volume_path(++volume_reported_));
  }
}

void ArchiveRun::report_results() {
  std::vector<gunrar_result> results;
  {
    const std::lock_guard lock(results_mutex_);
    results.swap(results_);
  }
  for (const gunrar_result& result : results) {
    report_result(result, choices_[next_reported_++]);
  }
}

void ArchiveRun::report_under_way() {
  if (archive_ && next_reported_ < choices_.size() && retries_.empty() && !stopping()) {
    const Choice& choice = choices_[next_reported_];
    const Entry entry = (*archive_)[choice.index];
    const std::string path = choice.path.empty() ? "" : root_ + choice.path;
    report_volumes_through(entry.first_volume);
    shared_.report.member_under_way({shown_path(), entry, path});
  }
}

void ArchiveRun::report_result(const gunrar_result& result, const Choice& choice) {
  if (!archive_ || (stopping() && result.status != GUNRAR_OK)) {
    return;
  }
  report_start();
  const Entry entry = (*archive_)[result.index];
  const std::string planned_path = choice.path.empty() ? "" : root_ + choice.path;
  const std::string final_path = *result.path != '\0' ? root_ + result.path : planned_path;
  const MemberInfo member{shown_path(), entry, final_path};
  report_volumes_through(entry.first_volume);
  if (result.status == GUNRAR_SKIPPED) {
    shared_.report.member_skipped(member);
    return;
  }
  std::optional<Failure> failure;
  if (result.status != GUNRAR_OK) {
    failure.emplace(*result.error, is_rar5_, &entry);
  }
  if (failure && failure->fault == Fault::kWrite && wants_retry(planned_path)) {
    retries_[choice.path] = choice.index;
    return;
  }
  if (entry.last_volume > volume_reported_) {
    shared_.report.member_under_way(member);
    report_volumes_through(entry.last_volume);
  }
  bytes_reported_ += entry.size;
  if (all_chosen_) {
    shared_.report.progress(percent_of(std::min(bytes_reported_, bytes_chosen_), bytes_chosen_));
  }
  shared_.report.member_finished(member, failure ? &*failure : nullptr);
  if (!failure || was_begun(failure->fault)) {
    shared_.tally.count_member();
  }
  if (failure) {
    count_failure(*failure);
  } else {
    // A later member of the same name has taken its place.
    retries_.erase(choice.path);
  }
}

bool ArchiveRun::wants_retry(const std::string& path) {
  // One answer covers the writes that had failed by then, which are all tried again together.
  return !retries_.empty() || (!shared_.options.assume_yes &&
                               shared_.console.choose("Write error in the file " + printable(path),
                                                      " [R]etry, [A]bort ", "ra") == 'r');
}

void ArchiveRun::count_failure(const Failure& failure) {
  told_of_truncation_ |= failure.status == GUNRAR_TRUNCATED;
  told_of_missing_volume_ |= failure.status == GUNRAR_MISSING_VOLUME;
  if (!first_failure_) {
    first_failure_ = failure;
  }
  // A wildcard may match other files too, and only those that claim to be RAR are a problem.
  if (failure.fault != Fault::kNotRar || shared_.options.json ||
      ascii_lower(input_.front()).ends_with(".rar")) {
    shared_.tally.count_error(failure.exit_code());
  }
  if (failure.fault == Fault::kWrite) {
    request_stop(Stop::kWriteFailed);
  }
}

void ArchiveRun::report_archive_failure(const Failure& failure) {
  if ((failure.status == GUNRAR_TRUNCATED && told_of_truncation_) ||
      (failure.status == GUNRAR_MISSING_VOLUME && told_of_missing_volume_)) {
    return;
  }
  shared_.report.archive_failed(shown_path(), failure);
  count_failure(failure);
}

}  // namespace gunrar::cli
