#include "cc/kernels/common/gcs_client_file.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <list>

#include "cc/core/base/memory_quota.h"
#include "cc/core/io/cached_file.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/env.h"

namespace dataops {

namespace {

constexpr uint64_t kSegmentBytes = 64 << 20;

// A range of a file that is fetched whole.
struct Segment {
  Segment(const File* file, uint64_t begin)
      : file(file), begin(begin), unread(std::min(kSegmentBytes, file->size() - begin)) {}

  // Does nothing once it has succeeded.
  Status Fetch() {
    const std::lock_guard lock(mutex);
    if (bytes) return {};
    std::unique_ptr<tf::RandomAccessFile> handle;
    DATAOPS_RETURN_IF_ERROR(FromTf(tf::Env::Default()->NewRandomAccessFile(file->path(), &handle)));
    // Pages that are never written take no memory.
    std::unique_ptr<char[]> room(new char[kSegmentBytes + 1]);
    DATAOPS_RETURN_IF_ERROR(ReadHandle(*handle, begin, kSegmentBytes + 1, room.get(), &size));
    size = std::min<size_t>(size, kSegmentBytes);
    bytes = std::move(room);
    return {};
  }

  const File* const file;
  const uint64_t begin;
  uint64_t unread;  // Once it is 0, the segment goes.
  // What it counts for. Even a small one takes its full size of the address space.
  const uint64_t weight = std::max(unread, kSegmentBytes / 8);
  size_t users = 0;
  std::mutex mutex;  // Held while it is fetched.
  std::unique_ptr<char[]> bytes;
  size_t size = 0;
};

// The segments of the process.
class SegmentCache {
 public:
  using Entry = std::list<Segment>::iterator;

  static SegmentCache& Get() {
    static SegmentCache* const cache = new SegmentCache;
    return *cache;
  }

  Entry Use(const File& file, uint64_t begin) {
    std::list<Segment> closing;
    std::unique_lock lock(mutex_);
    for (;; freed_.wait(lock)) {
      auto found = std::find_if(all_.begin(), all_.end(), [&](const Segment& one) {
        return one.file == &file && one.begin == begin;
      });
      if (found == all_.end()) {
        if (!MakeRoom(&closing)) continue;
        found = all_.emplace(all_.end(), &file, begin);
      }
      all_.splice(all_.end(), all_, found);
      ++found->users;
      return found;
    }
  }

  void Release(Entry segment, uint64_t read) {
    std::list<Segment> closing;
    const std::lock_guard lock(mutex_);
    segment->unread -= std::min(read, segment->unread);
    if (--segment->users == 0 && segment->unread == 0) closing.splice(closing.end(), all_, segment);
    freed_.notify_all();
  }

  void Forget(const File& file) {
    const std::lock_guard lock(mutex_);
    all_.remove_if([&](const Segment& one) { return one.file == &file; });
    freed_.notify_all();
  }

 private:
  // Moves idle segments to `closing` until one of any size fits, if it can.
  bool MakeRoom(std::list<Segment>* closing) {
    constexpr size_t kFewest = 8;
    const uint64_t most = (kFewest + MemoryQuota::readers() - 1) * kSegmentBytes;
    uint64_t held = 0;
    for (const Segment& one : all_) held += one.weight;
    for (Entry next = all_.begin(); next != all_.end() && held > most;) {
      const Entry one = next++;
      if (one->users > 0) continue;
      held -= one->weight;
      closing->splice(closing->end(), all_, one);
    }
    return held <= most;
  }

  std::mutex mutex_;
  std::condition_variable freed_;
  std::list<Segment> all_;  // The least recently used first.
};

class GcsClientFile final : public File {
 public:
  using File::File;
  ~GcsClientFile() override { SegmentCache::Get().Forget(*this); }

  void ReadCached(ReadRequest*, size_t, LatencyEstimator&) const override {}

 private:
  // Most reads come from a segment, so their times would say that little need be in flight.
  Status PerformRead(RangeRead& read) const override {
    return Read(read.offset, read.size, read.out, &read.read);
  }

  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    if (offset >= this->size()) return {};
    const size_t within = offset % kSegmentBytes;
    const SegmentCache::Entry segment = SegmentCache::Get().Use(*this, offset - within);
    const Status status = CatchOutOfMemory([&] { return segment->Fetch(); });
    if (status.ok() && within < segment->size)
      std::memcpy(out, &segment->bytes[within], *read = std::min(size, segment->size - within));
    SegmentCache::Get().Release(segment, *read);
    return status;
  }
};

}  // namespace

Status ReadHandle(const tf::RandomAccessFile& handle, uint64_t offset, size_t size, char* out,
                  size_t* read) {
  absl::string_view result;
  const absl::Status status = handle.Read(offset, result, absl::MakeSpan(out, size));
  if (!status.ok() && !absl::IsOutOfRange(status)) return FromTf(status);
  *read = result.size();
  if (*read > 0 && result.data() != out) std::memmove(out, result.data(), *read);
  return {};
}

Status OpenWithGcsClient(const std::string& path, FileInfo info, FileRef* file) {
  info.request_bytes = 8 << 20;
  info.expected_latency = std::chrono::milliseconds(600);
  info.read_ahead_bytes = 8 * kSegmentBytes;
  *file = std::make_shared<GcsClientFile>(path, info);
  return ReadThroughCache(file, kSegmentBytes);
}

}  // namespace dataops
