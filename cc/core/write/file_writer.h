// Writes one TFRecord file and makes its index, for `write`, RecordWriter and `dataops convert`.
//
// The caller's thread frames records into blocks of 1 MiB. The thread pool compresses those, and
// writes them in order. Blocks end at fixed offsets, also inside a record: 2.5 MiB of records make
// blocks of 1, 1 and 0.5 MiB. So the file depends on its records alone, and not on timing.
#ifndef CC_CORE_WRITE_FILE_WRITER_H_
#define CC_CORE_WRITE_FILE_WRITER_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/workers.h"
#include "cc/core/index/index_format.h"
#include "cc/core/write/block_codec.h"
#include "cc/core/write/output_file.h"

namespace dataops {

// For one thread at a time. If it is destroyed before Finish, the file is left incomplete.
class FileWriter {
 public:
  static constexpr size_t kBlockBytes = 1 << 20;

  explicit FileWriter(Compression compression);

  Status Create(const std::string& path, bool will_be_synced);

  // Never waits. To bound the memory, call CatchUp whenever has_new_blocks().
  Status Add(std::string_view record);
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
    BlockRef block;
    size_t size;
    std::optional<CompressedBlock> compressed = std::nullopt;
  };

  void Put(const void* bytes, size_t size);
  void Submit();
  Status AwaitAtMost(size_t jobs, const Cancelled& cancelled);
  bool DoTask(Workers::Lock& lock);
  Status Write(const CompressedBlock& block);

  const Compression compression_;
  std::string path_;

  // Used by the caller's thread only.
  BlockRef block_;
  size_t filled_ = 0;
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
  Status failure_;

  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_WRITE_FILE_WRITER_H_
