#include "cc/core/decode/array_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cc/core/decode/half_floats.h"
#include "cc/core/decode/inflate.h"
#include "cc/core/example/errors.h"

namespace dataops::decode {
namespace {

using example::Kind;
using example::List;

template <typename... Parts>
Status Unfit(const Parts&... parts) {
  return Error(Code::kInvalidArgument, parts...);
}

// A Feature with no kind is an empty list.
Status Open(StoredFeature feature, Kind kind, List* list, size_t* count) {
  if (!feature.bytes.empty() && !OpenList(feature.bytes, kind, feature.dialect, list))
    return Malformed(feature, kind);
  *count = CountValues(*list, kind);
  return {};
}

// `found` and `each` are in `unit`, and `each` is the size of a row or of a step.
Status CheckLength(const ArraySpec& spec, uint64_t found, uint64_t each, const char* unit) {
  if (spec.is_ragged() ? found % each == 0 : found == each) return {};
  return Unfit("has the wrong length: ", InfoOf(spec.dtype).name, " of the shape ",
               ShapeText(spec.shape), " takes ", spec.is_ragged() ? "a multiple of " : "", each,
               " ", unit, ", found ", found);
}

uint64_t BytesOf(const ArraySpec& spec) { return spec.values() * InfoOf(spec.dtype).size; }

StoredArray Bare(const ArraySpec& spec, std::string_view values) {
  return {spec.dtype, {}, values};
}

// For the encodings whose values lie in `bytes` as they are.
Status Find(const ArraySpec& spec, std::string_view bytes, StoredArray* array) {
  if (spec.encoding == Encoding::kRaw) {
    *array = Bare(spec, bytes);
    return CheckLength(spec, bytes.size(), BytesOf(spec), "bytes");
  }
  DATAOPS_RETURN_IF_ERROR(spec.encoding == Encoding::kTensor ? OpenTensor(bytes, array)
                                                             : OpenNpy(bytes, array));
  if (array->dtype == spec.dtype && array->shape.size() == spec.shape.size() &&
      std::equal(spec.shape.begin() + spec.is_ragged(), spec.shape.end(),
                 array->shape.begin() + spec.is_ragged())) {
    return {};
  }
  return Unfit("holds the wrong array: expected ", InfoOf(spec.dtype).name, " of the shape ",
               ShapeText(spec.shape), ", found ", InfoOf(array->dtype).name, " of the shape ",
               ShapeText(array->shape));
}

Status CorruptStream(std::string_view bytes) {
  return Unfit("is not a whole zlib stream: it begins with the bytes ", example::Preview(bytes));
}

Status TooLarge() { return Unfit("holds an array of more than 2^31 bytes"); }

// Nothing states the size, so the room doubles until it is enough.
Status InflateSteps(const ArraySpec& spec, std::string_view stream, RaggedRow* row) {
  for (uint64_t room = std::max<uint64_t>(4 * stream.size(), 4096);; room *= 2) {
    room = std::min(room, kMaxArrayBytes - row->bytes);
    const auto block = std::make_shared<Block>(room);
    size_t size = 0;
    const Inflated result = InflateZlib(stream, block->data(), room, &size);
    if (result == Inflated::kCorrupt) return CorruptStream(stream);
    if (result == Inflated::kOk) {
      row->blocks.push_back(block);
      row->parts.push_back(Bare(spec, {block->data(), size}));
      return CheckLength(spec, size, BytesOf(spec), "bytes");
    }
    if (room == kMaxArrayBytes - row->bytes) return TooLarge();
  }
}

// Each Narrow returns whether the value fits. Floats may round, but integers never do.
template <typename To>
bool Narrow(int64_t value, To* out) {
  *out = static_cast<To>(value);
  if constexpr (std::is_floating_point_v<To>) {
    return *out < 0x1p63 && static_cast<int64_t>(*out) == value;
  } else {
    return static_cast<int64_t>(*out) == value && (std::is_signed_v<To> || value >= 0);
  }
}

template <typename To>
bool Narrow(float value, To* out) {
  if constexpr (std::is_floating_point_v<To>) {
    *out = value;
    return true;
  } else {
    return std::abs(value) < 0x1p63 && std::trunc(value) == value &&
           Narrow(static_cast<int64_t>(value), out);
  }
}

template <uint16_t (*kRound)(float), uint16_t kInfinity, int kPrecision>
struct Half {
  uint16_t bits;
};
using Float16 = Half<ToFloat16, 0x7c00, 11>;
using Bfloat16 = Half<ToBfloat16, 0x7f80, 8>;

template <uint16_t (*kRound)(float), uint16_t kInfinity, int kPrecision>
bool Narrow(float value, Half<kRound, kInfinity, kPrecision>* out) {
  out->bits = kRound(value);
  return (out->bits & 0x7fff) != kInfinity || std::isinf(value);
}

template <uint16_t (*kRound)(float), uint16_t kInfinity, int kPrecision>
bool Narrow(int64_t value, Half<kRound, kInfinity, kPrecision>* out) {
  const uint64_t size = value < 0 ? -static_cast<uint64_t>(value) : value;
  const bool is_exact = size == 0 || size >> __builtin_ctzll(size) >> kPrecision == 0;
  return Narrow(static_cast<float>(value), out) && is_exact;
}

template <typename From, typename To>
Status NarrowAll(const ArraySpec& spec, const From* values, size_t first, size_t count,
                 char* bytes) {
  To* const out = reinterpret_cast<To*>(bytes);
  bool all_fit = true;
  for (size_t i = 0; i < count; ++i) all_fit &= Narrow(values[i], out + i);
  if (all_fit) return {};
  size_t unfit = 0;
  while (Narrow(values[unfit], out + unfit)) ++unfit;
  return Unfit("has the value ", values[unfit], " at index ", first + unfit,
               ", which does not fit ", InfoOf(spec.dtype).name);
}

template <typename From>
Status ReadAs(const ArraySpec& spec, StoredFeature feature, const List& list, size_t first,
              size_t count, char* out) {
  // In the order of DType.
  constexpr Status (*kNarrow[])(const ArraySpec&, const From*, size_t, size_t, char*) = {
      NarrowAll<From, bool>,     NarrowAll<From, int8_t>,   NarrowAll<From, int16_t>,
      NarrowAll<From, int32_t>,  NarrowAll<From, int64_t>,  NarrowAll<From, uint8_t>,
      NarrowAll<From, uint16_t>, NarrowAll<From, uint32_t>, NarrowAll<From, uint64_t>,
      NarrowAll<From, Float16>,  NarrowAll<From, Bfloat16>, NarrowAll<From, float>,
      NarrowAll<From, double>};
  constexpr bool kIsFloat = std::is_same_v<From, float>;
  const bool is_stored_type = spec.dtype == (kIsFloat ? DType::kFloat32 : DType::kInt64);
  std::optional<Block> wide;
  From* const values =
      reinterpret_cast<From*>(is_stored_type ? out : wide.emplace(count * sizeof(From)).data());
  if constexpr (kIsFloat) {
    if (!ReadFloats(list, values, count)) return Malformed(feature, Kind::kFloat);
  } else {
    if (!ReadInt64s(list, values, count)) return Malformed(feature, Kind::kInt64);
  }
  return is_stored_type ? Status()
                        : kNarrow[static_cast<size_t>(spec.dtype)](spec, values, first, count, out);
}

// `room(bytes)` says where the values go.
template <typename Room>
Status ReadList(const ArraySpec& spec, StoredFeature feature, Room room) {
  const Kind kind = KindOfNumbers(spec, feature);
  List list;
  size_t count = 0;
  DATAOPS_RETURN_IF_ERROR(Open(feature, kind, &list, &count));
  DATAOPS_RETURN_IF_ERROR(CheckLength(spec, count, spec.values(), "values"));
  if (count * InfoOf(spec.dtype).size > kMaxArrayBytes) return TooLarge();
  char* const out = room(count * InfoOf(spec.dtype).size);
  return list.bytes.empty() ? Status() : ReadNumbers(spec, feature, kind, list, 0, count, out);
}

Status ReadStrings(StoredFeature feature, std::vector<std::string_view>* strings) {
  List list;
  size_t count = 0;
  DATAOPS_RETURN_IF_ERROR(Open(feature, Kind::kBytes, &list, &count));
  const auto store = [&](size_t, std::string_view value) { strings->push_back(value); };
  return example::ReadStrings(list.bytes, count, store) ? Status()
                                                        : Malformed(feature, Kind::kBytes);
}

}  // namespace

Status Malformed(StoredFeature feature, Kind kind) {
  const std::string problem = feature.bytes.empty()
                                  ? ""
                                  : example::DiagnoseValues({"", kind, example::Layout::kJoined},
                                                            feature.dialect, feature.bytes);
  return Unfit(problem.empty() ? "is malformed" : problem);
}

Kind KindOfNumbers(const ArraySpec& spec, StoredFeature feature) {
  const Kind stored = static_cast<Kind>(feature.bytes.empty() ? 0 : feature.bytes[0]);
  if (stored == Kind::kFloat || stored == Kind::kInt64) return stored;
  return spec.dtype >= DType::kFloat16 ? Kind::kFloat : Kind::kInt64;
}

Status ReadNumbers(const ArraySpec& spec, StoredFeature feature, Kind kind, const List& list,
                   size_t first, size_t count, char* out) {
  return kind == Kind::kFloat ? ReadAs<float>(spec, feature, list, first, count, out)
                              : ReadAs<int64_t>(spec, feature, list, first, count, out);
}

Status ReadOneString(StoredFeature feature, std::string_view* value) {
  std::vector<std::string_view> strings;
  DATAOPS_RETURN_IF_ERROR(ReadStrings(feature, &strings));
  if (strings.size() != 1)
    return Unfit("has the wrong length: expected 1 value, found ", strings.size());
  *value = strings[0];
  return {};
}

Status ReadArray(const ArraySpec& spec, StoredFeature feature, char* out) {
  if (spec.encoding == Encoding::kList) return ReadList(spec, feature, [&](size_t) { return out; });
  std::string_view bytes;
  DATAOPS_RETURN_IF_ERROR(ReadOneString(feature, &bytes));
  if (spec.encoding != Encoding::kZlib) {
    StoredArray array;
    DATAOPS_RETURN_IF_ERROR(Find(spec, bytes, &array));
    CopyValues(array, out);
    return {};
  }
  size_t size = 0;
  const Inflated result = InflateZlib(bytes, out, BytesOf(spec), &size);
  if (result == Inflated::kCorrupt) return CorruptStream(bytes);
  if (result == Inflated::kNeedsRoom)
    return Unfit("has the wrong length: it inflates to more than the ", BytesOf(spec),
                 " bytes of its shape");
  if (spec.dtype == DType::kBool) MakeBools(out, size);
  return CheckLength(spec, size, BytesOf(spec), "bytes");
}

Status ReadRaggedRow(const ArraySpec& spec, StoredFeature feature, RaggedRow* row) {
  if (spec.encoding == Encoding::kList) {
    return ReadList(spec, feature, [&](size_t bytes) {
      char* const data = row->blocks.emplace_back(std::make_shared<Block>(bytes))->data();
      row->parts.push_back(Bare(spec, {data, row->bytes = bytes}));
      return data;
    });
  }
  std::vector<std::string_view> strings;
  DATAOPS_RETURN_IF_ERROR(ReadStrings(feature, &strings));
  for (const std::string_view bytes : strings) {
    DATAOPS_RETURN_IF_ERROR(spec.encoding == Encoding::kZlib
                                ? InflateSteps(spec, bytes, row)
                                : Find(spec, bytes, &row->parts.emplace_back()));
    row->bytes += row->parts.back().values.size();
  }
  return {};
}

}  // namespace dataops::decode
