#include "cc/core/io/file.h"

#include <random>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/io/cached_file.h"

namespace dataops {

void File::ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const {
  const Stopwatch reading(Stat::kReading);
  LatencyEstimator::Duration before{};
  uint64_t bytes = 0, made = 0;
  for (ReadRequest* each = requests; made < count && !latency.slow(); ++each, ++made) {
    if (!ReadSome(each->offset, each->size, each->out, &each->read).ok()) each->read = 0;
    const LatencyEstimator::Duration now = reading.elapsed();
    latency.Observe(now - std::exchange(before, now), each->read);
    bytes += each->read;
  }
  Count(Stat::kRequests, made);
  Count(Stat::kBytesRead, bytes);
}

void File::Start(const RangeReadRef& read) const {
  RunAsync(read, [this, &read = *read] { return PerformRead(read); });
}

Status File::PerformRead(RangeRead& read) const {
  const auto start = std::chrono::steady_clock::now();
  const Status status = Read(read.offset, read.size, read.out, &read.read);
  read.latency->Observe(std::chrono::steady_clock::now() - start, read.read);
  return status;
}

Status File::Read(uint64_t offset, size_t size, char* out, size_t* read) const {
  const Stopwatch reading(Stat::kReading);
  for (*read = 0; *read < size;) {
    size_t part = 0;
    Count(Stat::kRequests);
    const Status status = ReadSome(offset + *read, size - *read, out + *read, &part);
    if (!status.ok()) return ReadError(offset + *read, status);
    if (part == 0) break;
    Count(Stat::kBytesRead, part);
    *read += part;
  }
  return {};
}

Status File::ReadExactly(uint64_t offset, size_t size, char* out) const {
  size_t read = 0;
  DATAOPS_RETURN_IF_ERROR(Read(offset, size, out, &read));
  return read == size ? Status() : ReadError(offset + read, Status(Code::kDataLoss, kShrank));
}

Status File::ReadError(uint64_t offset, const Status& cause) const {
  return Error(cause.code(), path_, ": cannot read at byte ", offset, ": ", cause.message());
}

RangeReadRef StartRead(FileRef file, LatencyEstimatorRef latency, const ReadRequest& request,
                       BlockRef block) {
  const auto read = std::make_shared<RangeRead>();
  read->file = std::move(file);
  read->latency = std::move(latency);
  read->offset = request.offset + request.read;
  read->size = request.size - request.read;
  read->block = std::move(block);
  read->out = request.out + request.read;
  read->file->Start(read);
  return read;
}

Status FileSystem::OpenTimed(const std::string& path, LatencyEstimator& latency,
                             FileRef* file) const {
  const Stopwatch reading(Stat::kReading);
  const Status status = Open(path, file);
  if (status.ok() && (*file)->info().expected_latency > LatencyEstimator::Duration()) {
    // A file of this size that the disk cache has is read as a local one is, which costs less.
    // Smaller ones end so soon that many must be opened ahead, as on slow storage.
    constexpr uint64_t kLargeFile = 32 << 20;
    const FileInfo& info = (*file)->info();
    if (info.size < kLargeFile || !SeemsCached(**file, 0, info.size))
      latency.ObserveRemoteOpen(info.expected_latency, info.read_ahead_bytes);
  } else {
    latency.Observe(reading.elapsed(), 0);
  }
  return status;
}

Status CheckPath(const std::string& path) {
  const size_t nul = path.find('\0');
  if (nul == std::string::npos) return {};
  return Error(Code::kInvalidArgument, "a file name holds a NUL byte after \"", path.substr(0, nul),
               "\"");
}

std::string TemporaryPath(const std::string& path) {
  std::random_device entropy;
  const size_t name = path.rfind('/') + 1;
  return Concat(path.substr(0, name), ".", path.substr(name), ".", std::hex, entropy(), entropy(),
                ".tmp");
}

uint64_t HashText(std::string_view text) {
  uint64_t hash = text.size();
  for (const uint8_t byte : text) hash = HashPair(hash, byte);
  return hash;
}

}  // namespace dataops
