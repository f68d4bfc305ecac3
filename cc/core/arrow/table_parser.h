// Turns batches of records into Arrow's record batches, as the format of the Loader behind `scan`.
//
// It finds and checks values with the code of `load`, but has its own loop over the rows. Arrow
// tells a missing feature from an empty one, pads nothing, and keeps a column's strings end to end,
// so a batch is made in one pass while its records are in the cache.
#ifndef CC_CORE_ARROW_TABLE_PARSER_H_
#define CC_CORE_ARROW_TABLE_PARSER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/arrow/column.h"
#include "cc/core/load/batch_builder.h"

namespace dataops::arrow {

// The caller has checked the shapes and fills, as ParsePlan does, and that keys and names differ.
struct TableSpec {
  std::vector<Column> columns;
  bool has_sequences = false;  // Whether records are SequenceExamples.
  // Whether `columns` claims to have every feature, and every feature list. A record with another
  // does not fit.
  bool has_all_features = false, has_all_lists = false;
  bool is_sampled = false;  // Whether inferred columns come from only some of the records.
  std::shared_ptr<const decode::DecodePlan> decoded = nullptr;
  bool numbers_records = false;
  // The names in the table, in order: of `columns`, of decoded outputs, and "record_number".
  std::vector<std::string> names = {};
};

// Immutable, so any number of threads may use it.
class TableParser {
 public:
  static Status Create(TableSpec spec, std::shared_ptr<const TableParser>* parser);

  const Field& schema() const { return schema_; }

  // The products are Arrays of `schema`.
  static BatchFormat FormatOf(const std::shared_ptr<const TableParser>& parser, bool skips);

 private:
  // The columns of one of a record's two maps.
  struct Map {
    Map(const TableSpec& spec, bool is_lists);

    std::vector<size_t> columns;  // Indices in the spec.
    example::Schema schema;
    example::KeyTable keys;
    std::vector<bool> may_be_missing;
    bool is_complete;
    bool is_read;  // Of an Example, the second map is searched only for unknown keys.
  };

  explicit TableParser(TableSpec spec);

  Status Parse(const RecordBatch& batch, const DescribeRow& describe_row, Array* table) const;
  bool TryParse(const std::vector<std::string_view>& records, Array* table) const;
  bool MayHaveOtherKeys(std::string_view record, size_t known_bytes) const;
  std::string OtherKey(std::string_view record) const;
  std::string Problem(std::string_view record) const;
  void Append(const std::vector<decode::Array>& arrays, Array* table) const;

  const TableSpec spec_;
  const Map maps_[2];
  std::vector<decode::DecodedOutput> appended_;  // Decoded outputs, and the record's number.
  std::vector<size_t> places_;  // In the table: of each column, and then of each one appended.
  Field schema_;
};

}  // namespace dataops::arrow

#endif  // CC_CORE_ARROW_TABLE_PARSER_H_
