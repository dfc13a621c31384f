// One archive's way through testing, printing or extraction.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "inputs.hpp"
#include "progress_bar.hpp"
#include "report.hpp"
#include "selector.hpp"

namespace gunrar::cli {

// What the archives of one command share.
struct Shared {
  const Options& options;
  const Context& context;
  Console& console;
  Opener& opener;
  Selector& selector;
  Report& report;
  Tally& tally;
  // Null unless there is a terminal for it.
  ProgressBar* bar;
};

// The library's threads only queue results. The main thread reports them when the archive's turn
// comes, so printing keeps its order and never holds up the work. The exception is -vp, where
// members are chosen and volumes asked for on the thread that has reached them.
class ArchiveRun {
 public:
  ArchiveRun(const Shared& shared, Input input) : shared_(shared), input_(std::move(input)) {}

  // Opens the archive and submits its job. A failure is kept for finish() to report.
  // `later_bytes` is the size of the command's files after this input's.
  void start(bool among_others, uint64_t later_bytes);
  // Reports until the job is over.
  void finish();
  void cancel();

  // The question of -vp. Returns whether the volume is there to be opened.
  bool wait_for_volume(const std::string& path);

  // Null if it could not be opened.
  [[nodiscard]] const Archive* archive() const { return archive_ ? &*archive_ : nullptr; }

 private:
  struct Choice {
    uint64_t index;
    std::string path;
  };

  [[nodiscard]] bool on_demand() const { return shared_.options.pause_before_volumes; }
  [[nodiscard]] std::string_view shown_path() const;

  void choose(const gunrar_entry& entry);
  bool has_bytes_to_print(const gunrar_entry& entry);
  bool select(const gunrar_entry& entry, std::string& path);
  void submit(uint64_t following_bytes = 0);
  void follow_job(Job& job);
  void retry_failed_writes();

  // These need reporting_.
  void report_start();
  void report_volumes_through(uint32_t volume);
  void report_results();
  void report_result(const gunrar_result& result, const Choice& choice);
  void report_under_way();
  bool wants_retry(const std::string& path);
  void count_failure(const Failure& failure);
  void report_archive_failure(const Failure& failure);

  const Shared& shared_;
  const Input input_;
  std::optional<Archive> archive_;
  bool is_rar5_ = true;
  std::string root_;
  bool found_all_named_ = false;
  std::optional<Failure> job_failure_, first_failure_;

  std::mutex reporting_;
  std::deque<Choice> choices_;
  std::unordered_set<uint64_t> printed_files_;
  bool all_chosen_ = false;
  size_t next_selected_ = 0;
  size_t next_reported_ = 0;
  bool start_reported_ = false;
  uint32_t volume_reported_ = 0;
  uint64_t bytes_chosen_ = 0, bytes_reported_ = 0;
  bool told_of_truncation_ = false, told_of_missing_volume_ = false;
  // The entry for each path whose write failed and is to be tried again.
  std::map<std::string, uint64_t> retries_;

  std::mutex results_mutex_;
  std::vector<gunrar_result> results_;

  // Last, so that it is waited for before anything that its callbacks use is destroyed.
  std::optional<Job> job_;
};

}  // namespace gunrar::cli
