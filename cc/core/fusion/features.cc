// The operations that find a large feature where it lies in its record, whereas a parser would copy
// it. The inputs of each are the record and the key.
#include <string>
#include <utility>

#include "cc/core/example/schema.h"
#include "cc/core/fusion/call.h"

namespace dataops::fusion {
namespace {

using example::Cursor;
using example::Dialect;
using example::Kind;

// Leaves `feature` null if the record has none.
Status LocateFeature(const Call& call, Dialect dialect, std::string_view* feature) {
  std::string_view record, key;
  DATAOPS_RETURN_IF_ERROR(call.OneString(0, &record));
  DATAOPS_RETURN_IF_ERROR(call.OneString(1, &key));
  const example::Schema schema({{std::string(key)}}, dialect);
  example::Defect defect;
  const bool is_sound =
      record.size() <= example::kMaxExampleBytes && schema.Locate(record, {}, feature, &defect);
  return is_sound ? Status() : call.Decline("the record is malformed");
}

// Takes a Feature that is one string or one packed run of numbers, and nothing else.
bool OpenPlainFeature(Cursor feature, Kind kind, std::string_view* payload) {
  Cursor list;
  return feature.Accept(static_cast<uint8_t>(kind)) && feature.Message(&list) && feature.empty() &&
         list.Accept(example::kDelimited1) && list.Bytes(payload) && list.empty();
}

Status FindPayload(const Call& call, Kind kind, std::string_view* payload) {
  std::string_view feature;
  DATAOPS_RETURN_IF_ERROR(LocateFeature(call, Dialect::kSingleExample, &feature));
  const bool is_plain = OpenPlainFeature(Cursor::Over(feature), kind, payload);
  return is_plain ? Status() : call.Decline("the feature is missing or unusual");
}

Status BytesFeature(Call& call, Value* result) {
  std::string_view payload;
  DATAOPS_RETURN_IF_ERROR(FindPayload(call, Kind::kBytes, &payload));
  *result = Value::Text({}, {payload});
  return {};
}

// The numbers are the shape.
Status FloatFeature(Call& call, Value* result) {
  std::string_view payload;
  DATAOPS_RETURN_IF_ERROR(FindPayload(call, Kind::kFloat, &payload));
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(call.ToShape(*call.numbers, &shape));
  if (shape.elements() * sizeof(float) != payload.size()) return call.Decline("the sizes differ");
  *result = Value::Over(DType::kFloat32, shape, payload.data());
  return {};
}

// A feature list with one string in each step. The number says whether it may be missing.
Status BytesFeatureList(Call& call, Value* result) {
  std::string_view unused, list;
  DATAOPS_RETURN_IF_ERROR(LocateFeature(call, Dialect::kContext, &unused));
  DATAOPS_RETURN_IF_ERROR(LocateFeature(call, Dialect::kFeatureLists, &list));
  if (list.data() == nullptr && (*call.numbers)[0] == 0) return call.Decline("it is missing");
  std::vector<std::string_view> strings;
  for (Cursor rest = Cursor::Over(list), step; !rest.empty();) {
    if (!rest.Accept(example::kDelimited1) || !rest.Message(&step) ||
        !OpenPlainFeature(step, Kind::kBytes, &strings.emplace_back()))
      return call.Decline("a step is not one string");
  }
  const Shape shape{1, {static_cast<int64_t>(strings.size())}};
  *result = Value::Text(shape, std::move(strings));
  return {};
}

}  // namespace

const std::vector<Operator>& FeatureOperators() {
  static const auto& operators = *new std::vector<Operator>{
      {"bytes_feature", 2, 0, BytesFeature},
      {"bytes_feature_list", 2, 1, BytesFeatureList},
      {"float_feature", 2, Operator::kAny, FloatFeature},
  };
  return operators;
}

}  // namespace dataops::fusion
