#include "cc/core/decode/stored_array.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "cc/core/base/bytes.h"
#include "cc/core/example/errors.h"
#include "cc/core/example/wire.h"

namespace dataops::decode {
namespace {

using example::Cursor;

constexpr size_t kMaxStoredRank = 64;

template <typename Matches>
bool FindDType(Matches matches, DType* dtype) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    if (matches(InfoOf(*dtype = static_cast<DType>(i)))) return true;
  }
  return false;
}

Status CheckSize(const char* what, const StoredArray& array) {
  uint64_t bytes = InfoOf(array.dtype).size;
  bool fits = true;
  for (const int64_t size : array.shape)
    fits &= size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes);
  if (fits && bytes == array.values.size()) return {};
  return Error(Code::kInvalidArgument, "holds ", what, " of ", InfoOf(array.dtype).name,
               " with the shape ", ShapeText(array.shape), ", which its ", array.values.size(),
               " bytes of values do not match");
}

// Calls `visit(field, number, bytes)` for each varint or delimited field of a protocol buffer.
template <typename Visit>
bool ForEachField(std::string_view message, Visit visit) {
  for (Cursor rest = Cursor::Over(message); !rest.empty();) {
    uint32_t tag;
    uint64_t number = 0;
    std::string_view bytes;
    if (!rest.Varint(&tag)) return false;
    const bool is_read =
        (tag & 7) == 0 ? rest.Varint(&number) : (tag & 7) == 2 && rest.Bytes(&bytes);
    if (!is_read || !visit(tag >> 3, number, bytes)) return false;
  }
  return true;
}

// A TensorShapeProto has a field 2 for each dimension, whose field 1 is its size.
bool ReadTensorShape(std::string_view message, std::vector<int64_t>* shape) {
  return ForEachField(message, [&](uint32_t field, uint64_t, std::string_view dimension) {
    if (field != 2 || shape->size() == kMaxStoredRank) return false;
    shape->push_back(0);
    return ForEachField(dimension, [&](uint32_t inner, uint64_t size, std::string_view) {
      if (inner == 1) shape->back() = size;
      return true;
    });
  });
}

// What follows `key` in the dict of a .npy header, or "" if it is not there.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t found = header.find(key);
  if (found == header.npos) return "";
  return header.substr(std::min(header.find_first_not_of(": ", found + key.size()), header.size()));
}

// Such as "(3, 4)" or "()".
bool ReadNpyShape(std::string_view text, std::vector<int64_t>* shape) {
  if (text.substr(0, 1) != "(") return false;
  for (size_t at = 1; (at = text.find_first_not_of(", L", at)) != text.npos;) {
    if (text[at] == ')') return true;
    const auto [end, error] =
        std::from_chars(&text[at], text.data() + text.size(), shape->emplace_back());
    if (error != std::errc() || shape->size() > kMaxStoredRank) return false;
    at = end - text.data();
  }
  return false;
}

void CopyTransposed(const StoredArray& array, size_t width, char* out) {
  const size_t rank = array.shape.size();
  std::vector<size_t> strides(rank, width), index(rank);
  for (size_t d = 1; d < rank; ++d) strides[d] = strides[d - 1] * array.shape[d - 1];
  size_t from = 0;
  for (size_t to = 0; to < array.values.size(); to += width) {
    std::memcpy(out + to, &array.values[from], width);
    for (size_t d = rank; d-- > 0;) {
      from += strides[d];
      if (++index[d] < static_cast<size_t>(array.shape[d])) break;
      from -= strides[d] * index[d];
      index[d] = 0;
    }
  }
}

}  // namespace

Status OpenTensor(std::string_view bytes, StoredArray* array) {
  // The fields of a TensorProto.
  constexpr uint32_t kDType = 1, kShape = 2, kContent = 4;
  uint64_t dtype = 0;
  const bool is_whole =
      ForEachField(bytes, [&](uint32_t field, uint64_t number, std::string_view inner) {
        if (field == kDType) dtype = number;
        if (field == kContent) array->values = inner;
        return field != kShape || ReadTensorShape(inner, &array->shape);
      });
  if (!is_whole || dtype == 0) {
    return Error(Code::kInvalidArgument,
                 "is not a whole serialized tensor: it begins with the bytes ",
                 example::Preview(bytes));
  }
  const auto matches = [&](const DTypeInfo& info) {
    return dtype == static_cast<uint64_t>(info.tensorflow_number);
  };
  if (!FindDType(matches, &array->dtype))
    return Error(Code::kInvalidArgument, "holds a tensor of TensorFlow's type ", dtype,
                 ", which is not a real number");
  return CheckSize("a tensor", *array);
}

Status OpenNpy(std::string_view bytes, StoredArray* array) {
  if (bytes.size() < 12 || bytes.substr(0, 6) != "\x93NUMPY")
    return Error(Code::kInvalidArgument, "is not a .npy file: it begins with the bytes ",
                 example::Preview(bytes));
  // Version 1 has two bytes for the length of the header, and later ones have four.
  const size_t begin = bytes[6] == 1 ? 10 : 12;
  const size_t length = bytes[6] == 1 ? Load<uint16_t>(&bytes[8]) : Load<uint32_t>(&bytes[8]);
  const std::string_view header = bytes.substr(begin, length);
  const std::string_view type = ValueOf(header, "'descr'"),
                         order = ValueOf(header, "'fortran_order'");
  if (header.size() < length || type.size() < 5 || order.empty() ||
      !ReadNpyShape(ValueOf(header, "'shape'"), &array->shape))
    return Status(Code::kInvalidArgument, "holds a .npy file with a malformed header");
  const auto matches = [&](const DTypeInfo& info) { return type.substr(2, 2) == info.npy_code; };
  if (type[0] != '\'' || type[4] != '\'' || !FindDType(matches, &array->dtype))
    return Status(Code::kInvalidArgument,
                  "holds a .npy file of objects, text or other things than real numbers");
  array->is_big_endian = type[1] == '>';
  array->is_column_major = order[0] == 'T';
  array->values = bytes.substr(begin + length);
  return CheckSize("a .npy file", *array);
}

void CopyValues(const StoredArray& array, char* out) {
  const size_t width = InfoOf(array.dtype).size, size = array.values.size();
  if (array.is_column_major) {
    CopyTransposed(array, width, out);
  } else {
    array.values.copy(out, size);
  }
  if (array.is_big_endian) {
    for (size_t i = 0; i < size; i += width) std::reverse(out + i, out + i + width);
  }
  if (array.dtype == DType::kBool) MakeBools(out, size);
}

}  // namespace dataops::decode
