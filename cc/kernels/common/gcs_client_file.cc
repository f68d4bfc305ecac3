#include "cc/kernels/common/gcs_client_file.h"

#include <algorithm>
#include <condition_variable>
#include <list>

#include "cc/core/base/memory_quota.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/env.h"

namespace dataops {

namespace {

constexpr uint64_t kBufferBytes = 64 << 20;

// A range of a file that one handle buffers whole.
struct Segment {
  Segment(const File* file, uint64_t begin, uint64_t unread)
      : file(file), begin(begin), unread(unread) {}

  const File* file;
  uint64_t begin;
  uint64_t unread;  // Once it is 0, the handle goes.
  size_t users = 0;
  std::mutex mutex;  // Guards the handle.
  std::unique_ptr<tf::RandomAccessFile> handle;
};

// The handles of the process, each with a buffer of 64 MiB however small its file is.
class HandleCache {
 public:
  using Entry = std::list<Segment>::iterator;

  static HandleCache& Get() {
    static HandleCache* const cache = new HandleCache;
    return *cache;
  }

  Entry Use(const File& file, uint64_t begin) {
    constexpr size_t kFewest = 8;
    std::list<Segment> closing;
    std::unique_lock lock(mutex_);
    for (;; freed_.wait(lock)) {
      auto found = std::find_if(all_.begin(), all_.end(), [&](const Segment& one) {
        return one.file == &file && one.begin == begin;
      });
      const auto idle =
          std::find_if(all_.begin(), all_.end(), [](const Segment& one) { return one.users == 0; });
      if (found == all_.end() && all_.size() >= kFewest + MemoryQuota::readers()) {
        if (idle == all_.end()) continue;
        closing.splice(closing.end(), all_, idle);
      }
      if (found == all_.end())
        found = all_.emplace(all_.end(), &file, begin, std::min(kBufferBytes, file.size() - begin));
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
  std::mutex mutex_;
  std::condition_variable freed_;
  std::list<Segment> all_;  // The least recently used first.
};

class GcsClientFile final : public File {
 public:
  using File::File;
  ~GcsClientFile() override { HandleCache::Get().Forget(*this); }

  void ReadCached(ReadRequest*, size_t, LatencyEstimator&) const override {}

 private:
  // Most reads come from a buffer, so their times would say that little need be in flight.
  Status PerformRead(RangeRead& read) const override {
    return Read(read.offset, read.size, read.out, &read.read);
  }

  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    if (offset >= this->size()) return {};
    const HandleCache::Entry segment =
        HandleCache::Get().Use(*this, offset - offset % kBufferBytes);
    const Status status = CatchOutOfMemory([&] {
      const std::lock_guard lock(segment->mutex);
      if (!segment->handle) {
        char first;
        DATAOPS_RETURN_IF_ERROR(
            FromTf(tf::Env::Default()->NewRandomAccessFile(path(), &segment->handle)));
        size_t primed = 0;
        if (offset > segment->begin)
          DATAOPS_RETURN_IF_ERROR(ReadHandle(*segment->handle, segment->begin, 1, &first, &primed));
      }
      return ReadHandle(*segment->handle, offset,
                        std::min(size, segment->begin + kBufferBytes - offset), out, read);
    });
    HandleCache::Get().Release(segment, *read);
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

FileRef OpenWithGcsClient(const std::string& path, FileInfo info) {
  info.request_bytes = 8 << 20;
  info.expected_latency = std::chrono::milliseconds(600);
  info.read_ahead_bytes = 8 * kBufferBytes;
  return std::make_shared<GcsClientFile>(path, info);
}

}  // namespace dataops
