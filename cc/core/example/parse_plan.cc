#include "cc/core/example/parse_plan.h"

#include <unordered_set>
#include <utility>

#include "cc/core/base/stats.h"
#include "cc/core/example/encoder.h"
#include "cc/core/example/errors.h"

namespace dataops::example {

namespace {

constexpr int64_t kMaxWidth = int64_t{1} << 31;
constexpr size_t kMaxRank = 250;  // With rows and steps, within what a TensorFlow shape can hold.

std::string ShapeText(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t size : shape) {
    text += (text.empty() ? "" : ",") + (size < 0 ? "?" : std::to_string(size));
  }
  return "[" + text + "]";
}

Status SetDenseLayout(const std::vector<int64_t>& shape, Dialect dialect, Column* column) {
  const auto refuse = [&](const char* reason) {
    return Error(Code::kInvalidArgument, DescribeFeature(column->key, dialect), " has shape ",
                 ShapeText(shape), ": ", reason);
  };
  if (shape.size() > kMaxRank) return refuse("expected a rank up to 250");
  const bool padded = !shape.empty() && shape[0] < 0 && !IsOfSequence(dialect);
  int64_t width = 1;
  for (size_t d = padded ? 1 : 0; d < shape.size(); ++d) {
    if (shape[d] < 0) {
      return refuse(IsOfSequence(dialect) ? "no dimension may be unknown"
                                          : "only the first dimension may be unknown");
    }
    if (shape[d] == 0) return refuse("no dimension may be zero");
    if (__builtin_mul_overflow(width, shape[d], &width) || width > kMaxWidth) {
      return refuse("expected at most 2^31 values");
    }
  }
  column->layout = padded ? Layout::kPadded : Layout::kFixed;
  column->width = static_cast<size_t>(width);
  return {};
}

Status MakeSchema(const FeatureSet& features, Dialect dialect, std::optional<Schema>* schema) {
  std::vector<Column> columns;
  std::unordered_set<std::string_view> seen;
  for (const auto* group : {&features.dense, &features.sparse, &features.ragged}) {
    for (const Feature& feature : *group) {
      if (!seen.insert(feature.key).second) {
        return Error(Code::kInvalidArgument, DescribeFeature(feature.key, dialect),
                     " is asked for twice");
      }
      columns.push_back({feature.key, feature.kind, Layout::kJoined});
      if (group != &features.dense) continue;
      DATAOPS_RETURN_IF_ERROR(SetDenseLayout(feature.shape, dialect, &columns.back()));
    }
  }
  schema->emplace(std::move(columns), dialect);
  return {};
}

}  // namespace

Status ParsePlan::Create(FeatureSet features, std::optional<FeatureSet> lists,
                         std::shared_ptr<const ParsePlan>* plan) {
  const auto made = std::make_shared<ParsePlan>();
  if (lists) {
    DATAOPS_RETURN_IF_ERROR(MakeSchema(features, Dialect::kContext, &made->schema_));
    DATAOPS_RETURN_IF_ERROR(MakeSchema(*lists, Dialect::kFeatureLists, &made->list_schema_));
  } else {
    DATAOPS_RETURN_IF_ERROR(MakeSchema(features, Dialect::kExampleBatch, &made->schema_));
    DATAOPS_RETURN_IF_ERROR(MakeSchema(features, Dialect::kSingleExample, &made->single_schema_));
  }
  made->outputs_.resize(features.size() + (lists ? lists->size() : 0));
  size_t index = 0;
  for (const OutputSpec& output : ListOutputs(features, lists, -1)) {
    const size_t column = (output.is_list ? features.size() : 0) + output.column;
    made->outputs_[column][static_cast<size_t>(output.part)] = index++;
  }
  made->features_ = std::move(features);
  made->lists_ = std::move(lists);
  *plan = made;
  return {};
}

std::string ParsePlan::BlankRecord() const {
  Encoder encoder;
  for (const Column& column : schema_->columns()) {
    if (column.layout != Layout::kFixed) continue;
    const EncodedKey key(column.key);
    const size_t count = column.width;
    if (column.kind == Kind::kFloat)
      encoder.AddFloats(key, std::vector<float>(count).data(), count);
    if (column.kind == Kind::kInt64)
      encoder.AddInt64s(key, std::vector<int64_t>(count).data(), count);
    if (column.kind == Kind::kBytes)
      encoder.AddStrings(key, std::vector<std::string_view>(count, "").data(), count);
  }
  std::string record(encoder.Finish());
  if (!lists_) return record;
  // A feature list with no steps is encoded as a Feature with no kind is, but in the second field.
  for (const Feature& list : lists_->dense) encoder.AddKindless(EncodedKey(list.key));
  const std::string_view lists = encoder.Finish();
  return lists.empty() ? record
                       : record + static_cast<char>(kDelimited2) + std::string(lists.substr(1));
}

std::string ParsePlan::Problem(std::vector<bool> has_default, bool batched,
                               std::string_view record) const {
  has_default.resize(schema_->columns().size());
  std::string problem = Diagnose(schema(batched), has_default, record);
  if (!problem.empty() || !lists_) return problem;
  std::vector<bool> may_be_missing;
  for (const Feature& list : lists_->dense) may_be_missing.push_back(list.may_be_missing);
  may_be_missing.resize(list_schema_->columns().size());
  return Diagnose(*list_schema_, may_be_missing, record);
}

std::vector<Mismatch> ParsePlan::Mismatches(const std::vector<bool>& has_default,
                                            const std::string_view* records, size_t rows) const {
  std::vector<Mismatch> mismatches;
  for (size_t row = 0; row < rows; ++row) {
    std::string problem = Problem(has_default, /*batched=*/true, records[row]);
    if (!problem.empty()) mismatches.push_back({row, std::move(problem)});
  }
  if (!mismatches.empty()) Count(Stat::kMismatchedRecords, mismatches.size() - 1);
  return mismatches;
}

}  // namespace dataops::example
