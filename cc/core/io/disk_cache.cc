#include "cc/core/io/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <mutex>
#include <system_error>

#include "cc/core/base/crc32c.h"
#include "cc/core/base/process.h"
#include "cc/core/base/random.h"

namespace dataops {

namespace {

using Lookup = DiskCache::Lookup;

constexpr char kEntriesName[] = "entries";
constexpr uint64_t kBlockFiles = 8;  // A file system writes to a file one thread at a time.

struct CacheSettings {
  std::mutex mutex;
  std::string folder;
  uint64_t bytes = 0;
  DiskCache::Ref cache;
};

uint64_t OffsetOfSlot(uint64_t slot) { return slot / kBlockFiles * kCacheBlockBytes; }

// A reader of small records stores nothing without room, and would never learn that it is back.
bool IsRecent(const std::atomic<CacheTime>& failure) {
  constexpr std::chrono::seconds kPauseAfterFailure(10);
  return Apart(failure.load(std::memory_order_relaxed), CacheNow()) < kPauseAfterFailure;
}

// Fills all of `parts`, or is no hit.
Lookup ReadParts(const Descriptor& file, uint64_t offset, const iovec* parts, int count,
                 bool may_wait) {
  ssize_t wanted = 0;
  for (int i = 0; i < count; ++i) wanted += parts[i].iov_len;
  if (!may_wait) {
    const ssize_t read = preadv2(file.number(), parts, count, offset, RWF_NOWAIT);
    if (read == wanted) return Lookup::kHit;
    if (read == 0) return Lookup::kMiss;
    if (read > 0 || errno == EAGAIN) return Lookup::kWouldWait;
    // tmpfs refuses the flag.
  }
  return preadv(file.number(), parts, count, offset) == wanted ? Lookup::kHit : Lookup::kMiss;
}

// `parts` together are whole pages, but for the last page of an object.
bool PagesAreIntact(const iovec (&parts)[3], const uint32_t* checksums) {
  uint32_t crc = 0;
  size_t filled = 0;
  for (const iovec& part : parts) {
    for (size_t at = 0; at < part.iov_len;) {
      const size_t size = std::min(part.iov_len - at, kCachePageBytes - filled);
      crc = ExtendCrc32c(crc, static_cast<const char*>(part.iov_base) + at, size);
      at += size;
      if ((filled += size) < kCachePageBytes) continue;
      if (crc != *checksums++) return false;
      crc = filled = 0;
    }
  }
  return filled == 0 || crc == *checksums;
}

// These two return null and leave the reason in errno.
DescriptorRef OpenPrivateFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return nullptr;
  const int number = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (number < 0) return nullptr;
  const auto folder = std::make_shared<Descriptor>(number);
  struct stat found = {};
  // In a folder such as /tmp, another user may have made it, to read or to plant blocks.
  if (fstat(number, &found) != 0 || found.st_uid != geteuid()) return errno = EPERM, nullptr;
  return (found.st_mode & 077) == 0 || fchmod(number, 0700) == 0 ? folder : nullptr;
}

DescriptorRef OpenCacheFile(const Descriptor& folder, const std::string& name, uint64_t longest) {
  const int number =
      openat(folder.number(), name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (number < 0) return nullptr;
  const auto file = std::make_shared<Descriptor>(number);
  fcntl(number, F_SETFL, O_NOATIME);
  posix_fadvise(number, 0, 0, POSIX_FADV_RANDOM);  // Neighbouring slots have nothing in common.
  const off_t size = lseek(number, 0, SEEK_END);
  return size >= 0 && (uint64_t(size) <= longest || ftruncate(number, longest) == 0) ? file
                                                                                     : nullptr;
}

}  // namespace

void DiskCache::Configure(std::string folder, uint64_t bytes) {
  CacheSettings& settings = Inherited<CacheSettings>();
  const std::lock_guard lock(settings.mutex);
  if (folder == settings.folder && bytes == settings.bytes) return;
  settings.folder = std::move(folder);
  settings.bytes = bytes;
  settings.cache = nullptr;
}

Status DiskCache::Prepare(Ref* cache) {
  CacheSettings& settings = Inherited<CacheSettings>();
  const std::lock_guard lock(settings.mutex);
  if (settings.bytes > 0 && (!settings.cache || settings.cache->WasDeleted())) {
    settings.cache = nullptr;
    const auto made = std::make_shared<DiskCache>();
    bool has_room = true;
    const Status status = made->Open(settings.folder, settings.bytes, &has_room);
    if (status.ok()) settings.cache = made;
    if (!status.ok() && has_room) return status;
  }
  *cache = settings.cache;
  return {};
}

DiskCache::Ref DiskCache::Current() {
  CacheSettings& settings = Inherited<CacheSettings>();
  const std::lock_guard lock(settings.mutex);
  return settings.cache;
}

Status DiskCache::Open(const std::string& folder, uint64_t bytes, bool* has_room) {
  // With each slot's entry, the log of datasets, and the file system's records of all these.
  constexpr uint64_t kSlotBytes = kCacheBlockBytes + 512, kFixedBytes = 96 << 10;
  constexpr uint64_t kMostHints = 1 << 24;
  const std::string own = Concat(folder, "/blocks-v1-", geteuid());
  const auto failure = [&](int cause) {
    *has_room = cause != ENOSPC && cause != EDQUOT;
    return Error(Code::kFailedPrecondition, "cannot keep the cache in ", own, ": ",
                 std::generic_category().message(cause), "; choose another cache_dir");
  };
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) return failure(error.value());
  if (!(folder_ = OpenPrivateFolder(own))) return failure(errno);

  // Slots far beyond the size of the disk could lie beyond the largest file that it allows.
  if (struct statvfs disk; fstatvfs(folder_->number(), &disk) == 0 && disk.f_blocks > 0)
    bytes = std::min<uint64_t>(bytes, disk.f_blocks * disk.f_frsize);
  if (bytes < kFixedBytes + kSlotBytes) return failure(ENOSPC);
  slots_ = (bytes - kFixedBytes) / kSlotBytes;
  sets_ = (slots_ + kCacheWays - 1) / kCacheWays;
  if (!(entries_ = OpenCacheFile(*folder_, kEntriesName, slots_ * sizeof(CacheEntry))) ||
      !(datasets_ = OpenCacheFile(*folder_, "datasets", kFixedBytes / 4))) {
    return failure(errno);
  }
  for (uint64_t i = 0; i < kBlockFiles; ++i) {
    const uint64_t longest = OffsetOfSlot(slots_ + kBlockFiles - 1 - i);
    if (!blocks_.emplace_back(OpenCacheFile(*folder_, Concat("data-", i), longest)))
      return failure(errno);
  }
  hints_ = std::vector<std::atomic<uint8_t>>(std::min(16 * slots_, kMostHints));
  return {};
}

bool DiskCache::WasDeleted() const {
  const auto is_gone = [](const DescriptorRef& file) {
    struct stat found = {};
    return fstat(file->number(), &found) != 0 || found.st_nlink == 0;
  };
  return is_gone(entries_) || std::any_of(blocks_.begin(), blocks_.end(), is_gone);
}

RangeLocks DiskCache::NewLocks() const { return {*folder_, kEntriesName}; }

// Numbers below 2^62 are those of sets. Objects that overlap here only wait for each other.
uint64_t DiskCache::LockNumberOf(const BlockKey& key) {
  return (uint64_t{1} << 62) + (key.path >> 3) + key.number;
}

std::atomic<uint8_t>& DiskCache::HintOf(const BlockKey& key) const {
  return hints_[(key.path + key.number) % hints_.size()];
}

Lookup DiskCache::ReadSet(uint64_t number, bool may_wait, CacheSet* set) const {
  set->number = number;
  set->ways = std::min<uint64_t>(kCacheWays, slots_ - number * kCacheWays);
  const iovec all = {set->entries.data(), set->ways * sizeof(CacheEntry)};
  return ReadParts(*entries_, number * sizeof set->entries, &all, 1, may_wait);
}

bool DiskCache::WriteEntry(uint64_t slot, const void* start, size_t size) const {
  return pwrite(entries_->number(), start, size, slot * sizeof(CacheEntry)) == ssize_t(size);
}

Lookup DiskCache::Find(const BlockKey& key, bool may_wait, uint64_t* slot,
                       CacheEntry* entry) const {
  std::atomic<uint8_t>& hint = HintOf(key);
  const uint8_t guess = hint.load(std::memory_order_relaxed);
  const iovec one = {entry, sizeof *entry};
  *slot = SetOf(key, guess / kCacheWays, sets_) * kCacheWays + guess % kCacheWays;
  if (ReadParts(*entries_, *slot * sizeof *entry, &one, 1, may_wait) == Lookup::kHit &&
      entry->key == key && entry->IsIntact()) {
    return Lookup::kHit;
  }
  Lookup result = Lookup::kMiss;
  for (size_t choice = 0; choice < 2; ++choice) {
    CacheSet set;  // The file may end within it, and the rest is then free.
    if (ReadSet(SetOf(key, choice, sets_), may_wait, &set) == Lookup::kWouldWait)
      result = Lookup::kWouldWait;
    for (size_t way = 0; way < set.ways; ++way) {
      if (!(set.entries[way].key == key && set.entries[way].IsIntact())) continue;
      hint.store(choice * kCacheWays + way, std::memory_order_relaxed);
      *slot = set.number * kCacheWays + way;
      *entry = set.entries[way];
      return Lookup::kHit;
    }
  }
  return result;
}

Lookup DiskCache::Read(const BlockKey& key, size_t block_bytes, size_t begin, size_t size,
                       char* out, bool may_wait) const {
  uint64_t slot = 0;
  CacheEntry entry;
  if (const Lookup found = Find(key, may_wait, &slot, &entry); found != Lookup::kHit) return found;
  char before[kCachePageBytes], after[kCachePageBytes];
  const size_t page = begin / kCachePageBytes, end = begin + size;
  const iovec parts[] = {{before, begin % kCachePageBytes},
                         {out, size},
                         {after, std::min(-end % kCachePageBytes, block_bytes - end)}};
  const Lookup read = ReadParts(*blocks_[slot % kBlockFiles],
                                OffsetOfSlot(slot) + page * kCachePageBytes, parts, 3, may_wait);
  if (read != Lookup::kHit) return read;
  if (!PagesAreIntact(parts, &entry.page_checksums[page])) return Lookup::kMiss;
  if (const CacheTime now = CacheNow(); Apart(entry.used, now) > std::chrono::hours(1))
    WriteEntry(slot, &now, sizeof now);
  return Lookup::kHit;
}

bool DiskCache::Holds(const BlockKey& key) const {
  uint64_t slot = 0;
  CacheEntry entry;
  return Find(key, /*may_wait=*/true, &slot, &entry) == Lookup::kHit;
}

SlotChoice DiskCache::Choose(const BlockKey& key, const DatasetLog& log) const {
  std::array<CacheSet, 2> choices;
  for (size_t choice = 0; choice < 2; ++choice)
    ReadSet(SetOf(key, choice, sets_), /*may_wait=*/true, &choices[choice]);
  return ChooseSlot(choices, key, sets_, log, /*is_disk_full=*/IsRecent(failed_));
}

bool DiskCache::HasRoomFor(const BlockKey& key, const DatasetLog& log) const {
  return !IsRecent(failed_again_) && Choose(key, log).has_room;
}

void DiskCache::Store(const BlockKey& key, std::string_view block, const DatasetLog& log,
                      RangeLocks& locks) const {
  CacheEntry entry{CacheNow(), 0, static_cast<uint32_t>(sets_), key, log.dataset()};
  for (size_t at = 0; at < block.size(); at += kCachePageBytes) {
    entry.page_checksums[at / kCachePageBytes] =
        Crc32c(&block[at], std::min(kCachePageBytes, block.size() - at));
  }
  entry.checksum = entry.Checksum();

  // Without these locks, two writers could take the same free slot, and one block would be lost.
  const uint64_t numbers[] = {SetOf(key, 0, sets_), SetOf(key, 1, sets_)};
  const auto deadline = RangeLocks::Clock::now() + std::chrono::seconds(2);
  uint64_t slot = 0;
  bool has_slot = locks.Lock(std::min(numbers[0], numbers[1]), deadline) &&
                  locks.Lock(std::max(numbers[0], numbers[1]), deadline);
  if (has_slot) {
    const size_t chosen = Choose(key, log).place;
    HintOf(key).store(chosen, std::memory_order_relaxed);
    slot = numbers[chosen / kCacheWays] * kCacheWays + chosen % kCacheWays;
    has_slot = WriteEntry(slot, &entry, sizeof entry);
  }
  locks.Unlock({0, sets_});
  const bool is_stored =
      has_slot && pwrite(blocks_[slot % kBlockFiles]->number(), block.data(), block.size(),
                         OffsetOfSlot(slot)) == ssize_t(block.size());
  if (is_stored) return;
  if (IsRecent(failed_)) failed_again_.store(entry.used, std::memory_order_relaxed);
  failed_.store(entry.used, std::memory_order_relaxed);
  if (has_slot) {
    entry = {};
    WriteEntry(slot, &entry, sizeof entry);
  }
}

}  // namespace dataops
