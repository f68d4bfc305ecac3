#include "cc/core/arrow/table_parser.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "cc/core/arrow/utf8.h"
#include "cc/core/base/stats.h"
#include "cc/core/example/errors.h"

namespace dataops::arrow {
namespace {

using example::Dialect;

// Few enough that the records are still in the first-level cache when their columns are read.
constexpr size_t kBlockRows = 16;
// Of an entry of a map: three tags and three lengths.
constexpr size_t kLeastEntryBytes = 6;

std::vector<size_t> ColumnsOfMap(const TableSpec& spec, bool is_lists) {
  std::vector<size_t> indices;
  for (size_t c = 0; c < spec.columns.size(); ++c) {
    if (spec.columns[c].is_list == is_lists) indices.push_back(c);
  }
  return indices;
}

example::Column StoredAs(const Column& column) {
  return {column.key, column.kind.value_or(example::Kind::kBytes), column.layout(), column.width()};
}

// For Diagnose, an inferred scalar has any number of values, since it may be a Feature with no
// kind.
std::vector<example::Column> StoredColumns(const TableSpec& spec, const std::vector<size_t>& map) {
  std::vector<example::Column> stored;
  for (const size_t c : map) {
    stored.push_back(StoredAs(spec.columns[c]));
    if (spec.columns[c].is_inferred) stored.back().layout = example::Layout::kJoined;
  }
  return stored;
}

std::vector<std::string> StoredKeys(const example::Schema& schema) {
  std::vector<std::string> keys;
  for (const example::Column& column : schema.columns()) keys.push_back(column.key);
  return keys;
}

bool Fits(const Column& column, Dialect dialect, std::string_view cell) {
  ColumnBuilder builder(column, dialect, 1);
  Array array;
  return builder.Add({&cell, 1, 1}) && builder.Finish(&array);
}

// What is wrong with a cell of an inferred column, or "". It continues "feature 'x' ".
std::string InferredProblem(const Column& column, Dialect dialect, std::string_view cell) {
  if (cell.empty() || Fits(column, dialect, cell)) return "";
  if (!column.kind) return "has a kind, which it had in no record before";
  Column as_bytes = column;
  as_bytes.is_text = false;
  if (Fits(as_bytes, dialect, cell)) return "has bytes that are not UTF-8, in a column of text";
  if (!column.is_list) return DiagnoseValues(StoredAs(column), dialect, cell);
  as_bytes.shape = {-1, -1};
  return Fits(as_bytes, dialect, cell) ? "has a step that does not hold exactly one value" : "";
}

// Lists of `size` each, with offsets: the size is another in another batch.
Array EvenLists(Array values, int64_t length, int64_t size) {
  auto offsets = std::make_shared<Block>((length + 1) * sizeof(int64_t));
  for (int64_t i = 0; i <= length; ++i) reinterpret_cast<int64_t*>(offsets->data())[i] = i * size;
  return Lists(std::move(values), length, std::move(offsets));
}

// One entry for each of the array's first dimension. `shape` says which sizes may vary.
Array Nested(const decode::Array& array, const std::vector<int64_t>& shape) {
  Array nested = Flattened(array);
  for (size_t d = shape.size(); d-- > 1;) {
    int64_t length = 1;
    for (size_t outer = 0; outer < d; ++outer) length *= array.shape[outer];
    nested = shape[d] < 0 ? EvenLists(std::move(nested), length, array.shape[d])
                          : FixedLists(std::move(nested), length);
  }
  return nested;
}

}  // namespace

TableParser::Map::Map(const TableSpec& spec, bool is_lists)
    : columns(ColumnsOfMap(spec, is_lists)),
      schema(StoredColumns(spec, columns), is_lists             ? Dialect::kFeatureLists
                                           : spec.has_sequences ? Dialect::kContext
                                                                : Dialect::kExampleBatch),
      keys(StoredKeys(schema)),
      is_complete(is_lists ? spec.has_all_lists : spec.has_all_features),
      is_read(!is_lists || spec.has_sequences) {
  for (const size_t c : columns)
    may_be_missing.push_back(spec.columns[c].is_nullable || !spec.columns[c].fill.empty());
}

TableParser::TableParser(TableSpec spec)
    : spec_(std::move(spec)), maps_{{spec_, false}, {spec_, true}} {
  if (spec_.decoded) appended_ = spec_.decoded->Outputs(-1);
  if (spec_.numbers_records) appended_.push_back({"record_number", decode::DType::kInt64, {-1}});
}

Status TableParser::Create(TableSpec spec, std::shared_ptr<const TableParser>* parser) {
  const std::shared_ptr<TableParser> made(new TableParser(std::move(spec)));
  std::vector<Field> fields;
  for (const Column& column : made->spec_.columns) fields.push_back(column.field());
  for (const decode::DecodedOutput& output : made->appended_) {
    if (output.is_row_splits) {
      Field lists{std::exchange(fields.back().name, "item"), "+L"};
      lists.children.push_back(std::move(fields.back()));
      fields.back() = std::move(lists);
    } else {
      fields.push_back(NestedField(output.name, arrow::FormatOf(output.dtype),
                                   {output.shape.begin() + 1, output.shape.end()}));
    }
  }
  std::unordered_map<std::string_view, size_t> places;
  for (const std::string& name : made->spec_.names) places.emplace(name, places.size());
  const Status misnamed(Code::kInvalidArgument, "a table needs one name for each column");
  if (places.size() != fields.size()) return misnamed;
  made->schema_ = {"", "+s", std::vector<Field>(fields.size())};
  for (Field& field : fields) {
    const auto place = places.extract(field.name);
    if (place.empty()) return misnamed;
    made->places_.push_back(place.mapped());
    field.name = AsText(field.name);
    made->schema_.children[place.mapped()] = std::move(field);
  }
  *parser = made;
  return {};
}

// `known_bytes` is the least that the entries of the columns can take. Nearly always they fill the
// record, which proves without a search that it has no other entry.
bool TableParser::MayHaveOtherKeys(std::string_view record, size_t known_bytes) const {
  constexpr size_t kLeastMapBytes = 2;
  return record.size() >= kLeastMapBytes + known_bytes + kLeastEntryBytes;
}

std::string TableParser::OtherKey(std::string_view record) const {
  for (const Map& map : maps_) {
    if (!map.is_complete) continue;
    for (const std::string_view key : map.schema.KeysIn(record)) {
      if (map.keys.Find(key) != example::KeyTable::kAbsent) continue;
      return DescribeFeature(key, map.schema.dialect());
    }
  }
  return "";
}

bool TableParser::TryParse(const std::vector<std::string_view>& records, Array* table) const {
  const size_t rows = records.size();
  const bool is_complete = maps_[0].is_complete || maps_[1].is_complete;
  std::vector<ColumnBuilder> builders;
  builders.reserve(spec_.columns.size());
  for (const Column& column : spec_.columns)
    builders.emplace_back(column, maps_[column.is_list].schema.dialect(), rows);
  const example::KeyOrder orders[2] = {
      rows >= kBlockRows ? maps_[0].schema.LearnOrder(records[0]) : example::KeyOrder(), {}};
  std::vector<std::string_view> cells(kBlockRows * builders.size() + 1);

  for (size_t first = 0; first < rows; first += kBlockRows) {
    const size_t count = std::min(kBlockRows, rows - first);
    size_t known_bytes[kBlockRows] = {};
    for (const Map& map : maps_) {
      if (!map.is_read) continue;
      const size_t stride = map.columns.size();
      // Null views are all zeros, and the compiler would store them one by one.
      std::memset(static_cast<void*>(cells.data()), 0, count * stride * sizeof cells[0]);
      example::Defect defect;
      for (size_t i = 0; i < count; ++i) {
        if (first + i + 1 < rows) example::Prefetch(records[first + i + 1], 1024);
        if (!map.schema.Locate(records[first + i], orders[&map - maps_], &cells[i * stride],
                               &defect)) {
          return false;
        }
      }
      for (size_t c = 0; c < stride; ++c) {
        const Cells column{&cells[c], stride, count};
        if (!builders[map.columns[c]].Add(column)) return false;
        const size_t overhead = kLeastEntryBytes + map.schema.columns()[c].key.size();
        for (size_t i = 0; is_complete && i < count; ++i) {
          // From 128 on, two of an entry's lengths take another byte.
          const size_t size = column[i].size();
          if (column[i].data()) known_bytes[i] += overhead + size + (size >= 128 ? 2 : 0);
        }
      }
    }
    for (size_t i = 0; is_complete && i < count; ++i) {
      const std::string_view record = records[first + i];
      if (MayHaveOtherKeys(record, known_bytes[i]) && !OtherKey(record).empty()) return false;
    }
  }

  *table = {static_cast<int64_t>(rows), 0, {nullptr}, std::vector<Array>(places_.size())};
  for (size_t c = 0; c < builders.size(); ++c) {
    if (!builders[c].Finish(&table->children[places_[c]])) return false;
  }
  return true;
}

std::string TableParser::Problem(std::string_view record) const {
  const char* const advice = spec_.is_sampled
                                 ? ". The columns were inferred from some of the records; "
                                   "infer_records=None reads all of them"
                                 : "";
  for (const Map& map : maps_) {
    if (!map.is_read) continue;
    const Dialect dialect = map.schema.dialect();
    std::vector<std::string_view> cells(map.columns.size());
    example::Defect defect;
    const bool is_located = map.schema.Locate(record, {}, cells.data(), &defect);
    for (size_t c = 0; is_located && c < cells.size(); ++c) {
      const Column& column = spec_.columns[map.columns[c]];
      if (!column.is_inferred) continue;
      if (const std::string problem = InferredProblem(column, dialect, cells[c]); !problem.empty())
        return Concat(DescribeFeature(column.key, dialect), " ", problem, advice);
    }
    const std::string problem = Diagnose(map.schema, map.may_be_missing, record);
    if (problem.empty()) continue;
    const bool is_inferred = !cells.empty() && spec_.columns[map.columns[0]].is_inferred;
    return is_located && is_inferred ? problem + advice : problem;
  }
  const std::string other = OtherKey(record);
  return other.empty() ? "" : Concat(other, " has no column", advice);
}

Status TableParser::Parse(const RecordBatch& batch, const DescribeRow& describe_row,
                          Array* table) const {
  const Stopwatch parsing(Stat::kParsing);
  if (TryParse(batch.records, table)) return {};
  for (size_t row = 0; row < batch.records.size(); ++row) {
    const std::string problem = Problem(batch.records[row]);
    if (problem.empty()) continue;
    Count(Stat::kMismatchedRecords);
    return Error(Code::kInvalidArgument, describe_row(row), ": ", problem);
  }
  return Status(Code::kInternal, "the parser refused a batch in which every record is valid");
}

// The epochs, which follow the numbers of the records, are left out.
void TableParser::Append(const std::vector<decode::Array>& arrays, Array* table) const {
  size_t columns = spec_.columns.size();
  for (size_t i = 0; i < appended_.size(); ++i) {
    if (appended_[i].is_row_splits) {
      Array& values = table->children[places_[columns - 1]];
      values = Lists(std::move(values), table->length, arrays[i].block);
    } else {
      table->children[places_[columns++]] = Nested(arrays[i], appended_[i].shape);
    }
  }
}

BatchFormat TableParser::FormatOf(const std::shared_ptr<const TableParser>& parser, bool skips) {
  BatchFormat format;
  format.parse = [parser](const RecordBatch& batch, const DescribeRow& describe_row,
                          std::any* product, uint64_t* bytes) {
    Array table;
    DATAOPS_RETURN_IF_ERROR(parser->Parse(batch, describe_row, &table));
    *bytes += table.bytes();
    *product = std::move(table);
    return Status();
  };
  format.copies_below = SIZE_MAX;
  if (skips) {
    format.find_mismatches = [parser](const RecordBatch& batch) {
      std::vector<Mismatch> mismatches;
      for (size_t row = 0; row < batch.records.size(); ++row) {
        if (Array unused; parser->TryParse({batch.records[row]}, &unused)) continue;
        mismatches.push_back({row, parser->Problem(batch.records[row])});
      }
      // The failure counted one.
      if (!mismatches.empty()) Count(Stat::kMismatchedRecords, mismatches.size() - 1);
      return mismatches;
    };
  }
  format.decoded = parser->spec_.decoded;
  format.numbers_records = parser->spec_.numbers_records;
  format.append = [parser](std::vector<decode::Array> arrays, std::any* product) {
    parser->Append(arrays, std::any_cast<Array>(product));
  };
  return format;
}

}  // namespace dataops::arrow
