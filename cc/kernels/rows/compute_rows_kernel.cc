// Evaluates a fusion::Formula for each row of some columns, straight into the resulting columns.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "cc/core/fusion/formula.h"
#include "cc/kernels/common/op_inputs.h"
#include "cc/kernels/rows/column_allocator.h"
#include "cc/kernels/rows/columns.h"
#include "cc/kernels/rows/parallel_rows.h"

namespace dataops {
namespace {

// Gives the formula one row of a column, or the whole of a constant.
class FormulaInput {
 public:
  Status Open(const Tensor& tensor, const Column* column) {
    tensor_ = &tensor;
    column_ = column;
    const auto sizes = tensor.shape().dim_sizes();
    const bool is_stacked = column != nullptr && !column->is_ragged();
    const auto dtype = decode::DTypeNumbered(tensor.dtype());
    if (!(dtype || is_text()) || !shape_.Assign({sizes.begin() + is_stacked, sizes.end()}))
      return Status(Code::kUnimplemented, "a formula does not take such a tensor");
    dtype_ = dtype.value_or(decode::DType::kUint8);
    if (column != nullptr && tensor.dim_size(0) > 0) step_ = tensor.NumElements() / sizes[0];
    return {};
  }

  void Read(int64_t row, fusion::Value* value) const {
    fusion::Shape shape = shape_;
    const int64_t start = column_ ? column_->start(row) : 0;
    if (column_ && column_->is_ragged()) shape.dims[0] = column_->start(row + 1) - start;
    if (!is_text()) {
      const char* const data = static_cast<const char*>(tensor_->data());
      *value = fusion::Value::Over(dtype_, shape, data + start * step_ * InfoOf(dtype_).size);
      return;
    }
    const tstring* const first = static_cast<const tstring*>(tensor_->data()) + start * step_;
    value->is_text = true;
    value->shape = shape;
    value->strings.assign(first, first + shape.elements());
  }

 private:
  bool is_text() const { return tensor_->dtype() == tf::DT_STRING; }

  const Tensor* tensor_ = nullptr;
  const Column* column_ = nullptr;
  decode::DType dtype_ = decode::DType::kUint8;
  fusion::Shape shape_;
  int64_t step_ = 0;  // Elements for each place along the first dimension.
};

class ComputeRowsKernel : public tf::OpKernel {
 public:
  explicit ComputeRowsKernel(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ReadAttributes(ctx));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, WithoutBadAlloc([&] { return ComputeBatch(ctx); }));
  }

 private:
  struct Result {
    size_t value = 0;
    int output = 0;
    decode::DType dtype = decode::DType::kUint8;
    tf::PartialTensorShape row_shape;
    bool is_ragged = false;
  };
  // Where a result's rows go in one batch.
  struct Target {
    fusion::Shape shape;  // Of a row. A ragged one's first size is 1 here.
    int64_t* splits = nullptr;
    char* data = nullptr;
  };
  using RowTask = std::function<Status(int64_t row, fusion::Evaluator& evaluator)>;

  absl::Status ReadAttributes(tf::OpKernelConstruction* ctx) {
    std::vector<std::string> lines;
    std::vector<int64_t> values;
    std::vector<tf::PartialTensorShape> shapes;
    std::vector<bool> ragged;
    tf::DataTypeVector constants;
    TF_RETURN_IF_ERROR(ctx->GetAttr("formula", &lines));
    TF_RETURN_IF_ERROR(ctx->GetAttr("result_values", &values));
    TF_RETURN_IF_ERROR(ctx->GetAttr("row_shapes", &shapes));
    TF_RETURN_IF_ERROR(ctx->GetAttr("constant_types", &constants));
    TF_RETURN_IF_ERROR(ctx->GetAttr("ragged_columns", &ragged_columns_));
    TF_RETURN_IF_ERROR(ctx->GetAttr("ragged_results", &ragged));
    TF_RETURN_IF_ERROR(ctx->GetAttr("shapes_only", &shapes_only_));
    const size_t inputs = ragged_columns_.size() + constants.size();
    TF_RETURN_IF_ERROR(ToTf(fusion::Formula::Parse(lines, inputs, &formula_)));
    const auto mismatch = [] {
      return InvalidArgument("result_types, result_values, ragged_results and row_shapes disagree");
    };
    if (values.size() != shapes.size() || values.size() != ragged.size()) return mismatch();
    int output = 0;
    for (size_t i = 0; i < values.size(); output += 1 + ragged[i++]) {
      if (output + 1 + ragged[i] >= num_outputs()) return mismatch();
      const auto dtype = decode::DTypeNumbered(output_type(output));
      const size_t value = values[i];
      if (!dtype || value >= formula_.values() ||
          (ragged[i] && (shapes[i].dims() < 1 || output_type(output + 1) != tf::DT_INT64)))
        return mismatch();
      results_.push_back({value, output, *dtype, shapes[i], ragged[i]});
    }
    needed_to_measure_ = formula_.NeededFor({});
    needed_to_write_ = shapes_only_ ? formula_.NeededFor({values.begin(), values.end()})
                                    : std::vector<bool>(formula_.values(), true);
    return output + 1 == num_outputs() ? absl::OkStatus() : mismatch();
  }

  absl::Status ComputeBatch(tf::OpKernelContext* ctx) {
    constexpr int64_t kMostRows = 1 << 24;
    int64_t rows = 0;
    tf::OpInputList given, constants;
    TF_RETURN_IF_ERROR(ReadScalar(ctx, "rows", &rows));
    TF_RETURN_IF_ERROR(ctx->input_list("columns", &given));
    TF_RETURN_IF_ERROR(ctx->input_list("constants", &constants));
    if (rows > kMostRows) return InvalidArgument("a batch has more than ", kMostRows, " rows");
    std::vector<Tensor> tensors;
    size_t bytes = 0;
    for (const Tensor& tensor : given) bytes += tensors.emplace_back(tensor).TotalBytes();
    std::vector<Column> columns;
    TF_RETURN_IF_ERROR(Column::Split(tensors, ragged_columns_, rows, &columns));
    std::vector<FormulaInput> inputs;
    for (const Column& column : columns)
      TF_RETURN_IF_ERROR(ToTf(inputs.emplace_back().Open(column.values(), &column)));
    for (const Tensor& constant : constants)
      TF_RETURN_IF_ERROR(ToTf(inputs.emplace_back().Open(constant, nullptr)));

    std::vector<Target> targets(results_.size());
    TF_RETURN_IF_ERROR(Measure(ctx, rows, inputs, &targets));
    for (size_t i = 0; i < results_.size(); ++i) {
      Target& target = targets[i];
      std::vector<int64_t> sizes = target.shape.ToVector();
      if (target.splits) sizes.erase(sizes.begin());
      sizes.insert(sizes.begin(), target.splits ? target.splits[rows] : rows);
      Tensor tensor;
      TF_RETURN_IF_ERROR(allocator_.Allocate(output_type(results_[i].output), sizes, {}, &tensor));
      ctx->set_output(results_[i].output, tensor);
      target.data = static_cast<char*>(tensor.data());
      bytes += tensor.TotalBytes();
    }
    ctx->set_output(num_outputs() - 1, Tensor(true));

    const auto write = [&](int64_t row, fusion::Evaluator& evaluator) {
      for (size_t i = 0; i < results_.size(); ++i) {
        const fusion::Value& value = evaluator[results_[i].value];
        auto [shape, splits, data] = targets[i];
        const int64_t offset = (splits ? splits[row] : row) * shape.elements();
        if (splits) shape.dims[0] = splits[row + 1] - splits[row];
        if (value.dtype != results_[i].dtype || !(value.shape == shape)) return OtherShape();
        DATAOPS_RETURN_IF_ERROR(evaluator.Write(results_[i].value, data + offset * value.width()));
      }
      return Status();
    };
    return ForRows(ctx, rows, shapes_only_ ? 0 : bytes, inputs, needed_to_write_, write);
  }

  static Status OtherShape() {
    return Status(Code::kUnimplemented, "a result does not have its declared type and shape");
  }

  // Sets the shapes and splits. What was not declared of a shape is taken from the first row.
  absl::Status Measure(tf::OpKernelContext* ctx, int64_t rows,
                       const std::vector<FormulaInput>& inputs,
                       std::vector<Target>* targets) const {
    int64_t measured = 0;
    for (size_t i = 0; i < results_.size(); ++i) {
      const Result& result = results_[i];
      Target& target = (*targets)[i];
      std::vector<int64_t> sizes;
      for (int axis = 0; axis < result.row_shape.dims(); ++axis)
        sizes.push_back(std::max<int64_t>(result.row_shape.dim_size(axis), 0));
      if (result.is_ragged) {
        Tensor* splits = nullptr;
        TF_RETURN_IF_ERROR(ctx->allocate_output(result.output + 1, {rows + 1}, &splits));
        target.splits = splits->flat<int64_t>().data();
        target.splits[0] = 0;
        sizes[0] = 1;
        measured = rows;
      }
      if (!target.shape.Assign(sizes)) return ToTf(OtherShape());
      if (!result.row_shape.IsFullyDefined() && measured == 0) measured = rows > 0;
    }
    const auto measure = [&](int64_t row, fusion::Evaluator& evaluator) {
      for (size_t i = 0; i < results_.size(); ++i) {
        const fusion::Shape& found = evaluator[results_[i].value].shape;
        auto& [shape, splits, data] = (*targets)[i];
        if (row == 0) {
          if (!results_[i].row_shape.IsCompatibleWith(tf::PartialTensorShape(found.ToVector())))
            return OtherShape();
          shape = found;
          if (splits) shape.dims[0] = 1;
        }
        if (splits && (splits[row + 1] = splits[row] + found[0]) > fusion::kMaxElements)
          return OtherShape();
      }
      return Status();
    };
    return ForRows(ctx, measured, 0, inputs, needed_to_measure_, measure);
  }

  // Evaluates each row and calls `task`. The rows go in order unless they have many `bytes`.
  absl::Status ForRows(tf::OpKernelContext* ctx, int64_t rows, size_t bytes,
                       const std::vector<FormulaInput>& inputs, const std::vector<bool>& needed,
                       const RowTask& task) const {
    constexpr size_t kBytesOfPart = 128 << 10;
    const int64_t parts = std::min<int64_t>(rows, 1 + bytes / kBytesOfPart);
    std::mutex mutex;
    Status failure;
    std::atomic<bool> has_failed = false;
    ForEachRow(ctx, parts, parts, [&](int64_t part) {
      const Status status = CatchOutOfMemory([&] {
        fusion::Evaluator evaluator(formula_, needed);
        const int64_t end = rows * (part + 1) / parts;
        for (int64_t row = rows * part / parts; row < end && !has_failed; ++row) {
          if (IsCancelled(ctx)) return CancelledError();
          for (size_t i = 0; i < inputs.size(); ++i) inputs[i].Read(row, &evaluator[i]);
          DATAOPS_RETURN_IF_ERROR(evaluator.Run());
          DATAOPS_RETURN_IF_ERROR(task(row, evaluator));
        }
        return Status();
      });
      if (status.ok()) return;
      const std::lock_guard lock(mutex);
      if (!has_failed.exchange(true)) failure = status;
    });
    return ToTf(failure);
  }

  fusion::Formula formula_;
  std::vector<bool> ragged_columns_, needed_to_measure_, needed_to_write_;
  std::vector<Result> results_;
  bool shapes_only_ = false;
  ColumnAllocator allocator_;
};

REGISTER_KERNEL_BUILDER(Name("DataOps>ComputeRows").Device(tf::DEVICE_CPU), ComputeRowsKernel);

}  // namespace
}  // namespace dataops
