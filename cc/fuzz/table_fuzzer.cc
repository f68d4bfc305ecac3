// Fuzzes the survey and the parser behind `scan`. Every input is tried as a record, and as the
// recipe for a batch of nearly valid records. The parser must agree with a plain reading, leave no
// key out, and fail exactly when it can name a row's problem.
#include <any>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/arrow/survey.h"
#include "cc/core/arrow/table_parser.h"
#include "cc/fuzz/example_tools.h"

namespace dataops::example {
namespace {

arrow::Column ChooseColumn(Recipe* recipe, const std::string& key, bool is_inferred) {
  constexpr Kind kKinds[] = {Kind::kBytes, Kind::kFloat, Kind::kInt64};
  arrow::Column column{key, key, kKinds[recipe->Below(3)], {}};
  column.is_list = recipe->Below(3) == 0;
  column.shape.assign(column.is_list + recipe->Below(2), -1);
  if (!is_inferred && column.shape.size() < size_t{1} + column.is_list && recipe->Below(2) == 0)
    column.shape.push_back(2);
  column.is_inferred = is_inferred;
  column.is_text = is_inferred && column.kind == Kind::kBytes && recipe->Below(2) == 0;
  column.is_nullable = is_inferred || (!column.shape.empty() && column.shape[0] < 0);
  return column;
}

std::string WriteRecord(Recipe* recipe, const std::vector<arrow::Column>& columns) {
  std::string maps[2];
  for (const arrow::Column& column : columns) {
    if (recipe->Below(8) == 1) continue;
    const auto feature = [&] {
      const Column stored{column.key, *column.kind, column.layout(), column.width()};
      return recipe->Below(16) == 1 ? "" : WriteFeature(recipe, stored);
    };
    std::string value = column.is_list ? "" : feature();
    for (size_t steps = column.is_list ? recipe->Below(5) : 0; steps > 0; --steps)
      value += Field(recipe, kDelimited1, feature());
    for (bool again = true; again; again = recipe->Rarely()) {
      const std::string key = Field(recipe, kDelimited1, recipe->Rarely() ? "?" : column.key);
      maps[column.is_list] += Field(recipe, kDelimited1, key + Field(recipe, kDelimited2, value));
    }
  }
  const std::string context = Field(recipe, kDelimited1, maps[0]);
  return maps[1].empty() ? context : context + Field(recipe, kDelimited2, maps[1]);
}

// Of all rows, without nulls. It checks each level's offsets on the way.
Values ValuesOf(const arrow::Array& array, const arrow::Column& column, size_t depth = 0) {
  const auto offset = [&](int64_t i) { return Load<int64_t>(array.buffers[1]->data() + 8 * i); };
  if (depth < column.shape.size()) {
    const int64_t size = column.shape[depth];
    Require(array.children[0].length == (size < 0 ? offset(array.length) : array.length * size),
            "lists hold all of their values");
    return ValuesOf(array.children[0], column, depth + 1);
  }
  Values values;
  const char* const data = array.buffers.back()->data();
  const size_t size = column.kind == Kind::kFloat ? sizeof(float) : sizeof(int64_t);
  for (int64_t i = 0; i < array.length; ++i) {
    if (array.nulls > 0 && (array.buffers[0]->data()[i / 8] >> i % 8 & 1) == 0) continue;
    values.push_back(column.kind == Kind::kBytes
                         ? std::string(data + offset(i), offset(i + 1) - offset(i))
                         : std::string(data + i * size, size));
  }
  return values;
}

Values ExpectedValues(const RecordBatch& batch, const arrow::Column& column, Dialect dialect) {
  const Layout layout = column.is_inferred ? Layout::kJoined : column.layout();
  const Schema schema({{column.key, *column.kind, layout, column.width()}}, dialect);
  Values all;
  const auto add = [&](std::string_view feature) {
    for (const std::string& value : ReadPlainly(feature, *column.kind, dialect))
      all.push_back(value);
  };
  for (const std::string_view record : batch.records) {
    std::string_view cell;
    Defect defect;
    Require(schema.Locate(record, {}, &cell, &defect), "a parsed record is well framed");
    if (!column.is_list) add(cell);
    for (Cursor rest = Cursor::Over(cell), step; column.is_list && !rest.empty();) {
      Require(rest.Accept(kDelimited1) && rest.Message(&step), "a parsed list has whole steps");
      const std::string_view feature(step.at, step.size());
      add(feature);
      if (List list; OpenList(feature, *column.kind, dialect, &list)) rest.at = list.bytes.end;
    }
  }
  return all;
}

void CheckBatch(const arrow::TableSpec& spec, const RecordBatch& batch) {
  const DescribeRow describe_row = [](size_t) { return std::string("a row"); };
  std::any survey, table;
  uint64_t bytes = 0;
  Require(arrow::Survey::Format({}, {}).parse(batch, describe_row, &survey, &bytes).ok(),
          "any records can be surveyed");

  std::shared_ptr<const arrow::TableParser> parser;
  Require(arrow::TableParser::Create(spec, &parser).ok(), "the columns are valid");
  const BatchFormat format = arrow::TableParser::FormatOf(parser, /*skips=*/true);
  const Status status = format.parse(batch, describe_row, &table, &bytes);
  const std::vector<Mismatch> mismatches = format.find_mismatches(batch);
  for (const Mismatch& each : mismatches) Require(!each.problem.empty(), "a mismatch has a reason");
  Require(status.code() == (mismatches.empty() ? Code::kOk : Code::kInvalidArgument),
          "the parser fails exactly when a row has a problem");
  if (!status.ok()) return;

  auto unread = std::any_cast<arrow::Survey>(survey);
  for (size_t c = 0; c < spec.columns.size(); ++c) {
    const arrow::Column& column = spec.columns[c];
    const arrow::Array& array = std::any_cast<arrow::Array&>(table).children[c];
    const Dialect dialect = column.is_list       ? Dialect::kFeatureLists
                            : spec.has_sequences ? Dialect::kContext
                                                 : Dialect::kExampleBatch;
    Require(array.length == static_cast<int64_t>(batch.records.size()), "a record is a row");
    Require(ValuesOf(array, column) == ExpectedValues(batch, column, dialect),
            "the parser agrees with a plain reading");
    (column.is_list ? unread.lists : unread.features).erase(column.key);
  }
  Require(!spec.has_all_features || (unread.features.empty() && unread.lists.empty()),
          "no key is left out in silence");
}

void Fuzz(std::string_view input) {
  Recipe recipe(input);
  arrow::TableSpec spec;
  spec.has_all_features = spec.has_all_lists = recipe.Below(2) == 0;
  const size_t first = recipe.Below(Keys().size());
  for (size_t i = 0, count = 1 + recipe.Below(4); i < count; ++i) {
    spec.names.push_back(Keys()[(first + i) % Keys().size()]);
    spec.columns.push_back(ChooseColumn(&recipe, spec.names.back(), spec.has_all_features));
    spec.has_sequences |= spec.columns.back().is_list;
  }

  const ExactCopy raw(Recipe(recipe).Take(input.size()));
  RecordBatch batch;
  batch.records = {raw.view()};
  CheckBatch(spec, batch);

  std::vector<ExactCopy> written;
  while (!recipe.empty() && written.size() < 40)
    written.emplace_back(WriteRecord(&recipe, spec.columns));
  batch.records.clear();
  for (const ExactCopy& record : written) batch.records.push_back(record.view());
  CheckBatch(spec, batch);
}

}  // namespace
}  // namespace dataops::example

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dataops::example::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
