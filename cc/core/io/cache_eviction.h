// Decides which block of the disk cache gives way to a new one. DiskCache calls it.
//
// An epoch reads each block once, so the least recently used block is among the next to be needed,
// and evicting it would leave few hits. Instead, what is in the cache stays while it is in use, and
// the rest of the data passes through a few slots, where other processes find it for a while. With
// 32 slots and 64 blocks, 29 blocks stay, and each later epoch hits those, in any order.
#ifndef CC_CORE_IO_CACHE_EVICTION_H_
#define CC_CORE_IO_CACHE_EVICTION_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

namespace dataops {

inline constexpr size_t kCacheBlockBytes = 128 << 10;
inline constexpr size_t kCachePageBytes = 4
                                          << 10;  // Each has a CRC, so a small read checks little.
inline constexpr size_t kCacheWays = 32;          // Slots in a set.

// Since 1970, as it must mean the same to every process, and after a restart.
using CacheTime = std::chrono::duration<uint64_t, std::micro>;
CacheTime CacheNow();
// In either direction, since a clock can be set back.
inline CacheTime Apart(CacheTime a, CacheTime b) { return a < b ? b - a : a - b; }

struct BlockKey {
  uint64_t path = 0;  // Hashes.
  uint64_t version = 0;
  uint64_t number = 0;  // Within the object.

  bool IsAnyVersionOf(const BlockKey& other) const {
    return path == other.path && number == other.number;
  }
  bool operator==(const BlockKey& other) const {
    return IsAnyVersionOf(other) && version == other.version;
  }
};

// What a slot holds. It is stored as it is.
struct CacheEntry {
  CacheTime used = {};
  uint32_t checksum = 0;  // Of the fields below.
  uint32_t sets = 0;      // How many the cache had when this was written.
  BlockKey key;
  uint64_t dataset = 0;
  std::array<uint32_t, kCacheBlockBytes / kCachePageBytes> page_checksums = {};

  uint32_t Checksum() const;
  bool IsIntact() const { return checksum == Checksum(); }
};

struct CacheSet {
  uint64_t number = 0;
  size_t ways = 0;  // The last set may have fewer.
  std::array<CacheEntry, kCacheWays> entries;
};

// The two sets, of `sets`, where a block may lie. With a choice of two, they fill evenly.
uint64_t SetOf(const BlockKey& key, size_t choice, uint64_t sets);

// A guess at which objects are read together: those of a folder whose names are alike up to a
// number, such as "train-0" and "train-1", or else all of the folder.
uint64_t DatasetOf(std::string_view path);

// When each dataset came into use and was last used, as one that is being read sees it.
class DatasetLog {
 public:
  // Notes in the file `descriptor` that `dataset` is in use. Racing writers only blur the log.
  DatasetLog(int descriptor, uint64_t dataset);

  uint64_t dataset() const { return own_.dataset; }
  // Whether nobody has read its dataset since this one came, or nobody has read it for a day.
  bool IsAbandoned(const CacheEntry& entry) const;

 private:
  struct Use {
    uint64_t dataset = 0;
    CacheTime first = {};
    CacheTime last = {};
  };

  std::vector<Use> uses_;
  Use own_;
};

struct SlotChoice {
  size_t place = 0;       // The choice of set times kCacheWays, plus a way.
  bool has_room = false;  // Whether it displaces nothing of use.
};

// On a full disk, only a slot that has held a block is sure to take one.
SlotChoice ChooseSlot(const std::array<CacheSet, 2>& choices, const BlockKey& key, uint64_t sets,
                      const DatasetLog& log, bool is_disk_full);

}  // namespace dataops

#endif  // CC_CORE_IO_CACHE_EVICTION_H_
