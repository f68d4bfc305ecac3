#include "cc/core/io/cached_file.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/io/disk_cache.h"

namespace dataops {

namespace {

// The blocks of one version of an object.
struct CachedObject {
  CachedObject(const File& source, uint64_t segment_bytes)
      : source(source),
        segment_blocks(segment_bytes / kCacheBlockBytes),
        path(HashText(source.path())),
        version(HashPair(source.metadata_hash(), source.size())),
        dataset(DatasetOf(source.path())) {}

  BlockKey KeyOf(uint64_t block) const { return {path, version, block}; }
  uint64_t StartOf(uint64_t block) const {
    return std::min(block * kCacheBlockBytes, source.size());
  }
  uint64_t BlocksUpTo(uint64_t offset) const {
    return (offset + kCacheBlockBytes - 1) / kCacheBlockBytes;
  }
  // What `request` wants of a block, which may be nothing.
  ReadRequest PartOf(const ReadRequest& request, uint64_t block) const {
    const auto within = [&](uint64_t offset) {
      return std::clamp<uint64_t>(offset, request.offset, request.offset + request.size);
    };
    const uint64_t begin = within(StartOf(block));
    return {begin, within(StartOf(block + 1)) - begin, request.out + (begin - request.offset)};
  }
  DiskCache::Lookup Read(const DiskCache& cache, const ReadRequest& part, bool may_wait) const {
    const Stopwatch reading(Stat::kReading);
    const uint64_t block = part.offset / kCacheBlockBytes;
    const DiskCache::Lookup result =
        cache.Read(KeyOf(block), StartOf(block + 1) - StartOf(block), part.offset - StartOf(block),
                   part.size, part.out, may_wait);
    if (result == DiskCache::Lookup::kHit) Count(Stat::kCacheHitBytes, part.size);
    return result;
  }

  const File& source;
  const uint64_t segment_blocks, path, version, dataset;
};

// One read that may block. It waits for no claim while it holds one, so there is no deadlock.
class ReadThrough {
 public:
  // `request` lies within the file, and is not empty.
  ReadThrough(const CachedObject& object, const DiskCache& cache, const ReadRequest& request)
      : object_(object),
        cache_(cache),
        request_(request),
        wanted_{request.offset / kCacheBlockBytes, object.BlocksUpTo(request_end())},
        segments_{wanted_.begin - wanted_.begin % object.segment_blocks,
                  std::min(((wanted_.end - 1) / object.segment_blocks + 1) * object.segment_blocks,
                           object.BlocksUpTo(object.source.size()))},
        is_done_(segments_.end - segments_.begin) {}

  Status Run() {
    // Then the other is taken for stuck, as a suspended process is.
    constexpr std::chrono::seconds kLongestWait(15);
    TakeHits(wanted_);
    if (HasAll(wanted_)) return {};
    has_missed_ = true;
    ChooseWidth();
    const auto deadline = RangeLocks::Clock::now() + kLongestWait;
    RangeLocks locks = cache_.NewLocks();
    for (bool is_patient = true; !HasAll(wanted_); TakeHits(wanted_)) {
      for (Span run = NextMissing(all_); run.begin < run.end;
           run = NextMissing({run.end, all_.end})) {
        if (is_patient) run = Claim(run, locks);
        TakeHits(run);  // They may have been stored just before the claim.
        DATAOPS_RETURN_IF_ERROR(FetchMissing(run, locks));
        locks.Unlock({});
      }
      if (const Span awaited = Overlap(wanted_, stored_); !HasAll(awaited))
        is_patient = locks.AwaitFree(lock_zero() + NextMissing(awaited).begin, deadline);
    }
    return {};
  }

  bool has_missed() const { return has_missed_; }
  bool has_waited_for_disk() const { return has_waited_for_disk_; }

 private:
  using Span = RangeLocks::Span;  // Of blocks.

  static Span Overlap(Span a, Span b) {
    const uint64_t begin = std::max(a.begin, b.begin);
    return {begin, std::max(begin, std::min(a.end, b.end))};
  }

  uint64_t request_end() const { return request_.offset + request_.size; }
  uint64_t lock_zero() const { return DiskCache::LockNumberOf(object_.KeyOf(0)); }
  bool IsDone(uint64_t block) const { return is_done_[block - segments_.begin]; }
  bool HasAll(Span blocks) const { return NextMissing(blocks).begin == blocks.end; }

  // The first run of blocks that are not done. It is empty, and at the end, if there is none.
  Span NextMissing(Span within) const {
    const auto find = [&](uint64_t block, bool is_done) {
      while (block < within.end && IsDone(block) != is_done) ++block;
      return block;
    };
    const uint64_t begin = find(within.begin, false);
    return {begin, find(begin, true)};
  }

  // Fetching more than was asked pays only if the cache will keep it.
  void ChooseWidth() {
    const BlockKey first = object_.KeyOf(NextMissing(wanted_).begin);
    if (cache_.HasRoomFor(first, cache_.NoteUse(object_.dataset))) {
      all_ = stored_ = segments_;
    } else {
      all_ = wanted_;
      stored_ = {object_.BlocksUpTo(request_.offset),
                 wanted_.end - (request_end() < object_.StartOf(wanted_.end))};
    }
  }

  void TakeHits(Span blocks) {
    for (uint64_t block = blocks.begin; block < blocks.end; ++block) {
      if (!IsDone(block)) is_done_[block - segments_.begin] = TakeHit(block);
    }
  }

  bool TakeHit(uint64_t block) {
    const ReadRequest part = object_.PartOf(request_, block);
    if (part.size == 0) return cache_.Holds(object_.KeyOf(block));
    DiskCache::Lookup result = object_.Read(cache_, part, has_waited_for_disk_);
    if (result == DiskCache::Lookup::kWouldWait)
      result = object_.Read(cache_, part, has_waited_for_disk_ = true);
    return result == DiskCache::Lookup::kHit;
  }

  // The first stretch of `run` that nobody else is fetching. Blocks that will not be stored need no
  // claim, and come with their neighbours.
  Span Claim(Span run, RangeLocks& locks) const {
    const Span asked = Overlap(run, stored_);
    if (asked.begin == asked.end) return run;
    const uint64_t zero = lock_zero();
    const Span locked = locks.LockFree({zero + asked.begin, zero + asked.end});
    if (locked.begin == locked.end) return {run.end, run.end};
    return {locked.begin == zero + asked.begin ? run.begin : locked.begin - zero,
            locked.end == zero + asked.end ? run.end : locked.end - zero};
  }

  Status FetchMissing(Span claimed, RangeLocks& locks) {
    // Requests follow each other, so where hits and misses alternate, one takes all the rest.
    constexpr size_t kMostRequests = 8;
    const uint64_t longest = std::max(wanted_.end - wanted_.begin,
                                      object_.BlocksUpTo(object_.source.info().request_bytes));
    for (Span run; (run = NextMissing(claimed)).begin < claimed.end;) {
      if (++requests_ >= kMostRequests) run.end = std::max(run.end, wanted_.end);
      run.end = std::min(run.end, run.begin + longest);
      while (IsDone(run.end - 1)) --run.end;
      DATAOPS_RETURN_IF_ERROR(Fetch(run, locks));
    }
    return {};
  }

  Status Fetch(Span blocks, RangeLocks& locks) {
    const auto is_stored = [&](uint64_t block) {
      return stored_.begin <= block && block < stored_.end;
    };
    const ReadRequest first = object_.PartOf(request_, blocks.begin);
    const ReadRequest last = object_.PartOf(request_, blocks.end - 1);
    const uint64_t begin = is_stored(blocks.begin) ? object_.StartOf(blocks.begin) : first.offset;
    const uint64_t end =
        is_stored(blocks.end - 1) ? object_.StartOf(blocks.end) : last.offset + last.size;
    std::optional<Block> wider;
    if (begin < request_.offset || end > request_end()) wider.emplace(end - begin);
    char* const bytes = wider ? wider->data() : first.out;
    DATAOPS_RETURN_IF_ERROR(object_.source.ReadExactly(begin, end - begin, bytes));
    const DatasetLog log = cache_.NoteUse(object_.dataset);
    for (uint64_t block = blocks.begin; block < blocks.end; ++block) {
      if (IsDone(block)) continue;
      const ReadRequest part = object_.PartOf(request_, block);
      if (wider && part.size > 0) std::memcpy(part.out, bytes + (part.offset - begin), part.size);
      if (const uint64_t start = object_.StartOf(block); is_stored(block)) {
        cache_.Store(object_.KeyOf(block),
                     {bytes + (start - begin), object_.StartOf(block + 1) - start}, log, locks);
      }
      Count(Stat::kCacheMissBytes, part.size);
      is_done_[block - segments_.begin] = true;
    }
    return {};
  }

  const CachedObject& object_;
  const DiskCache& cache_;
  const ReadRequest request_;
  const Span wanted_;    // Those that the request touches.
  const Span segments_;  // Those of the segments that it touches.
  Span all_;             // One of those two: what is fetched if it is missing.
  Span stored_;          // Those of `all_` that are fetched whole.
  std::vector<bool> is_done_;
  size_t requests_ = 0;
  bool has_missed_ = false;
  bool has_waited_for_disk_ = false;
};

class CachedFile final : public File {
 public:
  CachedFile(FileRef source, uint64_t segment_bytes)
      : File(source->path(), source->info()),
        source_(std::move(source)),
        object_(*source_, segment_bytes) {}

  void ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const override {
    const DiskCache::Ref cache = DiskCache::Current();
    if (!cache) return latency.ObserveWait();
    KeepInUse(*cache);
    bool has_all = true;
    for (ReadRequest* each = requests; each < requests + count; ++each) {
      for (each->read = 0; each->read < WithinFile(each->offset, each->size);) {
        const ReadRequest part =
            object_.PartOf(*each, (each->offset + each->read) / kCacheBlockBytes);
        if (object_.Read(*cache, part, /*may_wait=*/false) != DiskCache::Lookup::kHit) break;
        each->read += part.size;
      }
      has_all &= each->read == each->size;
    }
    has_all ? latency.ObserveCached() : latency.ObserveWait();
  }

  Status Read(uint64_t offset, size_t size, char* out, size_t* read) const override {
    LatencyEstimator unused;
    return ReadTimed({offset, size, out}, unused, read);
  }

 private:
  Status PerformRead(RangeRead& read) const override {
    return ReadTimed({read.offset, read.size, read.out}, *read.latency, &read.read);
  }

  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    return Read(offset, size, out, read);
  }

  Status ReadTimed(ReadRequest request, LatencyEstimator& latency, size_t* read) const {
    *read = 0;
    if ((request.size = WithinFile(request.offset, request.size)) == 0) return {};
    DiskCache::Ref cache = DiskCache::Current();
    if (!cache) DATAOPS_RETURN_IF_ERROR(DiskCache::Prepare(&cache));
    if (!cache) return source_->Read(request.offset, request.size, request.out, read);
    KeepInUse(*cache);
    const auto start = std::chrono::steady_clock::now();
    ReadThrough through(object_, *cache, request);
    const Status status = CatchOutOfMemory([&] { return through.Run(); });
    // The file has shrunk, and the caller wants what is left of it.
    if (status.code() == Code::kDataLoss)
      return source_->Read(request.offset, request.size, request.out, read);
    DATAOPS_RETURN_IF_ERROR(status);
    *read = request.size;
    // The disk's times must not count, or too little would be in flight for the next miss.
    if (through.has_missed()) {
      latency.ObserveWait(std::chrono::steady_clock::now() - start);
    } else {
      through.has_waited_for_disk() ? latency.ObserveWait() : latency.ObserveCached();
    }
    return {};
  }

  size_t WithinFile(uint64_t offset, size_t wanted) const {
    return std::min<uint64_t>(wanted, size() - std::min(offset, size()));
  }

  // Hits too must show that the dataset is in use.
  void KeepInUse(const DiskCache& cache) const {
    const CacheTime now = CacheNow();
    if (Apart(noted_.load(std::memory_order_relaxed), now) < std::chrono::seconds(1)) return;
    noted_.store(now, std::memory_order_relaxed);
    cache.NoteUse(object_.dataset);
  }

  const FileRef source_;
  const CachedObject object_;
  mutable std::atomic<CacheTime> noted_ = CacheTime();
};

}  // namespace

bool SeemsCached(const File& file, uint64_t begin, uint64_t end) {
  if (file.info().expected_latency == LatencyEstimator::Duration() || begin >= end) return false;
  for (const uint64_t eighths : {1, 3, 5, 7}) {
    char byte;
    LatencyEstimator unused;
    ReadRequest probe{begin + (end - begin) / 8 * eighths, 1, &byte};
    file.ReadCached(&probe, 1, unused);
    if (probe.read == 0) return false;
  }
  return true;
}

bool MayBeCached(const std::string& path) {
  return path.find("://") != path.npos && DiskCache::Current() != nullptr;
}

Status ReadThroughCache(FileRef* file, uint64_t segment_bytes) {
  DiskCache::Ref cache;
  DATAOPS_RETURN_IF_ERROR(DiskCache::Prepare(&cache));
  if (cache) *file = std::make_shared<CachedFile>(*file, std::max(segment_bytes, kCacheBlockBytes));
  return {};
}

}  // namespace dataops
