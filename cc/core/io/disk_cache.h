// Keeps blocks of remote objects in a local folder that the processes of a host share. CachedFile
// reads through it, and Python's `configure` says where it is and how large.
//
// It is a set-associative cache, as a CPU's is. A block's key gives two sets of 32 slots, and each
// slot has a fixed place in the files. So the files cannot outgrow their size, and there is no
// shared state that a kill could leave half changed. Readers take no lock and trust nothing: a slot
// that is being written, or damaged, fails its CRCs and is a miss. docs/cache.md has the layout.
#ifndef CC_CORE_IO_DISK_CACHE_H_
#define CC_CORE_IO_DISK_CACHE_H_

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/status.h"
#include "cc/core/io/cache_eviction.h"
#include "cc/core/io/descriptor.h"
#include "cc/core/io/range_locks.h"

namespace dataops {

// Thread-safe.
class DiskCache {
 public:
  using Ref = std::shared_ptr<const DiskCache>;
  enum class Lookup { kHit, kMiss, kWouldWait };

  // `bytes` is 0, which turns it off, or at least 1 MiB. It touches no file yet.
  static void Configure(std::string folder, uint64_t bytes);
  // Makes the folder if need be. Gives null if the cache is off, or the disk has no room to begin.
  static Status Prepare(Ref* cache);
  // What Prepare last gave, or null if it has been configured since.
  static Ref Current();

  // Reads `size` bytes from `begin` on, of a block that has `block_bytes`. Unless that is a hit,
  // `out` may hold anything. It waits for the disk only if `may_wait`.
  Lookup Read(const BlockKey& key, size_t block_bytes, size_t begin, size_t size, char* out,
              bool may_wait) const;
  // These two are forecasts: the block may turn out damaged, or another may take the room.
  bool Holds(const BlockKey& key) const;
  bool HasRoomFor(const BlockKey& key, const DatasetLog& log) const;
  // Does nothing if it fails.
  void Store(const BlockKey& key, std::string_view block, const DatasetLog& log,
             RangeLocks& locks) const;

  DatasetLog NoteUse(uint64_t dataset) const { return {datasets_->number(), dataset}; }
  RangeLocks NewLocks() const;
  // The number to lock while a block is fetched. Those of an object's blocks are consecutive.
  static uint64_t LockNumberOf(const BlockKey& key);

 private:
  Status Open(const std::string& folder, uint64_t bytes, bool* has_room);
  bool WasDeleted() const;
  Lookup Find(const BlockKey& key, bool may_wait, uint64_t* slot, CacheEntry* entry) const;
  Lookup ReadSet(uint64_t number, bool may_wait, CacheSet* set) const;
  SlotChoice Choose(const BlockKey& key, const DatasetLog& log) const;
  bool WriteEntry(uint64_t slot, const void* start, size_t size) const;
  std::atomic<uint8_t>& HintOf(const BlockKey& key) const;

  uint64_t slots_ = 0;
  uint64_t sets_ = 0;
  DescriptorRef folder_, entries_, datasets_;
  std::vector<DescriptorRef> blocks_;
  // By a hash of the key: its SlotChoice::place. A right guess saves reading whole sets.
  mutable std::vector<std::atomic<uint8_t>> hints_;
  // When a Store last did. After one failure it tries the slots of abandoned blocks, but some file
  // systems need room even to overwrite.
  mutable std::atomic<CacheTime> failed_ = CacheTime(), failed_again_ = CacheTime();
};

}  // namespace dataops

#endif  // CC_CORE_IO_DISK_CACHE_H_
