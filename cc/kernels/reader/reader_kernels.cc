// The kernels of the two TFRecord ops: they check the arguments and create a ReaderDataset.
#include <algorithm>
#include <utility>

#include "cc/core/io/routing.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/reader/reader_dataset.h"

namespace dataops {
namespace {

absl::Status ReadFileList(tf::OpKernelContext* ctx, FileList* list) {
  const Tensor *names = nullptr, *offsets = nullptr;
  TF_RETURN_IF_ERROR(ReadFilenames(ctx, &list->paths));
  TF_RETURN_IF_ERROR(ctx->input("filenames", &names));
  TF_RETURN_IF_ERROR(ctx->input("byte_offsets", &offsets));
  const size_t given = offsets->NumElements();
  if (offsets->dims() != names->dims() || (given > 0 && given < list->paths.size())) {
    return InvalidArgument("byte_offsets must be empty or hold one offset for each file, but has ",
                           "shape ", offsets->shape().DebugString(), " and filenames has shape ",
                           names->shape().DebugString());
  }
  for (size_t file = 0; file < list->paths.size(); ++file) {
    const int64_t offset = given > 0 ? offsets->flat<int64_t>()(file) : 0;
    if (offset < 0) {
      return InvalidArgument("byte_offsets must not be negative, but is ", offset, " for ",
                             list->paths[file]);
    }
    list->offsets.push_back(offset);
  }
  return absl::OkStatus();
}

absl::Status ReadFormat(tf::OpKernelContext* ctx, ReaderOptions* options) {
  constexpr int64_t kSmallestBlock = 4 << 10, kLargestBlock = 64 << 20;
  tstring compression;
  int64_t buffer_size = 0;
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "compression_type", &compression));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "buffer_size", &buffer_size));
  if (buffer_size < -1) return InvalidArgument("buffer_size must be -1 or more, got ", buffer_size);
  if (buffer_size > 0)
    options->block_bytes = std::clamp(buffer_size, kSmallestBlock, kLargestBlock);
  return ToTf(ParseCompression(compression, &options->compression.emplace()));
}

absl::Status ReadIndex(tf::OpKernelContext* ctx, const IndexOptions& options, FileList* list) {
  TF_RETURN_IF_ERROR(ReadManifest(ctx, list->paths, &list->manifest));
  Catalog catalog(AnyFileSystem(), list->manifest, options);
  for (size_t file = 0; file < list->paths.size(); ++file) {
    TF_RETURN_IF_ERROR(ToTf(catalog.SlotAt(file, list->offsets[file], CancelledBy(ctx),
                                           &list->first_slots.emplace_back())));
  }
  return absl::OkStatus();
}

// The documented op, with TensorFlow's signature.
class StockSignatureKernel : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    auto list = std::make_shared<FileList>();
    ReaderOptions options;
    OP_REQUIRES_OK(ctx, ReadFileList(ctx, list.get()));
    OP_REQUIRES_OK(ctx, ReadFormat(ctx, &options));
    options.list = std::move(list);
    *output = new ReaderDataset(ctx, std::move(options));
  }
};

// The op behind `TFRecordDataset`.
class ReaderKernel : public tf::data::DatasetOpKernel {
 public:
  explicit ReaderKernel(tf::OpKernelConstruction* ctx) : DatasetOpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("detect_compression", &detect_compression_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("indexed", &indexed_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("block_length", &block_length_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("infinite_with_files", &infinite_with_files_));
  }

  void MakeDataset(tf::OpKernelContext* ctx, DatasetBase** output) override {
    auto list = std::make_shared<FileList>();
    ReaderOptions options;
    int64_t parallel_reads = 0;
    OP_REQUIRES_OK(ctx, ReadFileList(ctx, list.get()));
    OP_REQUIRES_OK(ctx, ReadFormat(ctx, &options));
    OP_REQUIRES_OK(ctx, ReadIndexOptions(ctx, &options.index));
    OP_REQUIRES_OK(ctx, ReadDamagePolicy(ctx, &options.policy));
    OP_REQUIRES_OK(ctx, ReadScalar(ctx, "num_parallel_reads", &parallel_reads));
    OP_REQUIRES(ctx, parallel_reads > 0 || parallel_reads == tf::data::model::kAutotune,
                InvalidArgument("num_parallel_reads must be positive or tf.data.AUTOTUNE, got ",
                                parallel_reads));
    if (indexed_) OP_REQUIRES_OK(ctx, ReadIndex(ctx, options.index, list.get()));
    if (detect_compression_) options.compression.reset();
    // One file at a time already uses every core, and its order is the same on any machine.
    options.cycle_length = std::max<int64_t>(parallel_reads, 1);
    options.block_length = block_length_;
    options.list = std::move(list);
    *output = new ReaderDataset(ctx, std::move(options), infinite_with_files_);
  }

 private:
  bool detect_compression_ = false;
  bool indexed_ = false;
  bool infinite_with_files_ = false;
  int64_t block_length_ = 1;
};

REGISTER_KERNEL_BUILDER(Name("TFRecordDatasetV900").Device(tf::DEVICE_CPU), ReaderKernel);
REGISTER_KERNEL_BUILDER(Name("TFRecordDatasetV901").Device(tf::DEVICE_CPU), StockSignatureKernel);

}  // namespace

}  // namespace dataops
