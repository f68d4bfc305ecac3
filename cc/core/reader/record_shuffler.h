// The endless shuffled stream behind RecordInput. Its order depends on the seed alone.
#ifndef CC_CORE_READER_RECORD_SHUFFLER_H_
#define CC_CORE_READER_RECORD_SHUFFLER_H_

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cc/core/base/random.h"
#include "cc/core/reader/record_reader.h"

namespace dataops {

struct ShufflerOptions {
  uint64_t seed = 0;
  double shift_ratio = 0;  // In [0, 1).
  size_t buffer_records = 1;
  size_t cycle_length = 1;
  Compression compression = Compression::kNone;
};

// `String` is the caller's type of record, so that a record is copied only once.
template <typename String>
class RecordShuffler {
 public:
  using ListFiles = std::function<Status(std::vector<std::string>*)>;  // Called once an epoch.
  using Copy = void (*)(std::string_view, String*);

  RecordShuffler(FileSystemRef files, const ShufflerOptions& options, ListFiles list, Copy copy)
      : files_(std::move(files)), options_(options), list_(std::move(list)), copy_(copy) {}

  // After a failed read, the next call tries again. Any other error but cancellation repeats for
  // ever: going on would break "each record once".
  Status Next(size_t count, const Cancelled& cancelled, String* out) {
    DATAOPS_RETURN_IF_ERROR(failure_);
    const Status status = CatchOutOfMemory([&] { return Draw(count, cancelled); });
    if (status.code() != Code::kCancelled && !IsRetried(status)) failure_ = status;
    DATAOPS_RETURN_IF_ERROR(status);
    std::move(drawn_.begin(), drawn_.end(), out);
    drawn_.clear();
    return {};
  }

 private:
  static constexpr size_t kRecordsPerRead = 64;

  // Running out of memory may have cost a record.
  static bool IsRetried(const Status& error) {
    return IsTransient(error) && error.code() != Code::kResourceExhausted;
  }

  Status Draw(size_t count, const Cancelled& cancelled) {
    while (drawn_.size() < count) {
      if (buffer_.empty() && !reader_) DATAOPS_RETURN_IF_ERROR(StartEpoch());
      while (reader_ && buffer_.size() < options_.buffer_records) {
        DATAOPS_RETURN_IF_ERROR(Admit(cancelled));
      }
      if (buffer_.empty()) continue;
      String& chosen = buffer_[random_.Below(buffer_.size())];
      drawn_.push_back(std::move(chosen));
      if (&chosen != &buffer_.back()) chosen = std::move(buffer_.back());
      buffer_.pop_back();
    }
    return {};
  }

  Status StartEpoch() {
    DATAOPS_RETURN_IF_ERROR(list_(&paths_));
    std::sort(paths_.begin(), paths_.end());
    random_ = Random(HashPair(options_.seed, epochs_++));
    random_.Shuffle(&paths_);
    const auto shift = static_cast<size_t>(options_.shift_ratio * paths_.size());
    std::rotate(paths_.begin(), paths_.begin() + shift, paths_.end());
    next_path_ = 0;
    epoch_is_empty_ = true;
    ReaderOptions options;
    options.compression = options_.compression;
    options.cycle_length = options_.cycle_length;
    options.max_attempts = UINT64_MAX;
    reader_.emplace(files_, std::move(options));
    return {};
  }

  // Moves one record into the buffer, or ends the epoch's reading.
  Status Admit(const Cancelled& cancelled) {
    if (admitted_ == read_.records.size()) {
      DATAOPS_RETURN_IF_ERROR(std::exchange(read_error_, {}));
      const auto next_file = [this](std::optional<FileName>* name) {
        if (next_path_ < paths_.size()) *name = {FileName::kUnlisted, paths_[next_path_++]};
        return Status();
      };
      read_.clear();
      admitted_ = 0;
      const size_t count =
          std::min(kRecordsPerRead, options_.buffer_records);  // They may be large.
      const Status status = reader_->Read({next_file, cancelled}, count, &read_);
      if (status.code() == Code::kCancelled) return status;
      read_error_ = status;
    }
    if (admitted_ < read_.records.size()) {
      copy_(read_.records[admitted_++], &buffer_.emplace_back());
      epoch_is_empty_ = false;
      return {};
    }
    DATAOPS_RETURN_IF_ERROR(std::exchange(read_error_, {}));
    reader_.reset();
    if (!epoch_is_empty_) return {};
    return Error(Code::kInvalidArgument, "the ", paths_.size(), " file(s) that match file_pattern ",
                 "are all empty, so there is no record to repeat");
  }

  const FileSystemRef files_;
  const ShufflerOptions options_;
  const ListFiles list_;
  const Copy copy_;
  uint64_t epochs_ = 0;
  Random random_{0};
  std::vector<std::string> paths_;
  size_t next_path_ = 0;
  bool epoch_is_empty_ = true;
  std::optional<RecordReader> reader_;
  RecordBatch read_;
  size_t admitted_ = 0;  // Of read_.
  Status read_error_;    // It follows the records of read_.
  std::vector<String> buffer_;
  std::vector<String> drawn_;  // Outlasts a cancelled call.
  Status failure_;
};

}  // namespace dataops

#endif  // CC_CORE_READER_RECORD_SHUFFLER_H_
