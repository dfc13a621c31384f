#include "archive/rar/volumes/volume_finder.hpp"

#include <string>
#include <vector>

#include "archive/limits.hpp"
#include "archive/rar/recovery/recovery_record.hpp"
#include "archive/rar/recovery/recovery_volumes.hpp"
#include "archive/rar/volumes/volume_order.hpp"

namespace gunrar::archive {

VolumeFinder::VolumeFinder(const gunrar_open_options& options, Access& access)
    : keyring_(access.keyring),
      ask_(options.on_volume),
      user_(options.user),
      threads_(options.threads),
      single_volume_((options.flags & GUNRAR_OPEN_SINGLE_VOLUME) != 0),
      on_demand_((options.flags & (GUNRAR_OPEN_VOLUMES_ON_DEMAND | GUNRAR_OPEN_SEQUENTIAL)) != 0),
      opens_late_(on_demand_ || (options.flags & GUNRAR_OPEN_HEADERS_ON_DEMAND) != 0),
      uses_recovery_volumes_((options.flags & GUNRAR_OPEN_RECOVERY_VOLUMES) != 0 &&
                             !single_volume_ && !on_demand_),
      uses_recovery_records_((options.flags & GUNRAR_OPEN_RECOVERY_RECORDS) != 0),
      scan_options_{access.charset.get(), (options.flags & GUNRAR_OPEN_KEEP_BROKEN) != 0},
      opener_(access.opener) {}

Result<std::unique_ptr<Source>> VolumeFinder::mended(Result<std::unique_ptr<Source>> source) {
  if (!source.ok() || !uses_recovery_records_ || (*source)->is_sequential()) {
    return source;
  }
  const std::string path = (*source)->path();
  Result<std::unique_ptr<Source>> volume = mend_by_record(std::move(*source), keyring_, threads_);
  GUNRAR_TRY(volume.status().or_at(path));
  return volume;
}

void VolumeFinder::name_after(const std::string& path, bool prefers_counter,
                              std::optional<uint32_t> number) {
  names_.emplace(path, prefers_counter, number, opener_.folder());
  names_->choose_counter([this](const std::string& other, uint32_t place) {
    keyring_.allow_for_another_volume();
    const Result<std::unique_ptr<Source>> source = opener_.open_path(other);
    const Result<VolumeSurvey> survey =
        source.ok() ? survey_volume(**source, keyring_) : source.status();
    return survey.ok() && survey->facts.number.value_or(place) == place;
  });
  if (opens_late_ && opener_.folder() == nullptr) {
    note_later_volumes();
  }
}

// A member must not replace a volume that extraction has yet to reach.
void VolumeFinder::note_later_volumes() {
  for (uint32_t number = names_->own_number() + 1; number < kMaxVolumes; ++number) {
    const std::optional<std::string> path = names_->find(number);
    if (!path) {
      break;
    }
    gunrar_source later = GUNRAR_INIT(gunrar_source);
    later.path = path->c_str();
    opener_.note_file(later);
  }
  names_->forget_listing();
}

Result<OpenedVolume> VolumeFinder::open_first(Result<std::unique_ptr<Source>> source,
                                              const char* path) {
  Result<OpenedVolume> first = open_lone_source(mended(std::move(source)));
  if (!uses_recovery_volumes_ || path == nullptr || (first.ok() && !names_)) {
    return first;
  }
  return recover_set(path, std::move(first));
}

Result<OpenedVolume> VolumeFinder::open_first(std::span<const gunrar_source> sources) {
  GUNRAR_TRY(list_sources(sources));
  return open_earliest();
}

// `first` is the result of opening the set without .rev files. It is returned unless volumes can be
// rebuilt.
Result<OpenedVolume> VolumeFinder::recover_set(const std::string& path,
                                               Result<OpenedVolume> first) {
  const gunrar_status code = first.status().code();
  if (code == GUNRAR_PASSWORD_NEEDED || code == GUNRAR_TIMED_OUT) {
    return first;
  }
  if (!names_) {
    name_after(path, VolumeNames::has_part_number(path), std::nullopt);
  }
  const auto open_volume = [this](const std::string& name) {
    return mended(opener_.open_path(name));
  };
  Result<RecoveredSet> set = recover_volumes({*names_, opener_, open_volume, keyring_, threads_});
  if (!set.ok()) {
    return first.ok() ? set.status() : first.status();
  }
  recovery_volume_count_ = set->recovery_volume_count;
  lost_volume_count_ = set->lost_volume_count;
  if (set->volumes.empty()) {
    return first;
  }
  listed_.clear();
  damage_ = {};
  for (uint32_t number = 1; number < set->volumes.size(); ++number) {
    listed_[number] = std::move(set->volumes[number]);
  }
  Result<OpenedVolume> volume = start(std::move(set->volumes[0]), 0);
  GUNRAR_TRY(volume);
  given_facts_ = volume->scanner->facts();
  return volume;
}

Result<OpenedVolume> VolumeFinder::open_lone_source(Result<std::unique_ptr<Source>> source) {
  GUNRAR_TRY(source);
  Result<OpenedVolume> given = start(std::move(*source), 0);
  GUNRAR_TRY(given);
  given_facts_ = given->scanner->facts();
  if (given_facts_.has_main_header && !given_facts_.has(GUNRAR_ARCHIVE_VOLUME)) {
    return given;
  }

  std::optional<uint32_t> number = given_facts_.number;
  bool is_later = false;
  // survey_volume() would consume sequential input, so such input is taken for the first volume.
  if (!number && !given->source->is_sequential()) {
    const Result<VolumeSurvey> survey = survey_volume(*given->source, keyring_);
    GUNRAR_TRY(survey);
    number = survey->facts.number;
    is_later = !survey->arriving.empty();
  }
  if (const std::string& path = given->source->path(); !path.empty()) {
    name_after(path, given_facts_.has_numbered_names, number);
    // A number in the name may be chance, if nothing else says that an earlier volume exists.
    if (!number && !is_later &&
        (given_facts_.claims_to_be_first || !given_facts_.has_main_header) && !names_->find(0)) {
      name_after(path, given_facts_.has_numbered_names, 0);
    }
    number = names_->own_number();
  }
  given->number = std::max(number.value_or(0), is_later ? 1U : 0U);
  if (given->number == 0 || single_volume_) {
    return given;
  }
  if (given->number == number) {
    listed_[given->number] = std::move(given->source);
    return open_earliest();
  }
  // An old volume that cannot be placed: the callback has to supply the whole set.
  Result<OpenedVolume> first = open(0);
  damage_.update(first.status());
  return first.ok() || is_failed_read(first.status()) ? std::move(first) : std::move(given);
}

Status VolumeFinder::list_sources(std::span<const gunrar_source> sources) {
  std::vector<std::unique_ptr<Source>> readable;
  std::vector<VolumeSurvey> surveys;
  for (const gunrar_source& description : sources) {
    GUNRAR_TRY(keyring_.opening().interruption());
    Result<std::unique_ptr<Source>> source = mended(opener_.open(description));
    if (source.status().code() == GUNRAR_INVALID_ARGUMENT) {
      return source.status();
    }
    Result<VolumeSurvey> survey = source.ok() ? survey_volume(**source, keyring_) : source.status();
    keyring_.allow_for_another_volume();
    const Status fault = survey.status().or_at(description.path != nullptr ? description.path : "");
    if (is_failed_read(fault)) {
      return fault;
    }
    damage_.update(fault);
    if (survey.ok()) {
      readable.push_back(std::move(*source));
      surveys.push_back(std::move(*survey));
    }
  }
  if (readable.empty()) {
    return damage_;
  }

  const std::vector<uint32_t> numbers = number_volumes(surveys);
  const size_t earliest = std::min_element(numbers.begin(), numbers.end()) - numbers.begin();
  given_facts_ = surveys[earliest].facts;
  if (const std::string& path = readable[earliest]->path(); !path.empty()) {
    name_after(path, given_facts_.has_numbered_names, numbers[earliest]);
  }
  for (size_t i = 0; i < readable.size(); ++i) {
    if (!belongs(surveys[i].facts, numbers[i]) || listed_.contains(numbers[i])) {
      return readable[i]->fault(GUNRAR_INVALID_ARGUMENT,
                                "the sources are not different volumes of one set");
    }
    listed_[numbers[i]] = std::move(readable[i]);
  }
  return {};
}

// Some volume is listed, so the search ends there at the latest.
Result<OpenedVolume> VolumeFinder::open_earliest() {
  for (uint32_t number = 0;; number = find_from(number + 1).value_or(listed_.begin()->first)) {
    const bool is_last_resort = listed_.contains(number);
    Result<OpenedVolume> volume = open(number);
    if (volume.ok() || is_last_resort || is_failed_read(volume.status())) {
      return volume;
    }
    damage_.update(volume.status());
  }
}

Result<OpenedVolume> VolumeFinder::open(uint32_t number) {
  if (number >= kMaxVolumes) {
    return Status(GUNRAR_LIMIT_EXCEEDED, "the set has over 1,048,576 volumes");
  }
  Result<std::unique_ptr<Source>> source = obtain(number);
  GUNRAR_TRY(source);
  const std::string path = (*source)->path();
  keyring_.allow_for_another_volume();
  Result<OpenedVolume> volume = start(std::move(*source), number);
  // GUNRAR_NOT_RAR would speak of the whole archive.
  if (volume.status().code() == GUNRAR_NOT_RAR) {
    return Status(
        GUNRAR_CORRUPT,
        "volume " + std::to_string(number + 1) + " is " + std::string(volume.status().message()),
        path);
  }
  if (volume.ok() && !belongs(volume->scanner->facts(), number)) {
    return misplaced(number, path);
  }
  return volume;
}

Result<std::unique_ptr<Source>> VolumeFinder::obtain(uint32_t number) {
  if (auto listed = listed_.extract(number); !listed.empty()) {
    return std::move(listed.mapped());
  }
  if (ask_ != nullptr) {
    const std::string proposal =
        names_ ? names_->find(number).value_or(names_->expected(number)) : "";
    gunrar_source answer = GUNRAR_INIT(gunrar_source);
    answer.path = proposal.empty() ? nullptr : proposal.c_str();
    caller_declined_ = ask_(user_, number, &answer) != 0;
    if (caller_declined_) {
      return missing(number);
    }
    const bool gives_bytes = answer.data != nullptr || answer.read_at != nullptr ||
                             answer.read != nullptr || answer.descriptor != nullptr;
    if (gives_bytes && answer.path == proposal.c_str()) {
      answer.path = nullptr;
    }
    if (gives_bytes || (answer.path != nullptr && answer.path != proposal)) {
      return mended(opener_.open(answer));
    }
  }
  if (!names_) {
    return missing(number);
  }
  std::optional<std::string> path = names_->find(number);
  if (!path && (ask_ != nullptr || on_demand_)) {
    names_->forget_listing();
    path = names_->find(number);
  }
  return path ? mended(opener_.open_path(*path)) : missing(number);
}

Result<OpenedVolume> VolumeFinder::start(std::unique_ptr<Source> source, uint32_t number) {
  Result<std::unique_ptr<HeaderScanner>> scanner =
      HeaderScanner::start(*source, keyring_, scan_options_);
  if (const Mending mending = source->mending();
      scanner.status().code() == GUNRAR_NOT_RAR && mending.damaged_bytes != 0) {
    return source->fault(GUNRAR_CORRUPT, "its start is lost, and the recovery record covers only " +
                                             std::to_string(mending.mended_bytes) + " of " +
                                             std::to_string(mending.damaged_bytes) +
                                             " damaged bytes");
  }
  GUNRAR_TRY(scanner.status().or_at(source->path()));
  return OpenedVolume{std::move(source), std::move(*scanner), number};
}

// A volume whose main header is damaged gets the benefit of the doubt: checksums still guard it.
bool VolumeFinder::belongs(const VolumeFacts& facts, uint32_t number) const {
  if (facts.format != given_facts_.format) {
    return false;
  }
  // A plain volume among encrypted ones could slip in members without knowing the password.
  constexpr uint32_t kEncrypted = GUNRAR_ARCHIVE_ENCRYPTED_HEADERS;
  if (given_facts_.has_main_header && facts.has(kEncrypted) != given_facts_.has(kEncrypted)) {
    return false;
  }
  return !facts.has_main_header ||
         (facts.has(GUNRAR_ARCHIVE_VOLUME) && facts.number.value_or(number) == number);
}

std::optional<uint32_t> VolumeFinder::find_from(uint32_t number) {
  // A set that is still arriving may hold later volumes that are not yet complete.
  std::optional<uint32_t> found;
  if (names_ && !on_demand_ && !caller_declined_ && number < kMaxVolumes) {
    found = names_->find_from(number);
  }
  if (const auto listed = listed_.lower_bound(number); listed != listed_.end()) {
    found = std::min(found.value_or(listed->first), listed->first);
  }
  return found;
}

Status VolumeFinder::misplaced(uint32_t number, const std::string& path) {
  return {GUNRAR_MISSING_VOLUME,
          "the file in the place of volume " + std::to_string(number + 1) +
              " is not that volume of this set",
          path};
}

Status VolumeFinder::missing(uint32_t number) const {
  const std::string path = names_ ? names_->expected(number) : "";
  return {GUNRAR_MISSING_VOLUME,
          "volume " + (path.empty() ? std::to_string(number + 1) : path) + " is missing", path};
}

}  // namespace gunrar::archive
