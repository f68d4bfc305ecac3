// A disk cache in a folder of its own, and objects to read through it, for its tests and its
// fuzzer.
#ifndef CC_TESTS_IO_SCRATCH_CACHE_H_
#define CC_TESTS_IO_SCRATCH_CACHE_H_

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <string>

#include "cc/core/base/random.h"
#include "cc/core/io/cached_file.h"
#include "cc/core/io/disk_cache.h"

namespace dataops {

// The process's cache while it lives.
class ScratchCache {
 public:
  explicit ScratchCache(uint64_t bytes) { Resize(bytes); }
  ~ScratchCache() {
    DiskCache::Configure("", 0);
    std::filesystem::remove_all(folder_);
  }

  void Resize(uint64_t bytes) { DiskCache::Configure(folder_, bytes); }
  std::filesystem::path files() const { return Concat(folder_, "/blocks-v1-", geteuid()); }

 private:
  const std::string folder_ = TemporaryPath(std::filesystem::temp_directory_path() / "cache");
};

// Its bytes differ from those of any other path, version and offset.
class CountingObject final : public File {
 public:
  CountingObject(const std::string& path, uint64_t size, uint64_t version = 1)
      : File(path, {size, version}), bytes_(size + sizeof(uint64_t), '\0') {
    Random random(HashPair(HashText(path), version));
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
      const uint64_t word = random.Next();
      std::copy_n(reinterpret_cast<const char*>(&word), sizeof word, &bytes_[at]);
    }
    bytes_.resize(size);
  }

  std::string_view Part(uint64_t offset, size_t size) const {
    return std::string_view(bytes_).substr(std::min<uint64_t>(offset, bytes_.size()), size);
  }
  // The bytes that were read since the last call.
  uint64_t TakeFetched() const { return fetched_.exchange(0); }

  std::function<Status()> before_fetch = [] { return Status(); };

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    DATAOPS_RETURN_IF_ERROR(before_fetch());
    fetched_ += * read = Part(offset, size).copy(out, size);
    return {};
  }

  std::string bytes_;
  mutable std::atomic<uint64_t> fetched_ = 0;
};

using CountingObjectRef = std::shared_ptr<CountingObject>;

// Opens `object`, and reads as a reader does: what is cached, and then the rest.
inline bool ReadsRight(const CountingObjectRef& object, uint64_t offset, size_t size,
                       uint64_t segment_bytes = 0) {
  FileRef file = object;
  if (!ReadThroughCache(&file, segment_bytes).ok()) return false;
  const auto latency = std::make_shared<LatencyEstimator>();
  std::vector<char> out(size);
  ReadRequest request{offset, size, out.data()};
  file->ReadCached(&request, 1, *latency);
  const RangeReadRef rest = StartRead(file, latency, request, nullptr);
  return rest->Block().ok() &&
         std::string_view(out.data(), request.read + rest->read) == object->Part(offset, size);
}

}  // namespace dataops

#endif  // CC_TESTS_IO_SCRATCH_CACHE_H_
