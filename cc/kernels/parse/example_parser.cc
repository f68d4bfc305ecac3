#include "cc/kernels/parse/example_parser.h"

#include <utility>

#include "cc/core/example/batch_parser.h"
#include "cc/kernels/strings/tstring_store.h"

namespace dataops {
namespace {

// Where the core's parser puts a batch.
class TensorBuffers {
 public:
  using String = tstring;

  TensorBuffers(const ExampleParser& parser, const ParseHooks& hooks, std::vector<Tensor>* outputs)
      : parser_(parser), hooks_(hooks), outputs_(*outputs) {
    outputs_.clear();
    outputs_.resize(parser.output_dtypes().size());
  }

  Status Allocate(size_t output, const int64_t* shape, size_t rank) {
    return FromTf(
        AllocateTensor(parser_.output_dtypes()[output], {shape, rank}, &outputs_[output]));
  }

  void* Data(size_t output) const { return outputs_[output].data(); }

  const void* Default(size_t column) const {
    const Tensor& value = parser_.dense_defaults()[column];
    return value.NumElements() > 0 ? value.data() : nullptr;
  }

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
  const ExampleParser& parser_;
  const ParseHooks& hooks_;
  std::vector<Tensor>& outputs_;
};

absl::Status ParseBatch(const ExampleParser& parser, absl::Span<const std::string_view> records,
                        bool batched, const ParseHooks& hooks, std::vector<Tensor>* columns) {
  const Status status = CatchOutOfMemory([&] {
    const example::BatchInput input{records.data(), records.size(), batched, hooks.describe_row,
                                    hooks.for_rows};
    TensorBuffers buffers(parser, hooks, columns);
    return example::BatchParser(parser.plan(), input, buffers).Parse();
  });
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

std::vector<Mismatch> ExampleParser::Mismatches(absl::Span<const std::string_view> records) const {
  std::vector<bool> has_default;
  for (const Tensor& value : dense_defaults_) has_default.push_back(value.NumElements() > 0);
  return plan().Mismatches(has_default, records.data(), records.size());
}

}  // namespace dataops
