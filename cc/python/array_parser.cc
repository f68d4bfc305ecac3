#include "cc/python/array_parser.h"

#include <pybind11/numpy.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cc/core/example/batch_parser.h"

namespace dataops {

namespace {

using example::ValueType;

size_t SizeOfValue(ValueType type) {
  return type == ValueType::kBytes ? sizeof(std::string_view) : type == ValueType::kInt64 ? 8 : 4;
}

py::array ArrayOfBytes(const ArrayBatch::Array& views) {
  // A column's strings lie a record apart, in the cache of the core that parsed them.
  constexpr py::ssize_t kFetchedAhead = 16;
  py::array array(py::dtype("O"), views.shape);
  const auto* const in = reinterpret_cast<const std::string_view*>(views.data);
  auto* const out = static_cast<PyObject**>(array.mutable_data());  // All null so far.
  for (py::ssize_t i = 0, size = array.size(); i < size; ++i) {
    if (i + kFetchedAhead < size) __builtin_prefetch(in[i + kFetchedAhead].data());
    out[i] = PyBytes_FromStringAndSize(in[i].data(), in[i].size());
    if (out[i] == nullptr) throw py::error_already_set();
  }
  return array;
}

}  // namespace

ArrayBatch ArrayBatch::OfRecords(const RecordBatch& batch) {
  ArrayBatch made{{Array()}, batch.blocks};
  made.Allocate(0, ValueType::kBytes, {static_cast<int64_t>(batch.records.size())});
  std::copy(batch.records.begin(), batch.records.end(),
            reinterpret_cast<std::string_view*>(made.arrays[0].data));
  return made;
}

void ArrayBatch::Allocate(size_t output, ValueType type, std::vector<int64_t> shape) {
  constexpr size_t kAlignment = 64;  // JAX copies an array that has less.
  constexpr size_t kLargestArray = size_t{1} << 46;
  size_t bytes = SizeOfValue(type);
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > kLargestArray)
      throw std::bad_alloc();
  }
  const auto block = std::make_shared<Block>(bytes + kAlignment - 1);
  char* const data = block->data() + -reinterpret_cast<uintptr_t>(block->data()) % kAlignment;
  if (type == ValueType::kBytes) std::memset(data, 0, bytes);
  arrays[output] = {type, std::move(shape), block, data};
}

uint64_t ArrayBatch::bytes() const {
  uint64_t bytes = 0;
  for (const Array& array : arrays) bytes += array.block->capacity();
  return bytes;
}

py::list ArrayBatch::ToNumpy() const {
  py::list list;
  for (const Array& array : arrays) {
    if (array.type == ValueType::kBytes) {
      list.append(ArrayOfBytes(array));
      continue;
    }
    const py::capsule owner(new BlockRef(array.block),
                            [](void* block) { delete static_cast<BlockRef*>(block); });
    const py::dtype dtype =
        array.type == ValueType::kFloat ? py::dtype::of<float>() : py::dtype::of<int64_t>();
    list.append(py::array(dtype, array.shape, array.data, owner));
  }
  return list;
}

// Where the core's parser puts a batch.
class ArrayParser::Buffers {
 public:
  using String = std::string_view;

  Buffers(const ArrayParser& parser, ArrayBatch& batch) : parser_(parser), batch_(batch) {}

  Status Allocate(size_t output, const int64_t* shape, size_t rank) {
    batch_.Allocate(output, parser_.outputs_[output].type, {shape, shape + rank});
    return {};
  }
  void* Data(size_t output) const { return batch_.arrays[output].data; }
  const void* Default(size_t column) const {
    const std::vector<String>& views = parser_.default_views_[column];
    if (views.empty()) return nullptr;
    return parser_.plan_->features().dense[column].kind == example::Kind::kBytes
               ? static_cast<const void*>(views.data())
               : views[0].data();
  }
  void Assign(size_t, String value, String* out) const { *out = value; }
  void Copy(const String& fill, String* out) const { *out = fill; }

 private:
  const ArrayParser& parser_;
  ArrayBatch& batch_;
};

ArrayParser::ArrayParser(const Columns& features, const std::optional<Columns>& lists,
                         Defaults defaults)
    : defaults_(std::move(defaults)) {
  RaiseIfError(example::ParsePlan::Create(FeaturesOf(features), FeaturesOf(lists), &plan_));
  outputs_ = plan_->Outputs(-1);
  for (const std::vector<std::string>& strings : defaults_)
    default_views_.emplace_back(strings.begin(), strings.end());
}

Status ArrayParser::Parse(const RecordBatch& batch, const LoaderOptions::DescribeRow& describe_row,
                          ArrayBatch* parsed) const {
  parsed->arrays.resize(outputs_.size());
  if (has_bytes()) parsed->viewed = batch.blocks;
  const example::BatchInput input{batch.records.data(), batch.records.size(), /*batched=*/true,
                                  describe_row};
  Buffers buffers(*this, *parsed);
  return example::BatchParser(*plan_, input, buffers).Parse();
}

bool ArrayParser::has_bytes() const {
  return std::any_of(outputs_.begin(), outputs_.end(), [](const example::OutputSpec& output) {
    return output.type == ValueType::kBytes;
  });
}

std::vector<Mismatch> ArrayParser::Mismatches(const RecordBatch& batch) const {
  std::vector<bool> has_default;
  for (const std::vector<std::string>& strings : defaults_) has_default.push_back(!strings.empty());
  return plan_->Mismatches(has_default, batch.records.data(), batch.records.size());
}

}  // namespace dataops
