#include "cc/kernels/parse/example_parser.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cc/core/example/decoder.h"
#include "cc/core/example/errors.h"
#include "cc/kernels/strings/tstring_store.h"

namespace dataops {
namespace {

using example::Layout;

class TstringSink {
 public:
  using String = tstring;

  explicit TstringSink(const ParseHooks& hooks) : hooks_(hooks) {}

  void Assign(size_t row, std::string_view value, tstring* out) const {
    if (__builtin_expect(FitsInline(value), true)) {
      StoreInline(value, out);
    } else if (value.size() >= ParseHooks::kLargeBytes && hooks_.assign_large) {
      hooks_.assign_large(size_t{row}, std::string_view(value.data(), value.size()), out);
    } else {
      StoreOnHeap(value, out);
    }
  }

  void Copy(const tstring& fill, tstring* out) const { StoreCopy(fill, out); }

 private:
  const ParseHooks& hooks_;
};

// One call of the parser: allocates the tensors around the steps of the decoder.
class Batch {
 public:
  Batch(const ExampleParser& parser, absl::Span<const std::string_view> records, bool batched,
        const ParseHooks& hooks, std::vector<Tensor>* outputs)
      : layout_(parser.layout()),
        schema_(layout_.schema(batched)),
        defaults_(parser.dense_defaults()),
        records_(records),
        batched_(batched),
        hooks_(hooks),
        sink_(hooks),
        decoder_(schema_, records.data(), records.size(), sink_),
        outputs_(*outputs) {}

  absl::Status Parse() {
    outputs_.clear();
    outputs_.resize(layout_.output_dtypes().size());
    bool all_fixed = layout_.num_sparse() + layout_.num_ragged() == 0;
    for (size_t c = 0; c < layout_.num_dense(); ++c) {
      if (column(c).layout != Layout::kFixed) {
        all_fixed = false;
        continue;
      }
      // A mistaken shape should be reported as one, not exhaust the memory first.
      if (!records_.empty() && !HasDefault(c) && column(c).width > records_[0].size()) {
        return FirstError();
      }
      TF_RETURN_IF_ERROR(AllocateDense(c));
    }
    TF_RETURN_IF_ERROR(
        ForRows([&](size_t begin, size_t end) { return decoder_.Scan(begin, end); }));
    if (all_fixed) return absl::OkStatus();

    decoder_.Measure();
    for (size_t c = 0; c < layout_.num_dense(); ++c) {
      if (column(c).layout == Layout::kPadded) TF_RETURN_IF_ERROR(AllocateDense(c));
    }
    for (size_t i = 0; i < layout_.num_sparse(); ++i) TF_RETURN_IF_ERROR(AllocateSparse(i));
    for (size_t i = 0; i < layout_.num_ragged(); ++i) TF_RETURN_IF_ERROR(AllocateRagged(i));
    return ForRows([&](size_t begin, size_t end) {
      for (size_t i = 0; i < layout_.num_sparse(); ++i) WriteIndices(i, begin, end);
      return decoder_.Fill(begin, end);
    });
  }

 private:
  const example::Column& column(size_t c) const { return schema_.columns()[c]; }
  int64_t rows() const { return static_cast<int64_t>(records_.size()); }
  bool HasDefault(size_t c) const { return c < defaults_.size() && defaults_[c].NumElements() > 0; }

  template <typename T>
  T* Data(size_t output) const {
    return static_cast<T*>(outputs_[output].data());
  }

  absl::Status Allocate(size_t output, absl::Span<const int64_t> shape) {
    return AllocateTensor(layout_.output_dtypes()[output], shape, &outputs_[output]);
  }

  absl::Status AllocateDense(size_t c) {
    absl::InlinedVector<int64_t, 4> shape;
    if (batched_) shape.push_back(rows());
    const tf::PartialTensorShape& row = layout_.dense_shape(c);
    for (int d = 0; d < row.dims(); ++d) {
      const int64_t size = row.dim_size(d);
      shape.push_back(size >= 0 ? size : decoder_.longest(c) / column(c).width);
    }
    TF_RETURN_IF_ERROR(Allocate(c, shape));
    decoder_.output(c) = {Data<void>(c), HasDefault(c) ? defaults_[c].data() : nullptr};
    return absl::OkStatus();
  }

  absl::Status AllocateSparse(size_t i) {
    const size_t c = layout_.num_dense() + i;
    const size_t values = c + layout_.num_sparse();
    const size_t shape = values + layout_.num_sparse();
    const int64_t count = decoder_.offsets(c).back();
    const int64_t rank = batched_ ? 2 : 1;
    TF_RETURN_IF_ERROR(Allocate(c, {count, rank}));
    TF_RETURN_IF_ERROR(Allocate(values, {count}));
    TF_RETURN_IF_ERROR(Allocate(shape, {rank}));
    if (batched_) Data<int64_t>(shape)[0] = rows();
    Data<int64_t>(shape)[rank - 1] = decoder_.longest(c);
    decoder_.output(c).values = Data<void>(values);
    return absl::OkStatus();
  }

  void WriteIndices(size_t i, size_t begin, size_t end) const {
    const size_t c = layout_.num_dense() + i;
    const std::vector<size_t>& offsets = decoder_.offsets(c);
    const bool batched = batched_;
    int64_t* index = Data<int64_t>(c) + offsets[begin] * (batched ? 2 : 1);
    for (size_t row = begin; row < end; ++row) {
      const size_t count = offsets[row + 1] - offsets[row];
      for (size_t place = 0; place < count; ++place) {
        if (batched) *index++ = row;
        *index++ = place;
      }
    }
  }

  absl::Status AllocateRagged(size_t i) {
    const size_t c = layout_.num_dense() + layout_.num_sparse() + i;
    const size_t values = c + 2 * layout_.num_sparse();
    const size_t splits = values + layout_.num_ragged();
    const std::vector<size_t>& offsets = decoder_.offsets(c);
    const int64_t count = offsets.back();
    TF_RETURN_IF_ERROR(Allocate(splits, {rows() + 1}));
    if (outputs_[splits].dtype() == tf::DT_INT64) {
      std::copy(offsets.begin(), offsets.end(), Data<int64_t>(splits));
    } else if (count <= std::numeric_limits<int32_t>::max()) {
      std::copy(offsets.begin(), offsets.end(), Data<int32_t>(splits));
    } else {
      return InvalidArgument(example::DescribeFeature(column(c).key), " has ", count,
                             " values in this batch, too many for int32 row splits");
    }
    TF_RETURN_IF_ERROR(Allocate(values, {count}));
    decoder_.output(c).values = Data<void>(values);
    return absl::OkStatus();
  }

  template <typename Step>
  absl::Status ForRows(Step step) const {
    std::atomic<bool> invalid = false;
    std::atomic<bool> exhausted = false;
    const auto work = [&](size_t begin, size_t end) {
      const Status status = CatchOutOfMemory([&] {
        if (!invalid && !exhausted && !step(begin, end)) invalid = true;
        return Status();
      });
      if (!status.ok()) exhausted = true;
    };
    hooks_.for_rows ? hooks_.for_rows(work) : work(0, records_.size());
    if (exhausted) return absl::ResourceExhaustedError("out of memory");
    return invalid ? FirstError() : absl::OkStatus();
  }

  absl::Status FirstError() const {
    std::vector<bool> has_default(schema_.columns().size());
    for (size_t c = 0; c < has_default.size(); ++c) has_default[c] = HasDefault(c);
    for (size_t row = 0; row < records_.size(); ++row) {
      const std::string problem = example::Diagnose(schema_, has_default, records_[row]);
      if (problem.empty()) continue;
      return InvalidArgument(hooks_.describe_row ? hooks_.describe_row(row) : Concat("row ", row),
                             ": ", problem);
    }
    return absl::InternalError("the decoder refused a batch in which every Example is valid");
  }

  const ExampleLayout& layout_;
  const example::Schema& schema_;
  const std::vector<Tensor>& defaults_;
  const absl::Span<const std::string_view> records_;
  const bool batched_;
  const ParseHooks& hooks_;
  const TstringSink sink_;
  example::Decoder<TstringSink> decoder_;
  std::vector<Tensor>& outputs_;
};

absl::Status ParseBatch(const ExampleParser& parser, absl::Span<const std::string_view> records,
                        bool batched, const ParseHooks& hooks, std::vector<Tensor>* columns) {
  const Status status = CatchOutOfMemory(
      [&] { return FromTf(Batch(parser, records, batched, hooks, columns).Parse()); });
  if (!status.ok()) columns->clear();
  return ToTf(status);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ExampleParser>> ExampleParser::Create(
    tf::AttrSlice attrs, absl::Span<const Tensor> dense_defaults) {
  auto layout = ExampleLayout::Create(attrs);
  if (!layout.ok()) return layout.status();
  return Create(*std::move(layout), {dense_defaults.begin(), dense_defaults.end()});
}

absl::StatusOr<std::unique_ptr<ExampleParser>> ExampleParser::Create(
    std::shared_ptr<const ExampleLayout> layout, std::vector<Tensor> dense_defaults) {
  TF_RETURN_IF_ERROR(layout->CheckDefaults(dense_defaults));
  return std::unique_ptr<ExampleParser>(
      new ExampleParser(std::move(layout), std::move(dense_defaults)));
}

absl::Status ExampleParser::Parse(absl::Span<const std::string_view> records,
                                  const ParseHooks& hooks, std::vector<Tensor>* columns) const {
  return ParseBatch(*this, records, /*batched=*/true, hooks, columns);
}

absl::Status ExampleParser::ParseSingle(std::string_view record, const ParseHooks& hooks,
                                        std::vector<Tensor>* columns) const {
  return ParseBatch(*this, {&record, 1}, /*batched=*/false, hooks, columns);
}

}  // namespace dataops
