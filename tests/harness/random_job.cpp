#include "harness/random_job.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <stdexcept>

#include "streams/archives.hpp"
#include "support/gate.hpp"

namespace gunrar::test {
namespace {

void require(bool holds, const std::string& complaint) {
  if (!holds) {
    throw std::logic_error(complaint);
  }
}

// What extracting a member must give, if nothing gets in the way.
struct Expected {
  ByteVector bytes;
  gunrar_status status = GUNRAR_OK;
};

struct Model {
  std::vector<TestMember> members;
  std::vector<Expected> expected;
};

// Encoding is slow, so all jobs draw on the same few streams. The last is long enough to fill a
// queue of output.
const std::vector<Sample>& stock() {
  static const std::vector<Sample> samples = [] {
    std::vector<Sample> made(7);
    for (uint32_t seed = 0; seed < made.size(); ++seed) {
      std::mt19937 random(seed);
      made[seed].add(random_script(random, {.symbols = 30 + 60 * seed}), seed);
    }
    made.push_back(solid_run(4, 150));
    return made;
  }();
  return samples;
}

void add_stream(Model& model, Choices& choices) {
  const Sample& sample = stock()[choices.below(stock().size())];
  std::vector<PackedStream> streams = sample.streams;
  std::vector<Expected> expected;
  for (PackedMember& member : streams[0].members) {
    member.size_unknown = choices.one_in(8);
    const bool is_damaged = choices.one_in(12);
    member.crc32 += is_damaged ? 1 : 0;
    expected.push_back(
        {sample.contents[expected.size()], is_damaged ? GUNRAR_CHECKSUM : GUNRAR_OK});
  }
  size_t index = 0;
  for (TestMember& member : members_of(streams)) {
    member.name = "m" + std::to_string(model.members.size());
    model.members.push_back(std::move(member));
    model.expected.push_back(std::move(expected[index++]));
    // Stored members may lie in the middle of a solid run.
    if (choices.one_in(5)) {
      const std::string text(choices.below(4) * 700, static_cast<char>('a' + index));
      model.members.push_back({.name = "m" + std::to_string(model.members.size()), .data = text});
      model.expected.push_back({bytes_of(text)});
    }
  }
}

void add_reference(Model& model, Choices& choices) {
  const size_t source = choices.below(std::min<size_t>(model.members.size(), 256));
  const Expected expected = model.expected[source];
  const auto make = choices.one_in(2) ? hard_link_to : copy_of;
  model.members.push_back(make("m" + std::to_string(model.members.size()),
                               model.members[source].name, expected.bytes.size()));
  model.expected.push_back(expected);
}

Model make_model(Choices& choices) {
  Model model;
  for (size_t count = 1 + choices.below(4); count != 0; --count) {
    add_stream(model, choices);
    while (choices.one_in(2) && model.members.size() < 60) {
      add_reference(model, choices);
    }
  }
  return model;
}

std::vector<std::string> volumes_of(const Model& model, Choices& choices) {
  return choices.one_in(2) ? volumes_with(model.members, 200 + 40 * choices.below(100))
                           : std::vector{archive_with(model.members)};
}

class RandomJob {
 public:
  explicit RandomJob(Choices& choices)
      : choices_(choices), model_(make_model(choices)), server_(volumes_of(model_, choices)) {}

  void run(gunrar_context& context) {
    const ArchiveHandle archive = open();
    require(archive != nullptr, "the archive did not open");
    choose_members();
    choose_destination();
    choose_trouble();
    gunrar_job* job = nullptr;
    const gunrar_status submitted = gunrar_submit(&context, archive.get(), &options_, &job);
    if (submitted != GUNRAR_OK) {
      return require(is_disturbed_,
                     std::string("submitting failed: ") + gunrar_last_error()->message);
    }
    if (cancels_) {
      std::this_thread::sleep_for(std::chrono::microseconds(4 * choices_.below(250)));
      gunrar_job_cancel(job);
    }
    if (gunrar_job_wait(job, kPatienceMs) == GUNRAR_PENDING) {
      std::fputs("a random job hangs\n", stderr);
      std::abort();
    }
    const std::unique_ptr<gunrar_job, decltype(&gunrar_job_release)> owned(job, gunrar_job_release);
    check(*job);
  }

 private:
  ArchiveHandle open() {
    if (choices_.one_in(3)) {
      server_.before_read = [this](uint32_t, uint64_t, size_t) {
        dawdle();
        return --reads_until_failure_ != 0;
      };
    }
    return server_.open(choices_.below(4) * GUNRAR_OPEN_VOLUMES_ON_DEMAND);
  }

  void choose_members() {
    const bool takes_all = choices_.one_in(2);
    for (size_t index = 0; index < model_.members.size(); ++index) {
      if (takes_all || choices_.one_in(2)) {
        selected_.push_back(index);
      }
    }
    if (!takes_all && !selected_.empty() && choices_.one_in(2)) {
      options_.members = selected_.data();
      options_.member_count = selected_.size();
    } else if (!takes_all) {
      options_.on_select = [](void* user, const gunrar_entry* entry, const char** /*path*/) {
        const std::vector<uint64_t>& selected = self(user).selected_;
        return std::ranges::binary_search(selected, entry->index) ? 0 : 1;
      };
    }
    received_.resize(selected_.size());
  }

  void choose_destination() {
    options_.user = this;
    options_.on_member = [](void* user, const gunrar_result* result) {
      self(user).in_order(result->index, [&](RandomJob& job) { ++job.reported_count_; });
    };
    constexpr std::array kDestinations{GUNRAR_TO_NOTHING, GUNRAR_TO_HOST_MEMORY,
                                       GUNRAR_TO_DIRECTORY, GUNRAR_TO_CALLBACK, GUNRAR_TO_CALLBACK};
    options_.destination = kDestinations[choices_.below(kDestinations.size())];
    if (options_.destination == GUNRAR_TO_HOST_MEMORY) {
      for (size_t position = 0; position < selected_.size(); ++position) {
        received_[position].resize(model_.expected[selected_[position]].bytes.size());
        buffers_.push_back({received_[position].data(), received_[position].size()});
      }
      options_.buffers = buffers_.data();
      options_.buffer_count = buffers_.size();
    } else if (options_.destination == GUNRAR_TO_DIRECTORY) {
      options_.directory = folder_.emplace().path().c_str();
      // No file can replace a folder, and the member's copies cannot be made from it.
      if (choices_.one_in(4)) {
        blocked_index_ = choices_.below(model_.members.size());
        std::filesystem::create_directories(folder_->path() / model_.members[blocked_index_].name /
                                            "x");
      }
    } else if (options_.destination == GUNRAR_TO_CALLBACK) {
      options_.on_data = [](void* user, uint64_t index, const void* data, size_t size) {
        self(user).in_order(index, [&](RandomJob& job) {
          const auto* bytes = static_cast<const uint8_t*>(data);
          ByteVector& received = job.received_[job.reported_count_];
          received.insert(received.end(), bytes, bytes + size);
        });
        return --self(user).calls_until_refusal_ == 0 ? 1 : 0;
      };
    }
  }

  void choose_trouble() {
    dawdles_left_ = choices_.one_in(4) ? static_cast<int>(choices_.below(30)) : 0;
    options_.priority = static_cast<int64_t>(choices_.below(3)) - 1;
    uint64_t total_bytes = 0;
    for (const Expected& expected : model_.expected) {
      total_bytes += expected.bytes.size();
    }
    const size_t trouble = choices_.below(12);
    is_disturbed_ = trouble < 5;
    if (trouble == 0) {
      cancels_ = true;
    } else if (trouble == 1) {
      options_.timeout_ms = 1;
    } else if (trouble == 2) {
      calls_until_refusal_ = 1 + static_cast<int>(choices_.below(8));
    } else if (trouble == 3) {
      reads_until_failure_ = 1 + static_cast<int>(choices_.below(8));
    } else if (trouble == 4) {
      options_.max_output_bytes = 1 + total_bytes * choices_.below(100) / 100;
    }
  }

  static RandomJob& self(void* user) { return *static_cast<RandomJob*>(user); }

  // Now and then for long enough that the worker is replaced.
  void dawdle() {
    if (const int left = --dawdles_left_; left > 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(left % 7 == 0 ? 3000 : 100));
    }
  }

  template <class Body>
  void in_order(uint64_t index, Body body) {
    if (is_in_callback_.exchange(true) || reported_count_ >= selected_.size() ||
        selected_[reported_count_] != index) {
      is_out_of_order_ = true;
      return;
    }
    dawdle();
    body(*this);
    is_in_callback_ = false;
  }

  void check(gunrar_job& job) {
    require(!is_out_of_order_, "callbacks overlapped, or came out of order");
    gunrar_job_stats stats = GUNRAR_INIT(gunrar_job_stats);
    gunrar_job_get_stats(&job, &stats);
    require(stats.members_done == stats.members_total && stats.members_done == reported_count_,
            "not every member was reported");
    require(is_disturbed_ || reported_count_ == selected_.size(), "a member is missing");
    uint64_t delivered_bytes = 0;
    for (size_t position = 0; position < reported_count_; ++position) {
      gunrar_result result = GUNRAR_INIT(gunrar_result);
      gunrar_job_get_result(&job, position, &result);
      check(position, result);
      const bool is_streamed = options_.destination == GUNRAR_TO_CALLBACK;
      delivered_bytes += is_streamed                  ? received_[position].size()
                         : result.status == GUNRAR_OK ? result.size
                                                      : 0;
    }
    require(options_.max_output_bytes == 0 || delivered_bytes <= options_.max_output_bytes,
            "more was delivered than the limit allows");
    if (folder_) {
      for (const auto& found : std::filesystem::directory_iterator(folder_->path())) {
        require(!found.path().filename().string().starts_with('.'), "a hidden file was left");
      }
    }
  }

  void check(size_t position, const gunrar_result& result) {
    const Expected& expected = model_.expected[result.index];
    const std::string what = "member " + std::to_string(result.index) + " is " +
                             gunrar_status_name(result.status) + ", to destination " +
                             std::to_string(options_.destination);
    if (result.index == blocked_index_) {
      return require(result.status != GUNRAR_OK, what + ", though a folder is in its way");
    }
    require(result.status == expected.status || (is_disturbed_ && result.status != GUNRAR_OK),
            what);
    if (folder_) {
      const std::filesystem::path path = folder_->path() / model_.members[result.index].name;
      require(std::filesystem::exists(path) == (result.status == GUNRAR_OK),
              what + ", unlike its file");
      received_[position] = result.status == GUNRAR_OK ? read_file(path) : ByteVector();
    }
    if (result.status == GUNRAR_OK) {
      require(result.size == expected.bytes.size(), what + ", with the wrong size");
      require(options_.destination == GUNRAR_TO_NOTHING || received_[position] == expected.bytes,
              what + ", with the wrong bytes");
    }
  }

  Choices& choices_;
  const Model model_;
  Server server_;
  gunrar_job_options options_ = GUNRAR_INIT(gunrar_job_options);
  std::vector<uint64_t> selected_;
  std::vector<ByteVector> received_;
  std::vector<gunrar_buffer> buffers_;
  std::optional<TemporaryFolder> folder_;
  uint64_t blocked_index_ = UINT64_MAX;

  bool is_disturbed_ = false, cancels_ = false;
  std::atomic<int> dawdles_left_ = 0;
  // Counting down from zero, these never get there.
  std::atomic<int> reads_until_failure_ = 0;
  int calls_until_refusal_ = 0;

  size_t reported_count_ = 0;
  std::atomic<bool> is_in_callback_ = false, is_out_of_order_ = false;
};

}  // namespace

std::string run_random_job(gunrar_context& context, Choices& choices) {
  try {
    RandomJob(choices).run(context);
    return {};
  } catch (const std::logic_error& error) {
    return error.what();
  }
}

}  // namespace gunrar::test
