#include "extraction.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "stop.hpp"

namespace gunrar::cli {
namespace {

// Enough small archives to fill the GPU's waves, as far as there are descriptors for them.
size_t archives_at_once() {
  constexpr rlim_t kMost = 256;
  constexpr rlim_t kDescriptorsEach = 128;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) {
    return 1;
  }
  const rlimit raised{files.rlim_max, files.rlim_max};
  const rlim_t allowed = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
  return std::clamp<rlim_t>(allowed / kDescriptorsEach, 1, kMost);
}

// For each input, the size of the files that are named after it.
std::vector<uint64_t> bytes_after_each(const std::vector<Input>& inputs) {
  std::vector<uint64_t> after(inputs.size());
  for (size_t place = inputs.size(); place-- > 1;) {
    after[place - 1] = after[place];
    for (const std::string& path : inputs[place]) {
      struct stat found {};
      after[place - 1] += stat(path.c_str(), &found) == 0 ? found.st_size : 0;
    }
  }
  return after;
}

}  // namespace

Extraction::Extraction(const Options& options, const MemberFilter& filter, Console& console,
                       Opener& opener, Tally& tally)
    : context_(options.context),
      selector_(options, filter, console, opener, folders_,
                [this] {
                  // Under -vp this runs on a worker, and there are no earlier archives left.
                  if (!shared_.options.pause_before_volumes) {
                    finish_started();
                  }
                }),
      report_(options.json ? make_json_report(options, console)
                           : make_text_report(options, console, folders_)),
      bar_(console),
      shared_{options,   context_, console, opener,
              selector_, *report_, tally,   ProgressBar::is_wanted(options) ? &bar_ : nullptr} {}

void Extraction::run(const std::vector<Input>& inputs) {
  const Options& options = shared_.options;
  const bool one_by_one = options.command == Command::kPrint || options.pause_before_volumes;
  const size_t at_once = one_by_one || inputs.size() == 1 ? 1 : archives_at_once();
  input_count_ = inputs.size();
  const std::vector<uint64_t> later_bytes = bytes_after_each(inputs);
  for (size_t place = 0; place < inputs.size() && !stopping() && !selector_.quit(); ++place) {
    if (visited_.contains(inputs[place].front())) {
      continue;
    }
    auto run = std::make_unique<ArchiveRun>(shared_, inputs[place]);
    shared_.opener.before_volume = [current = run.get()](const std::string& path) {
      return current->wait_for_volume(path);
    };
    run->start(inputs.size() > 1, later_bytes[place]);
    const Archive* archive = run->archive();
    started_.emplace_back(place, std::move(run));
    if (started_.size() >= at_once) {
      finish_oldest();
    }
    // Under -vp the volumes are known only now. The archive lives on in last_finished_.
    if (archive != nullptr && inputs.size() > 1) {
      visited_.add(*archive);
    }
  }
  finish_started();
  defer_signals(false);
  shared_.console.hide_status();
  if (selector_.quit()) {
    request_stop(Stop::kUserBreak);
  }
  if (shared_.tally.members() == 0) {
    shared_.tally.raise(ExitCode::kNoFiles);
  }
  report_->run_finished(shared_.tally);
}

void Extraction::finish_oldest() {
  if (stopping()) {
    for (const auto& [place, run] : started_) {
      run->cancel();
    }
  }
  auto [place, run] = std::move(started_.front());
  started_.pop_front();
  bar_.begin_archive(place, input_count_);
  run->finish();
  last_finished_ = std::move(run);
}

void Extraction::finish_started() {
  while (!started_.empty()) {
    finish_oldest();
  }
}

}  // namespace gunrar::cli
