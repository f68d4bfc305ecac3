#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "cc/kernels/common/support.h"
#include "cc/kernels/parse/example_parser.h"
#include "cc/kernels/strings/tstring_store.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow/core/util/work_sharder.h"

namespace dataops {
namespace {

// Waking a thread costs about as much as parsing a quarter of this.
constexpr size_t kBytesPerThread = 256 << 10;
constexpr size_t kPiecesPerThread = 8;

void RunOnPool(tf::thread::ThreadPool* pool, size_t threads, size_t rows, const RowWork& work) {
  const auto shared =
      std::make_shared<SharedRows>(rows, std::min(rows, threads * kPiecesPerThread), work);
  // With fewer helpers the work still gets done, and those already started must be waited for.
  static_cast<void>(CatchOutOfMemory([&] {
    for (size_t i = 1; i < threads; ++i) pool->Schedule([shared] { shared->Work(); });
    return Status();
  }));
  shared->Work();
  shared->Wait();
}

class ParseExampleKernel : public tf::OpKernel {
 public:
  explicit ParseExampleKernel(tf::OpKernelConstruction* context) : OpKernel(context) {
    auto layout = ExampleLayout::Create(context->def());
    OP_REQUIRES_OK(context, layout.status());
    layout_ = *std::move(layout);
    OP_REQUIRES(
        context, layout_->output_dtypes() == output_types(),
        InvalidArgument("num_sparse must be ", layout_->plan().features().sparse.size(),
                        ", and every other count of outputs must be the number of its keys"));
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, ToTf(CatchOutOfMemory([&] { return FromTf(Parse(context)); })));
  }

 private:
  static constexpr int kFirstDefault = 2;

  absl::Status Parse(tf::OpKernelContext* context) const {
    const Tensor& serialized = context->input(0);
    const Tensor& names = context->input(1);
    if (serialized.dims() > 1) {
      return InvalidArgument("serialized must be a scalar or a vector, found shape ",
                             serialized.shape().DebugString());
    }
    if (names.NumElements() > 0 && names.shape() != serialized.shape()) {
      return InvalidArgument("example_names must have the shape of serialized: expected ",
                             serialized.shape().DebugString(), ", found ",
                             names.shape().DebugString());
    }
    std::vector<Tensor> defaults;
    defaults.reserve(num_inputs() - kFirstDefault);
    for (int i = kFirstDefault; i < num_inputs(); ++i) defaults.push_back(context->input(i));
    const auto parser = ExampleParser::Create(layout_, std::move(defaults));
    TF_RETURN_IF_ERROR(parser.status());

    const tstring* const strings = static_cast<const tstring*>(serialized.data());
    const std::vector<std::string_view> records(strings, strings + serialized.NumElements());
    ParseHooks hooks;
    if (names.NumElements() > 0) {
      hooks.describe_row = [&](size_t row) {
        return Concat("row ", row, " (", static_cast<const tstring*>(names.data())[row], ")");
      };
    }
    hooks.assign_large = [&](size_t row, std::string_view value, tstring* out) {
      ShareOrCopy(strings[row], value, out);
    };
    ShareRows(context, records, &hooks);

    std::vector<Tensor> columns;
    TF_RETURN_IF_ERROR(serialized.dims() == 0 ? (*parser)->ParseSingle(records[0], hooks, &columns)
                                              : (*parser)->Parse(records, hooks, &columns));
    for (int i = 0; i < num_outputs(); ++i) context->set_output(i, std::move(columns[i]));
    return absl::OkStatus();
  }

  static void ShareRows(tf::OpKernelContext* context, const std::vector<std::string_view>& records,
                        ParseHooks* hooks) {
    size_t bytes = 0;
    for (const std::string_view record : records) bytes += record.size();
    const auto* const pool = context->device()->tensorflow_cpu_worker_threads();
    const int allowed = std::max(1, std::min(pool->num_threads, tf::GetPerThreadMaxParallelism()));
    const size_t rows = records.size();
    const size_t threads = std::min({static_cast<size_t>(allowed), rows, bytes / kBytesPerThread});
    if (threads < 2) return;
    hooks->for_rows = [=](const RowWork& work) { RunOnPool(pool->workers, threads, rows, work); };
  }

  std::shared_ptr<const ExampleLayout> layout_;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>ParseExample").Device(tf::DEVICE_CPU), ParseExampleKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>ParseSequenceExample").Device(tf::DEVICE_CPU),
                        ParseExampleKernel);

}  // namespace
}  // namespace dataops
