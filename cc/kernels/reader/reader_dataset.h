// The dataset of records behind both TFRecord ops, which reader_kernels.cc creates. Each iterator
// drives a RecordReader of the core.
#ifndef CC_KERNELS_READER_READER_DATASET_H_
#define CC_KERNELS_READER_READER_DATASET_H_

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cc/core/reader/record_reader.h"
#include "cc/kernels/common/dataset_support.h"

namespace dataops {

// Lets a batch take its records straight from the reader, with no tensor for each.
class RecordBatchReader {
 public:
  // Like RecordReader::Read.
  virtual absl::Status ReadBatch(IteratorContext* ctx, size_t size, RecordBatch* batch) = 0;

 protected:
  ~RecordBatchReader() = default;
};

// Its input dataset gives names, or numbers in the list. With none, it reads the list in order.
class ReaderDataset final : public PluginDataset {
 public:
  ReaderDataset(tf::OpKernelContext* ctx, ReaderOptions options, bool infinite_with_files = false);

  int64_t CardinalityInternal(tf::data::CardinalityOptions) const override;
  absl::Status Get(tf::OpKernelContext* ctx, int64_t index,
                   std::vector<Tensor>* element) const override;
  // The records numbered from `first`, of which there must be `count`.
  absl::Status GetRange(tf::OpKernelContext* ctx, int64_t first, int64_t count,
                        RecordBatch* batch) const;

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;
  void CountRecords(tf::OpKernelContext* ctx);

  const ReaderOptions options_;
  const bool infinite_with_files_;
  // If the cardinality is known: the files that sharding has left, and the records before each.
  std::vector<size_t> files_;
  std::vector<int64_t> records_before_;
  mutable std::once_flag catalog_made_;
  mutable std::optional<Catalog> catalog_;
};

}  // namespace dataops

#endif  // CC_KERNELS_READER_READER_DATASET_H_
