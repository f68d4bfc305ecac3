// The kernel of the maps that `optimize` rewrites: applies a function to a whole batch if it can,
// and row by row if not.
#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/common/origins.h"
#include "cc/kernels/rows/column_builder.h"
#include "cc/kernels/rows/parallel_rows.h"
#include "tensorflow/core/framework/function.h"
#include "tensorflow/core/framework/resource_mgr.h"

namespace dataops {
namespace {

// A function that runs wholly on the thread that calls it, so that waiting for it starves no pool.
class InlineFunction {
 public:
  explicit InlineFunction(tf::NameAttrList function) : function_(std::move(function)) {}

  absl::Status Call(tf::OpKernelContext* ctx, std::vector<Tensor> arguments,
                    const tf::OpInputList& captures, std::vector<Tensor>* results) {
    tf::FunctionLibraryRuntime::Handle handle;
    TF_RETURN_IF_ERROR(Instantiate(ctx->function_library(), &handle));
    for (const Tensor& captured : captures) arguments.push_back(captured);
    Runner here = [](const std::function<void()>& task) { task(); };
    tf::FunctionLibraryRuntime::Options options;
    // Each call has its own step, since resources such as TensorArrays are named by it.
    tf::ScopedStepContainer step(options.step_id, [ctx](const std::string& name) {
      ctx->resource_manager()->Cleanup(name).IgnoreError();
    });
    options.step_container = &step;
    // A PartitionedCall that fails cancels its manager, which must not stop the other rows.
    std::optional<tf::CancellationManager> cancellation;
    if (tf::CancellationManager* parent = ctx->cancellation_manager()) {
      options.cancellation_manager = &cancellation.emplace(parent);
    }
    options.runner = &here;
    options.run_all_kernels_inline = true;
    return ctx->function_library()->RunSync(std::move(options), handle, arguments, results);
  }

 private:
  absl::Status Instantiate(tf::FunctionLibraryRuntime* library,
                           tf::FunctionLibraryRuntime::Handle* handle) {
    if (library == nullptr) return absl::InternalError("there is no function library");
    const std::lock_guard lock(mutex_);
    if (const auto known = handles_.find(library); known != handles_.end()) {
      *handle = known->second;
      return absl::OkStatus();
    }
    tf::FunctionLibraryRuntime::InstantiateOptions options;
    options.executor_type = "SINGLE_THREADED_EXECUTOR";
    TF_RETURN_IF_ERROR(
        library->Instantiate(function_.name(), tf::AttrSlice(&function_.attr()), options, handle));
    handles_[library] = *handle;
    return absl::OkStatus();
  }

  const tf::NameAttrList function_;
  std::mutex mutex_;
  std::map<tf::FunctionLibraryRuntime*, tf::FunctionLibraryRuntime::Handle> handles_;
};

class MapRowsKernel : public tf::OpKernel {
 public:
  explicit MapRowsKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    tf::NameAttrList row_function;
    std::vector<tf::NameAttrList> batch_function;
    OP_REQUIRES_OK(ctx, ctx->GetAttr("row_function", &row_function));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("batch_function", &batch_function));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("ragged_columns", &ragged_columns_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("ragged_results", &ragged_results_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("row_shapes", &row_shapes_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("keep_errors", &keep_errors_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("in_order", &in_order_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("origin_tensors", &origin_tensors_));
    const size_t splits = std::count(ragged_results_.begin(), ragged_results_.end(), true);
    OP_REQUIRES(ctx,
                row_shapes_.size() == ragged_results_.size() &&
                    ragged_results_.size() + splits + 1 == static_cast<size_t>(num_outputs()),
                InvalidArgument("result_types, ragged_results and row_shapes disagree"));
    row_function_.emplace(row_function);
    if (!batch_function.empty()) batch_function_.emplace(batch_function.front());
    tries_batches_ = batch_function_.has_value();
  }

  void Compute(tf::OpKernelContext* ctx) override { OP_REQUIRES_OK(ctx, Map(ctx)); }

 private:
  absl::Status Map(tf::OpKernelContext* ctx) {
    int64_t rows = 0;
    tf::OpInputList inputs, captures;
    TF_RETURN_IF_ERROR(ReadScalar(ctx, "rows", &rows));
    TF_RETURN_IF_ERROR(ctx->input_list("columns", &inputs));
    TF_RETURN_IF_ERROR(ctx->input_list("batch_captures", &captures));
    std::vector<Tensor> arguments = {ctx->input(0)}, results;
    for (int i = 0; i < inputs.size() - origin_tensors_; ++i) arguments.push_back(inputs[i]);
    std::vector<Column> columns;
    TF_RETURN_IF_ERROR(
        Column::Split(absl::MakeConstSpan(arguments).subspan(1), ragged_columns_, rows, &columns));

    Tensor errors(tf::DT_STRING, tf::TensorShape({0}));
    const bool at_once = rows > 0 && tries_batches_;
    absl::Status batched;
    if (at_once) {
      const LentThreads lent(ctx);
      batched = batch_function_->Call(ctx, std::move(arguments), captures, &results);
      ++batches_tried_;
    }
    if (!at_once || !batched.ok()) {
      // Only the rows themselves can tell which of them is bad, and in what way.
      results.clear();
      TF_RETURN_IF_ERROR(MapRowByRow(ctx, rows, columns, &results, &errors));
      if (at_once && errors.NumElements() == 0 && ShouldGiveUp(batched) &&
          tries_batches_.exchange(false)) {
        LogWarning("a map goes on record by record, because it failed on a whole batch: " +
                   std::string(batched.message()));
      }
    }
    results.push_back(std::move(errors));
    if (results.size() != static_cast<size_t>(num_outputs())) return WrongResults();
    for (int i = 0; i < num_outputs(); ++i) {
      if (results[i].dtype() != output_type(i)) return WrongResults();
      ctx->set_output(i, std::move(results[i]));
    }
    return absl::OkStatus();
  }

  // For a batch that failed though its rows did not. A few unusual images are no reason to.
  bool ShouldGiveUp(const absl::Status& error) {
    if (!absl::IsUnimplemented(error)) return true;
    const int64_t declined = ++batches_declined_;
    return declined >= 3 && declined * 4 > batches_tried_;
  }

  absl::Status MapRowByRow(tf::OpKernelContext* ctx, int64_t rows,
                           const std::vector<Column>& columns, std::vector<Tensor>* results,
                           Tensor* errors) {
    constexpr int64_t kMostRows = 1 << 24;
    if (rows > kMostRows) return InvalidArgument("a batch has more than ", kMostRows, " rows");
    tf::OpInputList captures;
    TF_RETURN_IF_ERROR(ctx->input_list("row_captures", &captures));
    std::deque<ColumnBuilder> builders;
    for (size_t i = 0, output = 0; i < row_shapes_.size(); output += 1 + ragged_results_[i++]) {
      builders.emplace_back(output_type(output), row_shapes_[i], ragged_results_[i], rows,
                            &allocator_);
    }
    const auto map_row = [&](int64_t row) -> absl::Status {
      if (IsCancelled(ctx)) return ToTf(CancelledError());
      std::vector<Tensor> arguments(columns.size()), values;
      for (size_t i = 0; i < columns.size(); ++i) {
        TF_RETURN_IF_ERROR(columns[i].ViewRow(row, &arguments[i]));
      }
      TF_RETURN_IF_ERROR(row_function_->Call(ctx, std::move(arguments), captures, &values));
      if (values.size() != builders.size()) return WrongResults();
      for (size_t i = 0; i < values.size(); ++i) {
        TF_RETURN_IF_ERROR(builders[i].Put(row, std::move(values[i])));
      }
      return absl::OkStatus();
    };

    std::mutex mutex;
    std::map<int64_t, absl::Status> failures;
    std::atomic<int64_t> last_wanted = rows;  // An earlier row's error would come first.
    const auto work = [&](int64_t row) {
      if (row > last_wanted) return;
      absl::Status status = map_row(row);
      if (status.ok()) return;
      const std::lock_guard lock(mutex);
      failures[row] = std::move(status);
      if (!keep_errors_) last_wanted = failures.begin()->first;
    };
    ForEachRow(ctx, rows, in_order_ ? 1 : rows, work);

    if (!failures.empty()) {
      if (!keep_errors_ || IsCancelled(ctx)) {
        const auto& [row, status] = *failures.begin();
        return NameRecord(ctx, row, status);
      }
      TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_STRING, {rows}, errors));
      for (const auto& [row, status] : failures)
        errors->flat<tstring>()(row) = EncodeRowError(status);
    }
    for (ColumnBuilder& builder : builders) TF_RETURN_IF_ERROR(builder.Finish(results));
    return absl::OkStatus();
  }

  absl::Status NameRecord(tf::OpKernelContext* ctx, int64_t row, const absl::Status& error) const {
    tf::OpInputList inputs;
    TF_RETURN_IF_ERROR(ctx->input_list("columns", &inputs));
    std::vector<Tensor> tensors;
    for (int i = inputs.size() - 1; i >= 0 && i >= inputs.size() - origin_tensors_; --i)
      tensors.push_back(inputs[i]);
    return WithOrigin(error, tensors, row);
  }

  static absl::Status WrongResults() {
    return InvalidArgument("a function's results do not match result_types");
  }

  std::optional<InlineFunction> row_function_, batch_function_;
  std::vector<bool> ragged_columns_, ragged_results_;
  std::vector<tf::PartialTensorShape> row_shapes_;
  ColumnAllocator allocator_;
  bool keep_errors_ = false;
  bool in_order_ = false;
  int64_t origin_tensors_ = 0;
  std::atomic<bool> tries_batches_ = false;
  std::atomic<int64_t> batches_tried_ = 0, batches_declined_ = 0;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>MapRows").Device(tf::DEVICE_CPU), MapRowsKernel);
REGISTER_KERNEL_BUILDER(Name("DataOps>StatefulMapRows").Device(tf::DEVICE_CPU), MapRowsKernel);

}  // namespace
}  // namespace dataops
