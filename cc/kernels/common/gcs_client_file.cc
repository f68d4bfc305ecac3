#include "cc/kernels/common/gcs_client_file.h"

#include <algorithm>
#include <condition_variable>
#include <list>

#include "cc/core/base/memory_quota.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/env.h"

namespace dataops {

namespace {

constexpr uint64_t kStretchBytes = 64 << 20;

struct Stretch {
  Stretch(const File* file, uint64_t begin, uint64_t unread)
      : file(file), begin(begin), unread(unread) {}

  const File* file;
  uint64_t begin;
  uint64_t unread;  // Once it is 0, the handle goes.
  size_t users = 0;
  std::mutex mutex;  // Guards the handle.
  std::unique_ptr<tf::RandomAccessFile> handle;
};

// The handles of the process, each with a buffer of 64 MiB however small its file is.
class Stretches {
 public:
  using Place = std::list<Stretch>::iterator;

  static Stretches& Get() {
    static Stretches* const stretches = new Stretches;
    return *stretches;
  }

  Place Use(const File& file, uint64_t begin) {
    constexpr size_t kFewest = 8;
    std::list<Stretch> closing;
    std::unique_lock lock(mutex_);
    for (;; freed_.wait(lock)) {
      auto found = std::find_if(all_.begin(), all_.end(), [&](const Stretch& one) {
        return one.file == &file && one.begin == begin;
      });
      const auto idle =
          std::find_if(all_.begin(), all_.end(), [](const Stretch& one) { return one.users == 0; });
      if (found == all_.end() && all_.size() >= kFewest + MemoryQuota::readers()) {
        if (idle == all_.end()) continue;
        closing.splice(closing.end(), all_, idle);
      }
      if (found == all_.end())
        found =
            all_.emplace(all_.end(), &file, begin, std::min(kStretchBytes, file.size() - begin));
      all_.splice(all_.end(), all_, found);
      ++found->users;
      return found;
    }
  }

  void Release(Place stretch, uint64_t read) {
    std::list<Stretch> closing;
    const std::lock_guard lock(mutex_);
    stretch->unread -= std::min(read, stretch->unread);
    if (--stretch->users == 0 && stretch->unread == 0) closing.splice(closing.end(), all_, stretch);
    freed_.notify_all();
  }

  void Forget(const File& file) {
    const std::lock_guard lock(mutex_);
    all_.remove_if([&](const Stretch& one) { return one.file == &file; });
    freed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::list<Stretch> all_;  // The least recently used first.
};

class GcsClientFile final : public File {
 public:
  using File::File;
  ~GcsClientFile() override { Stretches::Get().Forget(*this); }

  void ReadCached(ReadRequest*, size_t, LatencyEstimator&) const override {}

 private:
  // Most reads come from a buffer, so their times would say that little need be in flight.
  Status PerformRead(RangeRead& read) const override {
    return Read(read.offset, read.size, read.out, &read.read);
  }

  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    if (offset >= this->size()) return {};
    const Stretches::Place stretch = Stretches::Get().Use(*this, offset - offset % kStretchBytes);
    const Status status = CatchOutOfMemory([&] {
      const std::lock_guard lock(stretch->mutex);
      if (!stretch->handle) {
        char first;
        DATAOPS_RETURN_IF_ERROR(
            FromTf(tf::Env::Default()->NewRandomAccessFile(path(), &stretch->handle)));
        size_t primed = 0;
        if (offset > stretch->begin)
          DATAOPS_RETURN_IF_ERROR(ReadHandle(*stretch->handle, stretch->begin, 1, &first, &primed));
      }
      return ReadHandle(*stretch->handle, offset,
                        std::min(size, stretch->begin + kStretchBytes - offset), out, read);
    });
    Stretches::Get().Release(stretch, *read);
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
  info.read_ahead_bytes = 8 * kStretchBytes;
  return std::make_shared<GcsClientFile>(path, info);
}

}  // namespace dataops
