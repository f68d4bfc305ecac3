#include "cc/kernels/transform/batch_component.h"

#include <algorithm>
#include <optional>

#include "tensorflow/core/framework/variant.h"
#include "tensorflow/core/framework/variant_encode_decode.h"
#include "tensorflow/core/util/batch_util.h"

namespace dataops {
namespace {

constexpr int64_t kSparseParts = 3;
constexpr char kRaggedType[] = "RaggedTensorVariant";

struct Sparse {
  const Tensor* indices;
  const Tensor* values;
  const Tensor* shape;

  int64_t entries() const { return values->NumElements(); }
  int64_t rank() const { return shape->NumElements(); }
};

// The typed accessors of Tensor abort on memory that is not aligned.
template <typename T>
T* Data(const Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}

// The triple at `index`, if `tensor` is made of triples and that one is a sparse tensor.
std::optional<Sparse> SparseAt(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() != tf::DT_VARIANT || tensor.dims() == 0 || tensor.NumElements() == 0 ||
      tensor.dim_size(tensor.dims() - 1) != kSparseParts) {
    return std::nullopt;
  }
  const tf::Variant* parts = Data<tf::Variant>(tensor) + index * kSparseParts;
  const Sparse sparse{parts[0].get<Tensor>(), parts[1].get<Tensor>(), parts[2].get<Tensor>()};
  if (!sparse.indices || !sparse.values || !sparse.shape) return std::nullopt;
  const bool consistent = sparse.values->dims() == 1 && sparse.shape->dims() == 1 &&
                          sparse.shape->dtype() == tf::DT_INT64 && sparse.indices->dims() == 2 &&
                          sparse.indices->dtype() == tf::DT_INT64 &&
                          sparse.indices->dim_size(0) == sparse.entries() &&
                          sparse.indices->dim_size(1) == sparse.rank();
  return consistent ? std::optional(sparse) : std::nullopt;
}

// Makes the triple of a sparse tensor, and leaves its `indices` and `values` to be filled.
absl::Status AllocateSparse(tf::DataType dtype, const std::vector<int64_t>& sizes, int64_t entries,
                            Tensor* indices, Tensor* values, Tensor* triple) {
  const int64_t rank = sizes.size();
  Tensor shape;
  TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_INT64, {entries, rank}, indices));
  TF_RETURN_IF_ERROR(AllocateTensor(dtype, {entries}, values));
  TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_INT64, {rank}, &shape));
  TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_VARIANT, {kSparseParts}, triple));
  std::copy(sizes.begin(), sizes.end(), Data<int64_t>(shape));
  tf::Variant* parts = Data<tf::Variant>(*triple);
  parts[0] = *indices;
  parts[1] = *values;
  parts[2] = shape;
  return absl::OkStatus();
}

// No rows of a sparse tensor that has a triple a row. Zero triples would not say what rank and
// shape to decode, so the result is one triple for the whole.
absl::Status EmptySparseLike(const Tensor& by_row, const Sparse& first, Tensor* triple) {
  std::vector<int64_t> sizes = {0};
  for (int i = 1; i < by_row.dims() - 1; ++i) sizes.push_back(by_row.dim_size(i));
  const size_t stacked = sizes.size();
  sizes.resize(stacked + first.rank());
  for (int64_t i = 0; i < by_row.NumElements() / kSparseParts; ++i) {
    const std::optional<Sparse> row = SparseAt(by_row, i);
    if (!row || row->rank() != first.rank()) {
      return InvalidArgument("the rows of a sparse batch must be sparse tensors of one rank");
    }
    for (int64_t j = 0; j < first.rank(); ++j) {
      sizes[stacked + j] = std::max(sizes[stacked + j], Data<int64_t>(*row->shape)[j]);
    }
  }
  Tensor indices, values;
  return AllocateSparse(first.values->dtype(), sizes, 0, &indices, &values, triple);
}

bool IsWholeRagged(const Tensor& tensor) {
  return tensor.dtype() == tf::DT_VARIANT && tensor.dims() == 0 &&
         Data<tf::Variant>(tensor)->TypeName() == kRaggedType;
}

template <typename Work>
auto WithSplits(const Tensor& splits, Work work) {
  return splits.dtype() == tf::DT_INT32 ? work(Data<int32_t>(splits)) : work(Data<int64_t>(splits));
}

bool SplitsCover(const Tensor& splits, int64_t items) {
  return (splits.dtype() == tf::DT_INT32 || splits.dtype() == tf::DT_INT64) && splits.dims() == 1 &&
         WithSplits(splits,
                    [&](auto* data) { return AreRowSplits(data, splits.dim_size(0), items); });
}

absl::Status SliceDense(const Tensor& tensor, RowRange range, Tensor* slice) {
  if (range.size() == 0 || !tf::DataTypeCanUseMemcpy(tensor.dtype())) {
    *slice = tensor.Slice(range.begin, range.end);
    if (slice->NumElements() == 0 || slice->IsAligned()) return absl::OkStatus();
    TF_RETURN_IF_ERROR(AllocateTensor(tensor.dtype(), slice->shape().dim_sizes(), slice));
    return tf::batch_util::CopyContiguousSlices(tensor, range.begin, 0, range.size(), slice);
  }
  const size_t row_bytes = tensor.tensor_data().size() / tensor.dim_size(0);
  const char* first = Data<char>(tensor) + range.begin * row_bytes;
  if (reinterpret_cast<uintptr_t>(first) % tf::Allocator::kAllocatorAlignment == 0) {
    *slice = tensor.Slice(range.begin, range.end);
    return absl::OkStatus();
  }
  tf::TensorShape shape = tensor.shape();
  shape.set_dim(0, range.size());
  *slice = Tensor(tensor.dtype(), shape);
  if (!slice->IsInitialized()) return absl::ResourceExhaustedError("out of memory for a slice");
  std::copy_n(first, range.size() * row_bytes, Data<char>(*slice));
  return absl::OkStatus();
}

}  // namespace

absl::Status BatchComponent::Reset(Tensor tensor) {
  tensor_ = std::move(tensor);
  ragged_parts_.clear();
  if (IsWholeRagged(tensor_)) return ResetWholeRagged();
  const std::optional<Sparse> sparse = tensor_.dims() == 1 ? SparseAt(tensor_, 0) : std::nullopt;
  is_whole_sparse_ = sparse.has_value();
  if ((sparse ? sparse->rank() : tensor_.dims()) == 0) {
    return InvalidArgument("it is a scalar, which has no rows. Batch the dataset first");
  }
  rows_ = sparse ? *Data<int64_t>(*sparse->shape) : tensor_.dim_size(0);
  if (!sparse) return absl::OkStatus();
  if (rows_ < 0) return InvalidArgument("it is a sparse tensor with ", rows_, " rows");
  return ToTf(CatchOutOfMemory([&] {
    return entries_.Reset(Data<int64_t>(*sparse->indices), sparse->entries(), sparse->rank(),
                          rows_);
  }));
}

absl::Status BatchComponent::Slice(RowRange range, Tensor* slice) const {
  if (!ragged_parts_.empty()) return SliceWholeRagged(range, slice);
  if (is_whole_sparse_) {
    return ToTf(CatchOutOfMemory([&] { return FromTf(SliceWholeSparse(range, slice)); }));
  }
  if (range.size() == 0) {
    if (const auto first = SparseAt(tensor_, 0)) return EmptySparseLike(tensor_, *first, slice);
  }
  return SliceDense(tensor_, range, slice);
}

// The variant's class is in a library that a plugin cannot link, so its parts are reached through
// the encoding that SavedModels and checkpoints hold. That copies no data.
absl::Status BatchComponent::ResetWholeRagged() {
  tf::VariantTensorData encoded;
  Data<tf::Variant>(tensor_)->Encode(&encoded);
  ragged_parts_ = encoded.tensors();
  if (ragged_parts_.empty() || ragged_parts_.back().dims() == 0) {
    return InvalidArgument("it is a ragged tensor that has no rows");
  }
  rows_ = ragged_parts_.back().dim_size(0);
  for (auto splits = ragged_parts_.rbegin() + 1; splits != ragged_parts_.rend(); ++splits) {
    if (!SplitsCover(*splits, rows_)) {
      return InvalidArgument("it is a ragged tensor whose row splits do not rise from 0 to ",
                             rows_);
    }
    rows_ = splits->dim_size(0) - 1;
  }
  return absl::OkStatus();
}

absl::Status BatchComponent::SliceWholeRagged(RowRange range, Tensor* slice) const {
  tf::VariantTensorData encoded;
  encoded.set_type_name(kRaggedType);
  for (auto splits = ragged_parts_.begin(); splits + 1 != ragged_parts_.end(); ++splits) {
    Tensor* part = encoded.add_tensors();
    TF_RETURN_IF_ERROR(AllocateTensor(splits->dtype(), {range.size() + 1}, part));
    range = WithSplits(*splits, [&](auto* data) {
      return SliceRowSplits(data, range, static_cast<decltype(data)>(part->data()));
    });
  }
  TF_RETURN_IF_ERROR(SliceDense(ragged_parts_.back(), range, encoded.add_tensors()));
  TF_RETURN_IF_ERROR(AllocateTensor(tf::DT_VARIANT, {}, slice));
  tf::Variant& variant = *Data<tf::Variant>(*slice) = *Data<tf::Variant>(tensor_);
  if (variant.Decode(std::move(encoded))) return absl::OkStatus();
  return InvalidArgument("cannot encode a slice of a ragged tensor");
}

absl::Status BatchComponent::SliceWholeSparse(RowRange range, Tensor* slice) const {
  const Sparse whole = *SparseAt(tensor_, 0);
  const int64_t rank = whole.rank();
  std::vector<int64_t> sizes(Data<int64_t>(*whole.shape), Data<int64_t>(*whole.shape) + rank);
  sizes.front() = range.size();
  const std::vector<EntriesByRow::Entry> entries = entries_.In(range);
  Tensor indices, values;
  TF_RETURN_IF_ERROR(
      AllocateSparse(whole.values->dtype(), sizes, entries.size(), &indices, &values, slice));
  size_t copied = 0;  // Values move in runs of neighbours: one run, if the input is in order.
  for (size_t i = 0; i < entries.size(); ++i) {
    int64_t* index = Data<int64_t>(indices) + i * rank;
    std::copy_n(Data<int64_t>(*whole.indices) + entries[i].position * rank, rank, index);
    *index -= range.begin;
    if (i + 1 < entries.size() && entries[i + 1].position == entries[i].position + 1) continue;
    TF_RETURN_IF_ERROR(tf::batch_util::CopyContiguousSlices(*whole.values, entries[copied].position,
                                                            copied, i + 1 - copied, &values));
    copied = i + 1;
  }
  return absl::OkStatus();
}

}  // namespace dataops
