// Fuzzes the parser of SequenceExamples. Every input is tried as a record, and as the recipe for a
// batch of nearly valid records. The parser must agree with a plain reading of each record, and
// fail exactly when Mismatches finds something to report.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/example/batch_parser.h"
#include "cc/fuzz/example_tools.h"

namespace dataops::example {
namespace {

// Starts numbers as something other than the padding.
struct Buffers : Sink {
  explicit Buffers(const ParsePlan& plan) : specs(plan.Outputs(-1)), outputs(specs.size()) {}

  Status Allocate(size_t output, const int64_t* shape, size_t rank) {
    size_t count = 1;
    for (size_t d = 0; d < rank; ++d) count *= shape[d];
    // A float has the size of an int32, and is compared by its bytes.
    const ValueType type = specs[output].type;
    const Kind kind = type == ValueType::kBytes   ? Kind::kBytes
                      : type == ValueType::kInt64 ? Kind::kInt64
                                                  : Kind::kFloat;
    outputs[output].emplace(kind, count, kind == Kind::kBytes ? 0 : '?');
    return {};
  }
  void* Data(size_t output) const { return outputs[output]->data(); }
  const void* Default(size_t) const { return nullptr; }

  std::vector<OutputSpec> specs;
  mutable std::vector<std::optional<Storage>> outputs;
};

std::string WriteMap(Recipe* recipe, uint8_t tag, const std::vector<Column>& columns) {
  std::string map;
  for (size_t i = 0; i < columns.size(); i += !recipe->Rarely()) {
    std::string value;
    if (tag == kDelimited1) value = WriteFeature(recipe, columns[i]);
    for (size_t steps = tag == kDelimited1 ? 0 : recipe->Below(5); steps > 0; --steps) {
      value += Field(recipe, kDelimited1, recipe->Rarely() ? "" : WriteFeature(recipe, columns[i]));
    }
    const std::string key = Field(recipe, kDelimited1, recipe->Rarely() ? "?" : columns[i].key);
    map += Field(recipe, kDelimited1, key + Field(recipe, kDelimited2, value));
  }
  return Field(recipe, tag, map);
}

// The Example fuzzer checks Locate against a plain search.
std::string_view Find(const Schema& schema, size_t column, std::string_view record) {
  std::vector<std::string_view> found(schema.columns().size());
  Defect defect;
  Require(schema.Locate(record, {}, found.data(), &defect), "a parsed record is well framed");
  return found[column];
}

std::vector<Values> ReadStepsPlainly(std::string_view feature_list, Kind kind) {
  std::vector<Values> steps;
  for (Cursor rest = Cursor::Over(feature_list); !rest.empty();) {
    Cursor step;
    Require(rest.Accept(kDelimited1) && rest.Message(&step), "a parsed list has whole steps");
    const std::string_view feature(step.at, step.size());
    steps.push_back(ReadPlainly(feature, kind, Dialect::kFeatureLists));
    if (List list; OpenList(feature, kind, Dialect::kFeatureLists, &list)) rest.at = list.bytes.end;
  }
  return steps;
}

// The outputs of the plan's one dense, one sparse and one ragged list.
std::vector<Values> ExpectedLists(const ParsePlan& plan,
                                  const std::vector<std::string_view>& records) {
  enum { kDense, kLengths, kIndices, kSparse, kShape, kRagged, kOuter, kInner, kOutputs };
  std::vector<Values> expected(kOutputs);
  const auto add = [&](int output, const Values& values) {
    expected[output].insert(expected[output].end(), values.begin(), values.end());
  };
  const auto split = [&](size_t at) {
    return plan.lists()->ragged[0].int32_splits ? BytesOf<int32_t>(at) : BytesOf(at);
  };
  const std::vector<Column>& columns = plan.list_schema().columns();
  const auto steps = [&](size_t c, size_t row) {
    return ReadStepsPlainly(Find(plan.list_schema(), c, records[row]), columns[c].kind);
  };
  size_t longest = 0, most_steps = 0, widest = 0;
  for (size_t row = 0; row < records.size(); ++row)
    longest = std::max(longest, steps(0, row).size());
  const Values padding = Storage(columns[0].kind, columns[0].width, 0).values();
  expected[kOuter] = expected[kInner] = {split(0)};
  for (size_t row = 0; row < records.size(); ++row) {
    std::vector<Values> dense = steps(0, row);
    add(kLengths, {BytesOf(dense.size())});
    dense.resize(longest, padding);
    for (const Values& step : dense) add(kDense, step);

    const std::vector<Values> sparse = steps(1, row);
    most_steps = std::max(most_steps, sparse.size());
    for (size_t step = 0; step < sparse.size(); ++step) {
      add(kSparse, sparse[step]);
      widest = std::max(widest, sparse[step].size());
      for (size_t i = 0; i < sparse[step].size(); ++i) {
        add(kIndices, {BytesOf(row), BytesOf(step), BytesOf(i)});
      }
    }

    for (const Values& step : steps(2, row)) {
      add(kRagged, step);
      add(kInner, {split(expected[kRagged].size())});
    }
    add(kOuter, {split(expected[kInner].size() - 1)});
  }
  add(kShape, {BytesOf(records.size()), BytesOf(most_steps), BytesOf(widest)});
  return expected;
}

void CheckBatch(const ParsePlan& plan, const std::vector<std::string_view>& records) {
  BatchInput input{records.data(), records.size()};
  // Later rows first, to expose a write that spills into the next row.
  input.for_rows = [&](const RowWork& work) {
    work(input.rows / 2, input.rows);
    work(0, input.rows / 2);
  };
  Buffers buffers(plan);
  const Status status = BatchParser(plan, input, buffers).Parse();
  const bool valid = plan.Mismatches({false}, input.records, input.rows).empty();
  Require(status.code() == (valid ? Code::kOk : Code::kInvalidArgument),
          "the parser fails exactly when a row has a problem");
  if (!valid) return;

  Values context;
  for (size_t row = 0; row < records.size() && plan.features().size() > 0; ++row) {
    const Values values = ReadPlainly(Find(plan.schema(true), 0, records[row]),
                                      plan.schema(true).columns()[0].kind, Dialect::kContext);
    context.insert(context.end(), values.begin(), values.end());
  }
  size_t output = plan.ListOutputOf(0, Part::kValues);
  Require(output == 0 || buffers.outputs[0]->values() == context,
          "the context agrees with a plain reading");
  for (const Values& expected : ExpectedLists(plan, records)) {
    Require(buffers.outputs[output++]->values() == expected, "lists agree with a plain reading");
  }
}

void Fuzz(std::string_view input) {
  Recipe recipe(input);
  size_t key = recipe.Below(Keys().size());
  const auto next_feature = [&] {
    constexpr Kind kKinds[] = {Kind::kBytes, Kind::kFloat, Kind::kInt64};
    constexpr int64_t kWidths[] = {1, 1, 2, 40};
    const size_t choice = recipe.Below(48);
    return Feature{Keys()[key++ % Keys().size()],
                   kKinds[choice % 3],
                   {kWidths[choice / 3 % 4]},
                   choice / 12 % 2 == 1,
                   choice / 24 == 0};
  };
  const FeatureSet lists = {{next_feature()}, {next_feature()}, {next_feature()}};
  FeatureSet context;
  if (const size_t choice = recipe.Below(3); choice > 0) {
    (choice == 1 ? context.dense : context.ragged).push_back(next_feature());
  }
  std::shared_ptr<const ParsePlan> plan;
  Require(ParsePlan::Create(context, lists, &plan).ok(), "the features are valid");

  const ExactCopy raw(Recipe(recipe).Take(input.size()));
  CheckBatch(*plan, {raw.view()});

  std::vector<ExactCopy> written;
  while (!recipe.empty() && written.size() < 20) {
    const std::string first = WriteMap(&recipe, kDelimited1, plan->schema(true).columns());
    const std::string second = WriteMap(&recipe, kDelimited2, plan->list_schema().columns());
    written.emplace_back(recipe.Rarely() ? second + first + second : first + second);
  }
  std::vector<std::string_view> records;
  for (const ExactCopy& record : written) records.push_back(record.view());
  CheckBatch(*plan, records);
}

}  // namespace
}  // namespace dataops::example

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dataops::example::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
