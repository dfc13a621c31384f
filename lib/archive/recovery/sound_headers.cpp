#include "archive/recovery/sound_headers.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "archive/headers/field_reader.hpp"

namespace gunrar::archive {
namespace {

Status unless_damage(const Status& fault) {
  return fault.code() == GUNRAR_IO || fault.code() == GUNRAR_TIMED_OUT ? fault : Status();
}

size_t hash_of_header(SourceWindow& window, const Extent& place) {
  return std::hash<std::string_view>()(as_text(window.at(place.offset, place.size)));
}

}  // namespace

Result<SoundHeaders> SoundHeaders::of(const Source& volume, Keyring& keyring) {
  SoundHeaders headers;
  ScanOptions options;
  options.on_sound_header = [&](const Extent& place, bool follows_damage) {
    headers.places.push_back(place);
    headers.unshifted_count += follows_damage ? 0 : 1;
  };
  keyring.allow_for_another_volume();
  const auto started = HeaderScanner::start(volume, keyring, options);
  if (!started.ok()) {
    GUNRAR_TRY(unless_damage(started.status()));
    headers.is_locked = started.status().code() == GUNRAR_WRONG_PASSWORD;
    return headers;
  }
  HeaderScanner& scanner = **started;
  for (FileHeader unused; scanner.next(unused) != Block::Kind::kEnd;) {
  }
  GUNRAR_TRY(unless_damage(scanner.read_failure()));
  headers.facts = scanner.facts();
  headers.is_whole = scanner.damage().ok() && headers.facts.end_header;
  headers.announces_next = scanner.next_volume() == HeaderScanner::NextVolume::kAnnounced;
  return headers;
}

Result<bool> overrules(const Source& repaired, const Source& volume, const SoundHeaders& headers,
                       Keyring& keyring) {
  SourceWindow before(volume, keyring.opening());
  SourceWindow after(repaired, keyring.opening());
  std::unordered_set<size_t> shifted;
  bool is_changed = false;
  for (size_t index = 0; index < headers.places.size() && !is_changed; ++index) {
    const Extent& place = headers.places[index];
    if (!std::ranges::equal(before.at(place.offset, place.size),
                            after.at(place.offset, place.size))) {
      is_changed = index < headers.unshifted_count;
      shifted.insert(hash_of_header(before, place));
    }
  }
  bool is_unlocked = false;
  if (!is_changed && (!shifted.empty() || headers.is_locked)) {
    const Result<SoundHeaders> kept = SoundHeaders::of(repaired, keyring);
    GUNRAR_TRY(kept);
    for (const Extent& place : kept->places) {
      shifted.erase(hash_of_header(after, place));
    }
    is_unlocked = headers.is_locked && !kept->is_locked;
  }
  GUNRAR_TRY(before.failure());
  GUNRAR_TRY(after.failure());
  return !shifted.empty() || is_unlocked;
}

}  // namespace gunrar::archive
