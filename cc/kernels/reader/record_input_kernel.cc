// RecordInput: batches from an endless shuffled stream that the kernel owns.
#include <mutex>
#include <optional>

#include "absl/strings/str_split.h"
#include "cc/core/io/remote_files.h"
#include "cc/core/io/routing.h"
#include "cc/core/reader/record_shuffler.h"
#include "cc/kernels/strings/tstring_store.h"

namespace dataops {
namespace {

constexpr int64_t kLargestBatch = 1 << 24;
constexpr int64_t kMostParallelFiles = 1 << 16;

Status Match(const std::string& patterns, std::vector<std::string>* paths) {
  DATAOPS_RETURN_IF_ERROR(CheckPath(patterns));
  paths->clear();
  for (const absl::string_view pattern : absl::StrSplit(patterns, ',', absl::SkipEmpty())) {
    if (IsRemote(std::string(pattern))) {
      const Status matched = MatchRemote(std::string(pattern), paths);
      if (matched.ok()) continue;
      if (matched.code() != Code::kUnimplemented) return matched;
    }
    std::vector<std::string> matches;
    const absl::Status status =
        tf::Env::Default()->GetMatchingPaths(std::string(pattern), &matches);
    if (!absl::IsNotFound(status)) DATAOPS_RETURN_IF_ERROR(FromTf(status));
    paths->insert(paths->end(), matches.begin(), matches.end());
  }
  return paths->empty() ? Error(Code::kNotFound, "no file matches \"", patterns, "\"") : Status();
}

class RecordInputKernel : public tf::OpKernel {
 public:
  explicit RecordInputKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    std::string patterns, compression;
    int64_t seed = 0, buffer_size = 0, parallelism = 0;
    float shift_ratio = 0;
    OP_REQUIRES_OK(ctx, ctx->GetAttr("file_pattern", &patterns));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("file_random_seed", &seed));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("file_shuffle_shift_ratio", &shift_ratio));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("file_buffer_size", &buffer_size));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("file_parallelism", &parallelism));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("batch_size", &batch_size_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("compression_type", &compression));
    OP_REQUIRES(
        ctx, batch_size_ >= 0 && batch_size_ <= kLargestBatch,
        InvalidArgument("batch_size must be from 0 to ", kLargestBatch, ", got ", batch_size_));
    OP_REQUIRES(ctx, parallelism > 0 && parallelism <= kMostParallelFiles,
                InvalidArgument("file_parallelism must be from 1 to ", kMostParallelFiles, ", got ",
                                parallelism));
    OP_REQUIRES(ctx, buffer_size != 0,
                InvalidArgument("file_buffer_size must be positive, or -1 for no limit"));
    ShufflerOptions options;
    OP_REQUIRES_OK(ctx, ToTf(ParseCompression(compression, &options.compression)));
    options.seed = seed;
    options.shift_ratio = shift_ratio >= 0 && shift_ratio < 1 ? shift_ratio : 0;
    options.buffer_records = buffer_size;  // A negative one becomes more than any epoch holds.
    options.cycle_length = parallelism;
    const auto list = [patterns](std::vector<std::string>* paths) {
      return Match(patterns, paths);
    };
    shuffler_.emplace(AnyFileSystem(), options, list, &StoreCopy);
  }

  void Compute(tf::OpKernelContext* ctx) override {
    Tensor* records = nullptr;
    OP_REQUIRES_OK(ctx, ctx->allocate_output(0, {batch_size_}, &records));
    const std::lock_guard lock(mutex_);
    OP_REQUIRES_OK(
        ctx, ToTf(shuffler_->Next(batch_size_, CancelledBy(ctx), records->flat<tstring>().data())));
  }

 private:
  int64_t batch_size_ = 0;
  std::mutex mutex_;
  std::optional<RecordShuffler<tstring>> shuffler_;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>RecordInput").Device(tf::DEVICE_CPU), RecordInputKernel);

}  // namespace

}  // namespace dataops
