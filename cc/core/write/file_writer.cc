#include "cc/core/write/file_writer.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/format/framing.h"

namespace dataops {

FileWriter::FileWriter(Compression compression)
    : compression_(compression),
      wrapper_(compression),
      workers_(compression == Compression::kNone ? 1 : std::numeric_limits<size_t>::max(),
               [this](Workers::Lock& lock, const Cancelled&) { return DoTask(lock); }) {}

Status FileWriter::Create(const std::string& path, bool will_be_synced) {
  if (!CanWrite(compression_)) {
    return Error(Code::kInvalidArgument, CompressionName(compression_),
                 " can be read, but not written");
  }
  DATAOPS_RETURN_IF_ERROR(CheckPath(path_ = path));
  DATAOPS_RETURN_IF_ERROR(file_.Create(path, will_be_synced));
  return file_.Write(wrapper_.Header());
}

Status FileWriter::Add(std::string_view record) {
  DATAOPS_RETURN_IF_ERROR(workers_.CheckProcess());
  if (record.size() > kDefaultMaxRecordBytes) {
    return Error(Code::kInvalidArgument, "a record may have up to 2 GiB, and this one has ",
                 record.size(), " bytes");
  }
  char header[kHeaderBytes];
  const uint64_t length = record.size();
  std::memcpy(header, &length, sizeof length);
  const uint32_t checksums[] = {Checksum(header, sizeof length), Checksum(record.data(), length)};
  std::memcpy(header + sizeof length, &checksums[0], sizeof checksums[0]);
  const Status status = CatchOutOfMemory([&] {
    Put(header, sizeof header);
    Put(record.data(), length);
    Put(&checksums[1], sizeof checksums[1]);
    index_.Add(stream_bytes_ += length + kFramingBytes, /*damaged=*/false);
    return Status();
  });
  if (status.ok()) return {};
  // Half a record may have gone in.
  const Workers::Lock lock = workers_.Acquire();
  if (failure_.ok()) failure_ = status;
  return status;
}

inline void FileWriter::Put(const void* bytes, size_t size) {
  for (const char* at = static_cast<const char*>(bytes); size > 0;) {
    if (!block_) block_ = std::make_shared<Block>(kBlockBytes);
    const size_t part = std::min(size, kBlockBytes - filled_);
    std::memcpy(block_->data() + filled_, at, part);
    at += part;
    size -= part;
    if ((filled_ += part) == kBlockBytes) Submit();
  }
}

void FileWriter::Submit() {
  Job job{std::move(block_), std::exchange(filled_, 0)};
  has_new_blocks_ = true;
  const Workers::Lock lock = workers_.Acquire();
  if (failure_.ok()) jobs_.push_back(std::move(job));
  workers_.Wake();
}

Status FileWriter::CatchUp(const Cancelled& cancelled) {
  has_new_blocks_ = false;
  const uint64_t affordable = LimitOf(Memory::kReadAhead) / (8 * kBlockBytes);
  const size_t threads = compression_ == Compression::kNone ? 2 : ThreadLimit();
  return AwaitAtMost(std::min<uint64_t>(2 * threads, affordable), cancelled);
}

Status FileWriter::AwaitAtMost(size_t jobs, const Cancelled& cancelled) {
  DATAOPS_RETURN_IF_ERROR(workers_.CheckProcess());
  Workers::Lock lock = workers_.Acquire();
  const auto ready = [&] { return failure_.ok() ? jobs_.size() <= jobs : !is_writing_; };
  DATAOPS_RETURN_IF_ERROR(workers_.Await(lock, ready, cancelled));
  return failure_;
}

bool FileWriter::DoTask(Workers::Lock& lock) {
  if (!failure_.ok()) return false;
  Status status;
  if (!is_writing_ && !jobs_.empty() && jobs_.front().compressed) {
    is_writing_ = true;
    status = workers_.Unlocked(lock,
                               [this, &block = *jobs_.front().compressed] { return Write(block); });
    is_writing_ = false;
    jobs_.pop_front();
    --jobs_taken_;
  } else if (jobs_taken_ < jobs_.size()) {
    Job& job = jobs_[jobs_taken_++];
    CompressedBlock compressed;
    status = workers_.Unlocked(lock, [&] {
      compressed = Compress(compression_, std::move(job.block), job.size);
      return Status();
    });
    job.compressed = std::move(compressed);
  } else {
    return false;
  }
  if (failure_.ok()) failure_ = std::move(status);
  return true;
}

Status FileWriter::Write(const CompressedBlock& block) {
  if (compression_ != Compression::kNone && wrapper_.stream_bytes() > 0) {
    points_.push_back(wrapper_.NextPoint(file_.size()));
  }
  wrapper_.Add(block);
  return file_.Write(block.bytes);
}

Status FileWriter::Finish(const FileSystem& files, const Cancelled& cancelled, std::string* index) {
  DATAOPS_RETURN_IF_ERROR(workers_.CheckProcess());
  if (filled_ > 0) Submit();
  DATAOPS_RETURN_IF_ERROR(AwaitAtMost(0, cancelled));
  DATAOPS_RETURN_IF_ERROR(file_.Write(wrapper_.Trailer()));
  DATAOPS_RETURN_IF_ERROR(file_.Close());
  FileRef written;
  Fingerprint fingerprint;
  DATAOPS_RETURN_IF_ERROR(files.Open(path_, &written));
  DATAOPS_RETURN_IF_ERROR(TakeFingerprint(*written, file_.size(), &fingerprint));
  for (RestartPoint& point : points_) index_.AddPoint(std::move(point));
  *index = std::move(index_).Finish(fingerprint, compression_, /*scan_hash=*/0);
  return {};
}

}  // namespace dataops
