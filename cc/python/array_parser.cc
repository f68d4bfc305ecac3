#include "cc/python/array_parser.h"

#include <pybind11/numpy.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cc/core/base/short_copy.h"
#include "cc/core/example/batch_parser.h"

namespace dataops {

namespace {

using example::ValueType;

size_t SizeOfValue(ValueType type) {
  return type == ValueType::kBytes ? sizeof(std::string_view) : type == ValueType::kInt64 ? 8 : 4;
}

py::capsule OwnerOf(const BlockRef& block) {
  return py::capsule(new BlockRef(block), [](void* held) { delete static_cast<BlockRef*>(held); });
}

std::string DescribeRowNumber(size_t row) { return Concat("row ", row); }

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

py::ssize_t SizeOfShape(const std::vector<int64_t>& shape, size_t rank) {
  py::ssize_t size = 1;
  for (size_t d = 0; d < rank; ++d) size *= shape[d];
  return size;
}

// Calling the class would run Python's code, for each column of each batch.
py::object NewRagged(const py::object& values, const py::object& row_splits) {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> stored;
  stored.call_once_and_store_result([] {
    return py::object(py::module_::import("dataops_records._base.ragged").attr("Ragged"));
  });
  auto* const type = reinterpret_cast<PyTypeObject*>(stored.get_stored().ptr());
  const py::tuple arguments = py::make_tuple(py::make_tuple(values, row_splits));
  PyObject* const made = PyTuple_Type.tp_new(type, arguments.ptr(), nullptr);
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// A Ragged with a row of bytes for each string, inside another for each further dimension.
py::object RaggedOfBytes(const ArrayBatch::Array& packed) {
  const auto* const splits = reinterpret_cast<const int64_t*>(packed.data);
  const py::ssize_t count = SizeOfShape(packed.shape, packed.shape.size());
  const auto* const bytes = reinterpret_cast<const uint8_t*>(packed.strings->data());
  py::object rows = NewRagged(py::array_t<uint8_t>(splits[count], bytes, OwnerOf(packed.strings)),
                              py::array_t<int64_t>(count + 1, splits, OwnerOf(packed.block)));
  for (size_t d = packed.shape.size(); d-- > 1;) {
    py::array_t<int64_t> even(SizeOfShape(packed.shape, d) + 1);
    int64_t* const out = even.mutable_data();
    for (py::ssize_t i = 0, size = even.size(); i < size; ++i) out[i] = i * packed.shape[d];
    rows = NewRagged(rows, even);
  }
  return rows;
}

}  // namespace

ArrayBatch ArrayBatch::OfRecords(const RecordBatch& batch) {
  ArrayBatch made{{Array()}, {}, batch.blocks};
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

void ArrayBatch::PackStrings() {
  for (Array& array : arrays) {
    if (array.type != ValueType::kBytes) continue;
    const size_t count = SizeOfShape(array.shape, array.shape.size());
    const auto* const views = reinterpret_cast<const std::string_view*>(array.data);
    auto block = std::make_shared<Block>((count + 1) * sizeof(int64_t));
    auto* const splits = reinterpret_cast<int64_t*>(block->data());
    size_t size = splits[0] = 0;
    for (size_t i = 0; i < count; ++i) splits[i + 1] = size += views[i].size();
    array.strings = std::make_shared<Block>(size);
    char* const out = array.strings->data();
    for (size_t i = 0; i < count; ++i) CopyShort(views[i], out + splits[i]);
    array.data = block->data();
    array.block = std::move(block);
  }
  viewed.clear();
}

uint64_t ArrayBatch::bytes() const {
  uint64_t bytes = 0;
  for (const Array& array : arrays)
    bytes += array.block->capacity() + (array.strings ? array.strings->capacity() : 0);
  return bytes;
}

py::list ArrayBatch::ToNumpy() const {
  py::list list;
  for (const Array& array : arrays) {
    if (array.strings) {
      list.append(RaggedOfBytes(array));
      continue;
    }
    if (array.type == ValueType::kBytes) {
      list.append(ArrayOfBytes(array));
      continue;
    }
    const py::dtype dtype =
        array.type == ValueType::kFloat ? py::dtype::of<float>() : py::dtype::of<int64_t>();
    list.append(py::array(dtype, array.shape, array.data, OwnerOf(array.block)));
  }
  for (const decode::Array& array : decoded) {
    if (array.dtype == decode::DType::kBfloat16)
      py::module_::import("ml_dtypes");  // It registers the name.
    list.append(py::array(py::dtype(InfoOf(array.dtype).name), array.shape, array.block->data(),
                          OwnerOf(array.block)));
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
                         Defaults defaults, const std::string& decoded, bool pads,
                         bool packs_strings)
    : pads_(pads), packs_strings_(packs_strings), defaults_(std::move(defaults)) {
  RaiseIfError(decode::DecodePlan::Create(decoded, &decoded_));
  RaiseIfError(example::ParsePlan::Create(FeaturesOf(features), FeaturesOf(lists), &plan_));
  outputs_ = plan_->Outputs(-1);
  for (const std::vector<std::string>& strings : defaults_)
    default_views_.emplace_back(strings.begin(), strings.end());
}

Status ArrayParser::Parse(const RecordBatch& batch, const DescribeRow& describe_row,
                          ArrayBatch* parsed) const {
  parsed->arrays.resize(outputs_.size());
  if (has_bytes()) parsed->viewed = batch.blocks;
  const example::BatchInput input{batch.records.data(), batch.records.size(), /*batched=*/true,
                                  describe_row};
  Buffers buffers(*this, *parsed);
  return example::BatchParser(*plan_, input, buffers).Parse();
}

BatchFormat ArrayParser::FormatOf(const std::shared_ptr<const ArrayParser>& parser, bool skips) {
  BatchFormat format;
  format.parse = [parser](const RecordBatch& batch, const DescribeRow& describe_row,
                          std::any* product, uint64_t* bytes) {
    const bool packs = parser && parser->packs_strings_;
    const bool is_raw = !parser || (packs && parser->outputs_.empty() && !parser->decoded_);
    ArrayBatch arrays = is_raw ? ArrayBatch::OfRecords(batch) : ArrayBatch();
    if (!is_raw) DATAOPS_RETURN_IF_ERROR(parser->Parse(batch, describe_row, &arrays));
    if (packs) arrays.PackStrings();
    *bytes += arrays.bytes();
    *product = std::move(arrays);
    return Status();
  };
  if (!parser) return format;
  if (!parser->has_bytes() || parser->packs_strings_) format.copies_below = SIZE_MAX;
  if (skips)
    format.find_mismatches = [parser](const RecordBatch& batch) {
      return parser->Mismatches(batch);
    };
  format.decoded = parser->decoded_;
  if (parser->pads_) format.blank_record = [parser] { return parser->plan_->BlankRecord(); };
  format.append = [](std::vector<decode::Array> arrays, std::any* product) {
    std::any_cast<ArrayBatch>(product)->decoded = std::move(arrays);
  };
  return format;
}

Status ArrayParser::ParseAndDecode(const RecordBatch& batch, const Cancelled& cancelled,
                                   ArrayBatch* parsed) const {
  DATAOPS_RETURN_IF_ERROR(Parse(batch, DescribeRowNumber, parsed));
  if (!decoded_) return {};
  std::vector<Mismatch> mismatches;
  DATAOPS_RETURN_IF_ERROR(DecodeBatch(*decoded_, batch.records, DescribeRowNumber, cancelled,
                                      &parsed->decoded, &mismatches));
  if (mismatches.empty()) return {};
  Count(Stat::kMismatchedRecords);
  return Error(Code::kInvalidArgument, DescribeRowNumber(mismatches[0].row), ": ",
               mismatches[0].problem);
}

Status ArrayParser::FindAllMismatches(const RecordBatch& batch, const Cancelled& cancelled,
                                      std::vector<Mismatch>* mismatches) const {
  std::vector<decode::Array> unused;
  if (decoded_)
    DATAOPS_RETURN_IF_ERROR(
        DecodeBatch(*decoded_, batch.records, DescribeRowNumber, cancelled, &unused, mismatches));
  for (Mismatch& mismatch : Mismatches(batch)) mismatches->push_back(std::move(mismatch));
  const auto is_earlier = [](const Mismatch& a, const Mismatch& b) { return a.row < b.row; };
  const auto is_same_row = [](const Mismatch& a, const Mismatch& b) { return a.row == b.row; };
  std::stable_sort(mismatches->begin(), mismatches->end(), is_earlier);
  mismatches->erase(std::unique(mismatches->begin(), mismatches->end(), is_same_row),
                    mismatches->end());
  return {};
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
