// Reads a sequence of files record by record, and can resume from a checkpoint anywhere. The
// kernels of TFRecordDataset and RecordInput call it.
//
// It interleaves as `Dataset.interleave` does. With files [a1 a2 a3], [b1] and [c1 c2], a
// cycle_length of 2 and a block_length of 1 give a1 b1 a2 a3 c1 c2: b's end uses up a visit, and c
// takes its position in the cycle at the next.
#ifndef CC_CORE_READER_RECORD_READER_H_
#define CC_CORE_READER_RECORD_READER_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/format/read_ahead.h"
#include "cc/core/format/record_batch.h"
#include "cc/core/index/catalog.h"

namespace dataops {

// Files that are known in advance. Checkpoints refer to them by number, so the data may move.
struct FileList {
  std::vector<std::string> paths;
  std::vector<uint64_t> offsets;  // Where reading starts in each.
  // These two are set if the files are indexed.
  std::shared_ptr<const Manifest> manifest;
  std::vector<uint64_t> first_slots;  // The slot at each offset.

  uint64_t SlotsToRead(size_t file) const {
    return manifest->summary(file).slots - first_slots[file];
  }
};

struct FileName {
  static constexpr uint64_t kUnlisted = ~uint64_t{0};

  uint64_t number = kUnlisted;  // In the FileList.
  std::string path;             // If unlisted.
};

struct ReaderOptions {
  std::shared_ptr<const FileList> list = std::make_shared<FileList>();
  std::optional<Compression> compression;  // Unset: found for each file.
  size_t cycle_length = 1;                 // Files that are interleaved.
  size_t block_length = 1;  // Records that a file gives before the next in the cycle does.
  size_t block_bytes = 0;   // 0: chosen to suit cycle_length.
  IndexOptions index;       // Its max_record_bytes also holds without an index.
  DamagePolicy policy;
  uint64_t max_attempts =
      kMaxReadAttempts;         // Of a read with a transient error; then the file ends.
  bool names_are_ready = true;  // They may be asked for before they are needed.
  bool names_may_be_endless = false;
};

// For one thread at a time.
class RecordReader {
 public:
  // What a call needs from its caller.
  struct Caller {
    std::function<Status(std::optional<FileName>*)> next_file;  // Leaves it unset at the end.
    Cancelled cancelled;
  };

  RecordReader(FileSystemRef files, ReaderOptions options);

  // Appends until `batch` has `size` records or the files end. After an error, what was appended
  // stays, and the next call tries again or goes on past the cause.
  Status Read(const Caller& caller, size_t size, RecordBatch* batch);
  // Passes over up to `count` records. It seeks where the index allows.
  Status Skip(const Caller& caller, size_t count, size_t* skipped);

  Status Save(FieldWriter* fields);
  // For a new reader. If `fields` turns out malformed, its ok() is false.
  Status Restore(FieldReader* fields);

 private:
  // A file that is being read or comes next, or else the error that came instead of its name.
  struct Source {
    FileName name;
    Status error;
    ReadAhead::StreamRef stream;
    FileRef file;  // Set once it has given a chunk.
    Chunk chunk;
    size_t taken = 0;        // Of the chunk's records.
    uint64_t held_in = 0;    // The call whose batch holds the chunk's block.
    uint64_t slots = 0;      // Passed since reading began.
    uint64_t to_replay = 0;  // Slots that were passed before a checkpoint and come again.
    bool may_seek = false;   // Instead of replaying them. It is tried once.
    uint64_t failures = 0;   // Of reads, since the last one that succeeded.
    bool is_intact = true;   // As far as is known.
    // Once it is known. Opening takes it, if checkpoints are being saved.
    std::shared_ptr<std::optional<Fingerprint>> fingerprint =
        std::make_shared<std::optional<Fingerprint>>();
  };
  using SourceRef = std::unique_ptr<Source>;

  Status Advance(const Caller& caller, size_t count, RecordBatch* batch, size_t* done);
  Status FindCurrent(const Caller& caller, Source** source);
  Status AskForNames(const Caller& caller);
  size_t LeftBeforeSwitch(const Source& source) const;
  void Take(Source& source, size_t count, RecordBatch* batch);
  Status PassDamage(Source& source);
  Status Fetch(Source& source, const Cancelled& cancelled);
  Status Seek(Source& source, size_t count, const Cancelled& cancelled, size_t* skipped);
  Status SeekToCheckpoint(Source& source, const Cancelled& cancelled);
  void Reposition(Source& source, uint64_t offset, RestartPointRef from);
  Status End(Source& source);
  void Close(Source& source);

  const std::string& PathOf(const Source& source) const;
  uint64_t StartOf(const Source& source) const;
  void Open(Source& source, std::optional<uint64_t> offset);
  Status SaveSource(Source* source, FieldWriter* fields);
  Status RestoreSource(FieldReader* fields, SourceRef* source);

  const FileSystemRef files_;
  ReaderOptions options_;
  std::optional<Catalog> catalog_;
  std::vector<SourceRef> cycle_;  // A null one takes the next file when it is reached.
  size_t cycle_index_ = 0;
  std::deque<SourceRef> upcoming_;
  size_t sources_ = 0;  // In cycle_ and upcoming_.
  bool names_ended_ = false;
  bool is_being_saved_ = false;
  uint64_t calls_ = 0;
  uint64_t files_without_records_ = 0;  // In a row.
  ReadAhead read_ahead_;
};

}  // namespace dataops

#endif  // CC_CORE_READER_RECORD_READER_H_
