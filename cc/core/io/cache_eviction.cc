#include "cc/core/io/cache_eviction.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <tuple>

#include "cc/core/base/crc32c.h"
#include "cc/core/base/random.h"
#include "cc/core/io/file.h"

namespace dataops {

static_assert(sizeof(CacheEntry) == 176, "another layout needs another version of the folder");

namespace {

// Jump consistent hashing (Lamping and Veach, 2014), so that a cache keeps what it can when its
// size changes.
uint64_t JumpHash(uint64_t seed, uint64_t sets) {
  Random random(seed);
  for (uint64_t set = 0;;) {
    const double next = (set + 1) / (1 - random.Fraction());
    if (next >= sets) return set;
    set = static_cast<uint64_t>(next);
  }
}

// From the best slot for a new block to the worst.
enum class SlotState { kSameBlock, kFree, kAbandoned, kFreeOnFullDisk, kPassing, kStaying };

SlotState StateOf(const CacheSet& set, size_t way, const BlockKey& key, uint64_t sets,
                  const DatasetLog& log) {
  constexpr size_t kStayingWays = 29;
  const CacheEntry& entry = set.entries[way];
  if (!entry.IsIntact()) return SlotState::kFree;
  if (entry.key.IsAnyVersionOf(key)) return SlotState::kSameBlock;
  const auto belongs = [&](size_t choice) { return SetOf(entry.key, choice, sets) == set.number; };
  if (entry.sets != sets && !belongs(0) && !belongs(1)) return SlotState::kFree;
  if (log.IsAbandoned(entry)) return SlotState::kAbandoned;
  return way < set.ways * kStayingWays / kCacheWays ? SlotState::kStaying : SlotState::kPassing;
}

}  // namespace

CacheTime CacheNow() {
  return std::chrono::duration_cast<CacheTime>(std::chrono::system_clock::now().time_since_epoch());
}

uint32_t CacheEntry::Checksum() const {
  constexpr size_t kFirst = offsetof(CacheEntry, sets);
  return Crc32c(reinterpret_cast<const char*>(this) + kFirst, sizeof *this - kFirst);
}

// The version is left out, so that a new one finds the old and takes its slot. The two differ, or a
// block might have only the last set, which can be small.
uint64_t SetOf(const BlockKey& key, size_t choice, uint64_t sets) {
  const uint64_t first = JumpHash(HashPair(key.path, 2 * key.number), sets);
  if (choice == 0) return first;
  const uint64_t second = JumpHash(HashPair(key.path, 2 * key.number + 1), sets);
  return second == first ? (first + 1) % sets : second;
}

uint64_t DatasetOf(std::string_view path) {
  const size_t name = path.rfind('/') + 1, digit = path.find_first_of("0123456789", name);
  const bool is_numbered =
      digit != path.npos && digit > name && path.find_first_of("-_.", digit - 1) == digit - 1;
  return HashText(path.substr(0, is_numbered ? digit : name));
}

DatasetLog::DatasetLog(int descriptor, uint64_t dataset) {
  constexpr size_t kMostDatasets = 1024;
  constexpr std::chrono::hours kLongestPause(1);
  Use stored[kMostDatasets];
  uses_.assign(stored, stored + std::max<ssize_t>(pread(descriptor, stored, sizeof stored, 0), 0) /
                                    sizeof(Use));
  const CacheTime now = CacheNow();
  auto use = std::find_if(uses_.begin(), uses_.end(),
                          [&](const Use& each) { return each.dataset == dataset; });
  const bool goes_on =
      use != uses_.end() && use->first <= use->last && Apart(use->last, now) < kLongestPause;
  own_ = {dataset, goes_on ? use->first : now, now};
  if (use == uses_.end()) {
    use = uses_.size() < kMostDatasets
              ? uses_.emplace(use)
              : std::min_element(
                    uses_.begin(), uses_.end(),
                    [](const Use& a, const Use& b) { return a.last < b.last; });
  }
  *use = own_;
  std::ignore = pwrite(descriptor, &own_, sizeof own_, (use - uses_.begin()) * sizeof own_);
}

bool DatasetLog::IsAbandoned(const CacheEntry& entry) const {
  if (Apart(entry.used, own_.last) > std::chrono::hours(24)) return true;
  return entry.dataset != own_.dataset && entry.used < own_.first &&
         std::none_of(
             uses_.begin(), uses_.end(),
             [&](const Use& use) {
               return use.dataset == entry.dataset && use.last >= own_.first;
             });
}

SlotChoice ChooseSlot(const std::array<CacheSet, 2>& choices, const BlockKey& key, uint64_t sets,
                      const DatasetLog& log, bool is_disk_full) {
  struct Offer {
    SlotState state = SlotState::kStaying;
    int others = 0;  // In the same state.
    size_t way = 0;
  } offers[2];
  for (size_t choice = 0; choice < 2; ++choice) {
    const CacheSet& set = choices[choice];
    Offer& best = offers[choice];
    for (size_t way = 0; way < set.ways; ++way) {
      SlotState state = StateOf(set, way, key, sets, log);
      if (is_disk_full && state == SlotState::kFree) state = SlotState::kFreeOnFullDisk;
      if (state < best.state) {
        best = {state, 0, way};
      } else if (state == best.state) {
        ++best.others;
        if (state == SlotState::kPassing && set.entries[way].used < set.entries[best.way].used)
          best.way = way;
      }
    }
  }
  // The set with more room, or else the one whose passing block is older.
  const auto rank = [&](size_t choice) {
    const Offer& offer = offers[choice];
    return std::tuple(offer.state, offer.state == SlotState::kPassing ? 0 : -offer.others,
                      choices[choice].entries[offer.way].used);
  };
  const size_t choice = rank(1) < rank(0);
  return {choice * kCacheWays + offers[choice].way, offers[choice].state <= SlotState::kAbandoned};
}

}  // namespace dataops
