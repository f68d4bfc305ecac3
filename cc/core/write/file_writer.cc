#include "cc/core/write/file_writer.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/format/framing.h"

namespace dataops {

namespace {

// For the runs of one round, and again for the blocks that wait.
uint64_t AffordableBytes() { return LimitOf(Memory::kReadAhead) / 8; }

BlockPiece Join(std::vector<BlockPiece> pieces) {
  if (pieces.size() == 1) return std::move(pieces[0]);
  const auto block = std::make_shared<Block>(FileWriter::kBlockBytes);
  size_t size = 0;
  for (const BlockPiece& piece : pieces) {
    size += piece.bytes.copy(block->data() + size, piece.bytes.size());
  }
  return {block, {block->data(), size}};
}

}  // namespace

FileWriter::FileWriter(Compression compression)
    : compression_(compression),
      wrapper_(compression),
      workers_(std::numeric_limits<size_t>::max(),
               [this](Workers::Lock& lock, const Cancelled&) { return DoTask(lock); }) {}

Status FileWriter::Create(const std::string& path, bool will_be_synced) {
  if (!CanWrite(compression_)) {
    return Error(Code::kInvalidArgument, CompressionName(compression_),
                 " can be read, but not written");
  }
  DATAOPS_RETURN_IF_ERROR(CheckPath(path_ = path));
  DATAOPS_RETURN_IF_ERROR(file_.Create(path, will_be_synced));
  return file_.Write({wrapper_.Header()});
}

Status FileWriter::Add(std::string_view record) {
  DATAOPS_RETURN_IF_ERROR(workers_.CheckProcess());
  if (record.size() > kDefaultMaxRecordBytes) {
    return Error(Code::kInvalidArgument, "a record may have up to 2 GiB, and this one has ",
                 record.size(), " bytes");
  }
  row_bytes_ = record.size() + kFramingBytes;
  const Status status = CatchOutOfMemory([&] {
    FrameRecord(record, [this](const void* bytes, size_t size) { Put(bytes, size); });
    index_.Add(stream_bytes_ += row_bytes_, /*damaged=*/false);
    return Status();
  });
  return status.ok() ? status : Fail(status);  // Half a record may have gone in.
}

Status FileWriter::Fail(const Status& status) {
  const Workers::Lock lock = workers_.Acquire();
  if (failure_.ok()) failure_ = status;
  return status;
}

Status FileWriter::AddRows(const EncodeRows& encode, size_t end, uint64_t until_bytes,
                           size_t* row) {
  DATAOPS_RETURN_IF_ERROR(workers_.CheckProcess());
  const Status status = CatchOutOfMemory([&] {
    constexpr size_t kRunsForEachThread = 8;  // So that threads seldom wait for the last.
    const size_t run_rows = FramedRun::kUsualBytes / (row_bytes_ + 1) + 1;
    const size_t runs = (end - *row + run_rows - 1) / run_rows;
    Round round{encode, *row, end, run_rows,
                std::vector<FramedRun>(std::min(runs, kRunsForEachThread * ThreadLimit()))};
    {
      Workers::Lock lock = workers_.Acquire();
      round_ = &round;
      while (EncodeRun(lock)) continue;
      round_ = nullptr;
      workers_.Wait(lock, [&] { return round.running == 0; });
      DATAOPS_RETURN_IF_ERROR(failure_);
    }
    const uint64_t bytes_before = stream_bytes_;
    for (size_t run = 0; run < round.taken; ++run) {
      Append(round.runs[run], until_bytes, row);
      if (*row < round.RunEnd(run)) break;
    }
    if (*row > round.begin) row_bytes_ = (stream_bytes_ - bytes_before) / (*row - round.begin);
    return Status();
  });
  return status.ok() ? status : Fail(status);
}

bool FileWriter::EncodeRun(Workers::Lock& lock) {
  if (round_ == nullptr || round_->is_over || round_->taken == round_->runs.size()) return false;
  Round& round = *round_;
  const size_t number = round.taken++;
  const size_t begin = round.begin + number * round.run_rows, end = round.RunEnd(number);
  FramedRun run;  // Not in place, where it would share a cache line with another thread's.
  ++round.running;
  Status status = workers_.Unlocked(lock, [&] {
    round.encode(begin, end, run);
    return Status();
  });
  --round.running;
  round.bytes += run.bytes();
  round.is_over |= run.sizes().size() < end - begin || round.bytes >= AffordableBytes();
  round.runs[number] = std::move(run);
  if (failure_.ok()) failure_ = std::move(status);
  return true;
}

void FileWriter::Append(const FramedRun& run, uint64_t until_bytes, size_t* row) {
  const uint64_t bytes_before = stream_bytes_;
  for (const uint32_t size : run.sizes()) {
    if (stream_bytes_ >= until_bytes) break;
    index_.Add(stream_bytes_ += size, /*damaged=*/false);
    ++*row;
  }
  EndOwnPiece();
  uint64_t left = stream_bytes_ - bytes_before;
  for (const BlockPiece& piece : run.pieces()) {
    std::string_view bytes = piece.bytes.substr(0, left);
    left -= bytes.size();
    while (!bytes.empty()) {
      const size_t part = std::min(bytes.size(), kBlockBytes - filled_);
      pieces_.push_back({piece.memory, bytes.substr(0, part)});
      bytes.remove_prefix(part);
      in_pieces_ = filled_ += part;
      if (filled_ == kBlockBytes) Submit();
    }
  }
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

void FileWriter::EndOwnPiece() {
  if (filled_ == in_pieces_) return;
  pieces_.push_back({block_, {block_->data() + in_pieces_, filled_ - in_pieces_}});
  in_pieces_ = filled_;
}

void FileWriter::Submit() {
  EndOwnPiece();
  Job job{std::exchange(pieces_, {})};
  block_.reset();
  in_pieces_ = filled_ = 0;
  has_new_blocks_ = true;
  const Workers::Lock lock = workers_.Acquire();
  if (failure_.ok()) jobs_.push_back(std::move(job));
  workers_.Wake();
}

Status FileWriter::CatchUp(const Cancelled& cancelled) {
  has_new_blocks_ = false;
  const size_t blocks = 2 * std::max<size_t>(ThreadLimit(), 2);
  return AwaitAtMost(std::min<uint64_t>(blocks, AffordableBytes() / kBlockBytes), cancelled);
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
  const bool compresses = compression_ != Compression::kNone;
  if (!is_writing_ && !jobs_.empty() && (!compresses || jobs_.front().compressed)) {
    is_writing_ = true;
    Job taken = std::move(jobs_.front());
    status = workers_.Unlocked(lock, [&] {
      const Job job = std::move(taken);  // Its memory is freed without the lock.
      return Write(job);
    });
    is_writing_ = false;
    jobs_.pop_front();
    jobs_taken_ -= compresses;
  } else if (compresses && jobs_taken_ < jobs_.size()) {
    Job& job = jobs_[jobs_taken_++];
    CompressedBlock compressed;
    status = workers_.Unlocked(lock, [&] {
      compressed = Compress(compression_, Join(std::move(job.pieces)).bytes);
      return Status();
    });
    job.compressed = std::move(compressed);
  } else {
    return EncodeRun(lock);
  }
  if (failure_.ok()) failure_ = std::move(status);
  return true;
}

Status FileWriter::Write(const Job& job) {
  if (!job.compressed) {
    std::vector<std::string_view> parts;
    for (const BlockPiece& piece : job.pieces) parts.push_back(piece.bytes);
    return file_.Write(parts);
  }
  if (wrapper_.stream_bytes() > 0) points_.push_back(wrapper_.NextPoint(file_.size()));
  wrapper_.Add(*job.compressed);
  return file_.Write({job.compressed->bytes});
}

Status FileWriter::Finish(const FileSystem& files, const Cancelled& cancelled, std::string* index) {
  DATAOPS_RETURN_IF_ERROR(workers_.CheckProcess());
  if (filled_ > 0) Submit();
  DATAOPS_RETURN_IF_ERROR(AwaitAtMost(0, cancelled));
  DATAOPS_RETURN_IF_ERROR(file_.Write({wrapper_.Trailer()}));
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
