// Writes one TFRecord file and makes its index, for `write`, RecordWriter and `dataops convert`.
//
// The caller's thread frames single records, and all threads encode and frame runs of rows. The
// caller cuts that stream into blocks of 1 MiB. The thread pool compresses those, and writes them
// in order. Blocks end at fixed offsets, also inside a record: 2.5 MiB of records make blocks of 1,
// 1 and 0.5 MiB. So the file depends on its records alone, and not on threads or timing.
#ifndef CC_CORE_WRITE_FILE_WRITER_H_
#define CC_CORE_WRITE_FILE_WRITER_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/workers.h"
#include "cc/core/index/index_format.h"
#include "cc/core/write/block_codec.h"
#include "cc/core/write/framed_run.h"
#include "cc/core/write/output_file.h"

namespace dataops {

// For one thread at a time. If it is destroyed before Finish, the file is left incomplete.
class FileWriter {
 public:
  static constexpr size_t kBlockBytes = 1 << 20;

  // Adds the records of the rows from `begin` to `end` to `run`, until that is full. It may also
  // stop before a row that it cannot encode. Several threads call it at once.
  using EncodeRows = std::function<void(size_t begin, size_t end, FramedRun& run)>;

  explicit FileWriter(Compression compression);

  Status Create(const std::string& path, bool will_be_synced);

  // Never waits. To bound the memory, call CatchUp whenever has_new_blocks().
  Status Add(std::string_view record);
  // Whether so many more records like the last ones are enough work for AddRows.
  bool IsWorthSharing(size_t rows) const { return rows * row_bytes_ >= 2 * FramedRun::kUsualBytes; }
  // Adds some megabytes of the rows from `*row` to `end`, and advances `*row`. It stops before a
  // row that `encode` refuses, and once stream_bytes() has reached `until_bytes`. It waits for
  // calls of `encode`, all of which have ended when it returns, but never for the disk.
  Status AddRows(const EncodeRows& encode, size_t end, uint64_t until_bytes, size_t* row);
  bool has_new_blocks() const { return has_new_blocks_; }
  // Helps with the work until few blocks are unwritten. It and Finish report any failure so far.
  Status CatchUp(const Cancelled& cancelled);
  // Closes the file and samples it through `files`. The index is for IndexStore::StoreForWritten.
  Status Finish(const FileSystem& files, const Cancelled& cancelled, std::string* index);

  uint64_t stream_bytes() const { return stream_bytes_; }
  // After a failure: its errno, or 0.
  int error_number() const { return file_.error_number(); }

 private:
  struct Job {
    std::vector<BlockPiece> pieces;
    std::optional<CompressedBlock> compressed = std::nullopt;
  };
  // The work of one AddRows. Run i begins at the row begin + i * run_rows.
  struct Round {
    const EncodeRows& encode;
    const size_t begin, end, run_rows;
    std::vector<FramedRun> runs;
    size_t taken = 0, running = 0;
    uint64_t bytes = 0;
    bool is_over = false;  // More runs would be of no use.

    size_t RunEnd(size_t run) const { return std::min(end, begin + (run + 1) * run_rows); }
  };

  void Put(const void* bytes, size_t size);
  void Append(const FramedRun& run, uint64_t until_bytes, size_t* row);
  void EndOwnPiece();
  void Submit();
  Status Fail(const Status& status);
  Status AwaitAtMost(size_t jobs, const Cancelled& cancelled);
  bool DoTask(Workers::Lock& lock);
  bool EncodeRun(Workers::Lock& lock);
  Status Write(const Job& job);

  const Compression compression_;
  std::string path_;

  // Used by the caller's thread only.
  std::vector<BlockPiece> pieces_;  // Of the open block, up to `in_pieces_`.
  BlockRef block_;                  // Has its bytes from there to `filled_`, at those offsets.
  size_t in_pieces_ = 0, filled_ = 0;
  uint64_t row_bytes_ = 0;  // Of a recent record, on average.
  uint64_t stream_bytes_ = 0;
  bool has_new_blocks_ = false;
  IndexWriter index_;

  // These belong to the thread that set `is_writing_`.
  OutputFile file_;
  StreamWrapper wrapper_;
  std::vector<RestartPoint> points_;

  // Guarded by the workers' lock.
  std::deque<Job> jobs_;
  size_t jobs_taken_ = 0;  // So many at the front are compressed, or being compressed.
  bool is_writing_ = false;
  Round* round_ = nullptr;
  Status failure_;

  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_WRITE_FILE_WRITER_H_
