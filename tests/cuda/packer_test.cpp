// The planner and the packer by themselves, with the codec of toy_codec.hpp. The fixture stands in
// for the later stages, and puts the members together from the blocks of the waves that it gets.
#include "cuda/pack/wave_packer.hpp"
#include "cuda/toy_codec.hpp"
#include "harness/harness.hpp"

namespace gunrar::test {
namespace {

using Texts = std::vector<std::string>;

// The toy's members are stored in their archive, so these two only choose the front end.
constexpr Codec kGuessingToy = Codec::kStored, kExactToy = Codec::kUnknown;

struct ToyJob final : JobLink {
  void interrupt(const Status& /*cause*/) noexcept override {}
  Status charge_unannounced(uint64_t /*bytes*/) override { return {}; }
  Status charge_expansion(uint64_t /*bytes*/) override { return {}; }
  void member_finished(Member& /*member*/, Status /*outcome*/) noexcept override {}
  void backend_finished() noexcept override {}

  std::string bytes;
  ArchiveHandle handle{nullptr, gunrar_archive_close};
  Destination nowhere;
  JobCounters figures{};
  StreamQueue streams;
  std::shared_ptr<gpu::Feed> feed;

  Texts expected, decoded;
  size_t stream_bytes = 0;
  bool is_inside_member = false;
};

class Packer : public testing::Test, gpu::WaveExchange {
 protected:
  Packer() {
    config.wave_count = gpu::kMaxWaves;
    config.on_checkpoint = [this](gpu::Checkpoint where) {
      uploads += where == gpu::Checkpoint::kUpload ? 1 : 0;
      return Status();
    };
    space_ = std::move(*gpu::Workspace::create(config));
    for (gpu::Wave& wave : space_->waves) {
      free_waves_.push_back(&wave);
    }
    for (gpu::WaveCounts& counts : space_->counts) {
      free_counts_.push_back(&counts);
    }
  }

  // Each of `streams` is the members of one stream.
  ToyJob& submit(const std::vector<Texts>& streams, Codec codec = kGuessingToy,
                 std::optional<Codec> every_other = {}) {
    const std::shared_ptr<ToyJob> job = jobs.emplace_back(std::make_shared<ToyJob>());
    std::vector<TestMember> members;
    for (const Texts& stream : streams) {
      for (const std::string& text : stream) {
        members.push_back({std::to_string(members.size()), text});
        job->expected.push_back(text.substr(0, std::min(text.find('!'), text.size()) + 1));
      }
    }
    job->bytes = archive_with(members);
    job->handle = open_in_memory(job->bytes);
    job->archive = job->handle->archive.get();
    job->destination = &job->nowhere;
    job->workers = workers_.get();
    job->counters = &job->figures;
    size_t index = 0;
    for (const Texts& stream : streams) {
      job->streams.start_stream((&stream - streams.data()) % 2 == 0 ? codec
                                                                    : every_other.value_or(codec));
      for (const size_t end = index + stream.size(); index < end; ++index) {
        job->streams.add_member(*job, index, job->archive->entry(index), {index, true});
      }
    }
    job->streams.publish(true);
    job->feed = std::make_shared<gpu::Feed>(job, job->streams, nullptr, inbox_);
    job->feed->wake();
    return *job;
  }

  // Every job that has not failed must come out exactly, and everything must be given back.
  void pack_all() {
    const auto find_toy = [this](Codec codec) -> Result<gpu::FrontEnd*> {
      return codec == kGuessingToy ? &guessing : &exact;
    };
    packer_.emplace(config, *space_, find_toy, *workers_, static_cast<WaveExchange&>(*this));
    while (take_woken() && packer_->planner().has_work()) {
      packer_->pack();
    }
    for (const std::shared_ptr<ToyJob>& job : jobs) {
      EXPECT_TRUE(job->feed->has_ended());
      if (job->feed->failure().ok()) {
        EXPECT_EQ(job->decoded, job->expected);
      }
    }
    EXPECT_EQ(free_waves_.size(), space_->waves.size());
    EXPECT_EQ(free_counts_.size(), space_->counts.size());
  }

  static std::string repeated(const std::string& text, size_t times) {
    std::string result;
    for (; times != 0; --times) {
      result += text;
    }
    return result;
  }

 private:
  Scheduler scheduler_{2};
  std::shared_ptr<WorkQueue> workers_ = scheduler_.make_queue();
  gpu::Inbox inbox_;

 protected:
  gpu::Config config = config_of({"", GUNRAR_BACKEND_GPU, false}).gpu;
  ToyFrontEnd guessing{true}, exact{false};
  std::vector<std::shared_ptr<ToyJob>> jobs;
  std::atomic<size_t> uploads = 0;
  size_t waves = 0;

 private:
  bool take_woken() override {
    while (std::shared_ptr<gpu::Feed> feed = inbox_.take()) {
      packer_->planner().add(std::move(feed));
    }
    return true;
  }

  // In the pipeline, taking from an empty list would be a deadlock.
  template <class Item>
  static Item& take_last(std::vector<Item*>& free) {
    Item& item = *free.at(free.size() - 1);
    free.pop_back();
    return item;
  }
  bool has_free_wave() override { return !free_waves_.empty(); }
  gpu::Wave& claim_wave() override { return take_last(free_waves_); }
  gpu::WaveCounts& claim_counts() override { return take_last(free_counts_); }

  void pass_on(gpu::Wave& wave) override {
    waves += wave.parts.empty() ? 0 : 1;
    // A later wave that has its counts would not wait for the counter, and would overtake this one.
    if (!wave.parts.empty() && wave.counts == nullptr) {
      EXPECT_EQ(free_counts_.size(), space_->counts.size());
    }
    for (const gpu::WavePart& part : wave.parts) {
      decode(wave, part);
    }
    if (wave.counts != nullptr) {
      free_counts_.push_back(std::exchange(wave.counts, nullptr));
    }
    free_waves_.push_back(&wave);
  }

  void decode(const gpu::Wave& wave, const gpu::WavePart& part) const {
    auto& job = static_cast<ToyJob&>(part.feed->job);
    EXPECT_EQ(wave.front_end, part.stream().codec == kGuessingToy ? &guessing : &exact);
    if (part.starts_stream) {
      job.stream_bytes = 0;
    } else if (&part == wave.parts.data()) {
      EXPECT_EQ(static_cast<const ToyFrontEnd::State&>(*wave.start.state).stream_bytes,
                job.stream_bytes);
    }
    if (!std::exchange(job.is_inside_member, !part.ends_member)) {
      job.decoded.emplace_back();
    }
    uint32_t stretch = part.first_stretch;
    for (uint32_t index = part.first_block; index < part.end_block; ++index) {
      const gpu::BlockRecord& block = wave.blocks.host[index];
      EXPECT_EQ(block.first_stretch, std::exchange(stretch, stretch + block.stretches));
      EXPECT_EQ(block.starts_stream, job.stream_bytes == 0);
      EXPECT_EQ(block.is_counted, wave.front_end->traits.guesses_ends);
      const std::string_view text = ToyFrontEnd::text_until(
          ToyFrontEnd::kTrueEnds, wave.device_input.data(), block.first_bit, block.end_bit);
      job.decoded.back() += text;
      job.stream_bytes += text.size();
    }
    EXPECT_EQ(stretch, part.end_stretch);
    if (part.releases_feed) {
      part.feed->release();
    }
  }

  std::unique_ptr<gpu::Workspace> space_;
  std::vector<gpu::Wave*> free_waves_;
  std::vector<gpu::WaveCounts*> free_counts_;
  std::optional<gpu::WavePacker> packer_;
};

TEST_F(Packer, CountsRightGuessesOnce) {
  submit({{repeated("right.", 100)}});
  pack_all();
  EXPECT_EQ(guessing.counts, 1U);
  EXPECT_EQ(guessing.counted_blocks, 100U);
}

TEST_F(Packer, MendsAllGapsInOnePassAndCountsNothingElseAgain) {
  const std::string text = repeated("found,missed." + repeated("right.", 10), 50);
  submit({{text, text}, {text}});
  pack_all();
  EXPECT_EQ(uploads, 1U);
  EXPECT_EQ(guessing.counts, 2U);
  EXPECT_EQ(guessing.counted_bytes, 3 * text.size());
}

TEST_F(Packer, GoesOnFromAFalseEnd) {
  const std::string text = repeated("false?end,and?more.", 50);
  submit({{text}});
  pack_all();
  EXPECT_EQ(uploads, 1U);
  EXPECT_EQ(guessing.counted_bytes, text.size());
}

// Each pass finds one more of the missed blocks.
TEST_F(Packer, EndsAWaveWhoseGapOutlastsThePasses) {
  constexpr size_t kCountsPerWave = gpu::BlockList::kMostPasses - 1;
  submit({{repeated("missed,", 5 * kCountsPerWave)}, {"after."}});
  pack_all();
  EXPECT_EQ(waves, 5U);
  EXPECT_EQ(guessing.counts, 5 * kCountsPerWave);
}

TEST_F(Packer, UploadsNoWaveInVainWhilePredictionsHold) {
  config.wave_bytes = 100;
  submit({{repeated("found,missed.right.", 100), "short.", repeated("long", 200)}});
  pack_all();
  EXPECT_GT(waves, 25U);
  EXPECT_EQ(uploads, waves);
}

TEST_F(Packer, DiscardsThePredictedWavesIfAMemberEndsEarly) {
  config.wave_bytes = 100;
  submit({{"early!" + repeated("never.", 200), "next."}});
  pack_all();
  EXPECT_EQ(waves, 2U);
  EXPECT_GT(uploads, waves);
}

TEST_F(Packer, EndsAWaveWhoseListOfBlocksIsFull) {
  for (const Codec codec : {kGuessingToy, kExactToy}) {
    submit({{repeated(".", gpu::kMaxWaveBlocks + 1)}, {"after."}}, codec);
  }
  pack_all();
  EXPECT_EQ(waves, 4U);
}

TEST_F(Packer, GivesJobsOfOneFrontEndOneWave) {
  for (size_t job = 0; job < 10; ++job) {
    submit({{"one.", "two."}, {"three."}}, job % 2 == 0 ? kGuessingToy : kExactToy);
  }
  pack_all();
  EXPECT_EQ(waves, 2U);
}

TEST_F(Packer, FailsOnlyTheJobsInAWaveThatCannotBeCounted) {
  config.wave_bytes = 100;
  guessing.count_failure = Status(GUNRAR_DEVICE_FAILURE);
  const ToyJob& failed = submit({{repeated("right.", 100)}});
  const ToyJob& other = submit({{repeated("right.", 100)}}, kExactToy);
  pack_all();
  EXPECT_EQ(failed.feed->failure().code(), GUNRAR_DEVICE_FAILURE);
  EXPECT_TRUE(other.feed->failure().ok());
}

TEST_F(Packer, KeepsTheOrderOfAJobWhoseFrontEndsTakeTurns) {
  submit(std::vector<Texts>(8, {"one.two."}), kExactToy, kGuessingToy);
  pack_all();
  EXPECT_EQ(waves, 8U);
}

// A worker makes the first pass over such a wave, while the packer plans the next and mends the one
// before.
TEST_F(Packer, IsExactForWavesOfThousandsOfParts) {
  config.wave_bytes = 12'000;
  for (const Codec codec : {kGuessingToy, kExactToy}) {
    for (const size_t members_per_stream : {1, 700}) {
      std::vector<Texts> streams(8400 / members_per_stream);
      size_t count = 0;
      for (Texts& stream : streams) {
        while (stream.size() < members_per_stream) {
          stream.push_back(++count % 1900 == 0 ? "miss,false?end." : std::to_string(count) + ".");
        }
      }
      jobs.clear();
      waves = 0;
      const ToyJob& job = submit(streams, codec);
      pack_all();
      EXPECT_TRUE(job.feed->failure().ok());
      EXPECT_EQ(waves, 4U);
    }
  }
}

TEST_F(Packer, IsExactForRandomJobsAndWaves) {
  constexpr std::string_view kLetters = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa......??,,,,!";
  for (uint32_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    config.wave_bytes = 4 + random() % 300;
    jobs.clear();
    while (jobs.size() <= seed % 4) {
      std::vector<Texts> streams(1 + random() % 6);
      for (Texts& stream : streams) {
        stream.resize(1 + random() % 3);
        for (std::string& text : stream) {
          text.resize(1 + random() % 200);
          std::ranges::generate(text,
                                [&] { return kLetters[random() % (kLetters.size() - seed % 2)]; });
        }
      }
      submit(streams, random() % 4 == 0 ? kExactToy : kGuessingToy);
    }
    pack_all();
    for (const std::shared_ptr<ToyJob>& job : jobs) {
      EXPECT_TRUE(job->feed->failure().ok());
    }
  }
}

}  // namespace
}  // namespace gunrar::test
