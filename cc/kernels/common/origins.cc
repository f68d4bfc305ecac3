#include "cc/kernels/common/origins.h"

#include <memory>
#include <string_view>
#include <utility>

#include "tensorflow/core/common_runtime/dma_helper.h"

namespace dataops {
namespace {

struct Origins {
  Tensor packed;            // A NUL ends each row's text.
  std::vector<bool> valid;  // Empty if all rows are.

  std::string_view OfValidRow(int64_t wanted) const {
    std::string_view rest = packed.scalar<tstring>()();
    for (size_t row = 0, end; (end = rest.find('\0')) != rest.npos; ++row) {
      if ((row >= valid.size() || valid[row]) && wanted-- == 0) return rest.substr(0, end);
      rest.remove_prefix(end + 1);
    }
    return {};
  }
};

// Another tensor's memory, and the origins of its batch.
class OriginsBuffer final : public tf::TensorBuffer {
 public:
  OriginsBuffer(Tensor tensor, std::shared_ptr<const Origins> origins)
      : TensorBuffer(tensor.data()), tensor_(std::move(tensor)), origins_(std::move(origins)) {}

  const Origins& origins() const { return *origins_; }

  size_t size() const override { return tf::DMAHelper::buffer(&tensor_)->size(); }
  TensorBuffer* root_buffer() override { return this; }
  bool OwnsMemory() const override { return tensor_.RefCountIsOne(); }
  void FillAllocationDescription(tf::AllocationDescription* description) const override {
    tf::DMAHelper::buffer(&tensor_)->FillAllocationDescription(description);
  }

 private:
  const Tensor tensor_;
  const std::shared_ptr<const Origins> origins_;
};

const Origins* FindOrigins(absl::Span<const Tensor> tensors) {
  for (Tensor tensor : tensors) {
    tf::TensorBuffer* const buffer = tf::DMAHelper::buffer(&tensor);
    if (auto* found = dynamic_cast<OriginsBuffer*>(buffer ? buffer->root_buffer() : nullptr))
      return &found->origins();
  }
  return nullptr;
}

}  // namespace

Tensor PackOrigins(size_t rows, const std::function<std::string(size_t)>& describe_row) {
  std::string text;
  for (size_t row = 0; row < rows; ++row) {
    text.append(describe_row(row)).push_back('\0');
    if (row == 0) text.reserve(rows * (text.size() + 8));
  }
  return Tensor(tstring(text));
}

void AttachOrigins(Tensor packed, bool is_padded, std::vector<Tensor>* batch) {
  const auto origins = std::make_shared<Origins>();
  origins->packed = std::move(packed);
  if (is_padded) {
    const auto valid = batch->back().flat<bool>();
    origins->valid.assign(valid.data(), valid.data() + valid.size());
  }
  for (Tensor& tensor : *batch) {
    if (tensor.NumElements() == 0) continue;
    const tf::DataType dtype = tensor.dtype();
    tf::TensorShape shape = tensor.shape();
    tf::core::RefCountPtr<tf::TensorBuffer> buffer(new OriginsBuffer(std::move(tensor), origins));
    tensor = Tensor(dtype, std::move(shape), std::move(buffer));
  }
}

absl::Status WithOrigin(const absl::Status& error, absl::Span<const Tensor> tensors, int64_t row) {
  const Origins* const origins = FindOrigins(tensors);
  const std::string_view origin = origins ? origins->OfValidRow(row) : "";
  if (origin.empty() || absl::IsCancelled(error)) return error;
  const absl::Status escaped = InvalidArgument("`map` failed for ", origin, ": ");
  absl::Status named(error.code(), Concat(escaped.message(), error.message()));
  error.ForEachPayload(
      [&](std::string_view key, const absl::Cord& payload) { named.SetPayload(key, payload); });
  return named;
}

}  // namespace dataops
