// Turns batches of records into what NumPy arrays are made of, without the GIL.
#ifndef CC_PYTHON_ARRAY_PARSER_H_
#define CC_PYTHON_ARRAY_PARSER_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/example/parse_plan.h"
#include "cc/core/format/record_batch.h"
#include "cc/core/load/batch_builder.h"
#include "cc/python/errors.h"
#include "cc/python/schema.h"

namespace dataops {

class ArrayBatch {
 public:
  // It holds string_views if its type is kBytes. Once packed, it holds where each string begins in
  // `strings`, and where the last ends.
  struct Array {
    example::ValueType type = example::ValueType::kBytes;
    std::vector<int64_t> shape;
    BlockRef block;
    char* data = nullptr;
    BlockRef strings = nullptr;
  };

  // One array of the records themselves.
  static ArrayBatch OfRecords(const RecordBatch& batch);

  // Throws std::bad_alloc.
  void Allocate(size_t output, example::ValueType type, std::vector<int64_t> shape);
  // Copies each array's strings end to end, so that none needs a Python object.
  void PackStrings();
  uint64_t bytes() const;
  py::list ToNumpy() const;  // Needs the GIL. Numbers are not copied.

  std::vector<Array> arrays;
  std::vector<decode::Array> decoded;  // They follow `arrays`.
  std::vector<BlockRef> viewed;
  std::vector<std::string> origins = {};  // Each row's file and record, if they were asked for.
};

// Immutable, so any number of threads may parse at once.
class ArrayParser {
 public:
  // For each dense feature: its default's strings, or one string that holds its numbers.
  using Defaults = std::vector<std::vector<std::string>>;

  // With `packs_strings` and no features, a Loader's batches are the records themselves, packed.
  ArrayParser(const Columns& features, const std::optional<Columns>& lists, Defaults defaults,
              const std::string& decoded, bool pads, bool packs_strings);
  ArrayParser(const ArrayParser&) = delete;

  // For a Loader, whose products are then ArrayBatches. A null parser gives the records.
  static BatchFormat FormatOf(const std::shared_ptr<const ArrayParser>& parser, bool skips);

  // These two are for records that do not come from a Loader.
  Status ParseAndDecode(const RecordBatch& batch, const Cancelled& cancelled,
                        ArrayBatch* parsed) const;
  Status FindAllMismatches(const RecordBatch& batch, const Cancelled& cancelled,
                           std::vector<Mismatch>* mismatches) const;

 private:
  class Buffers;

  Status Parse(const RecordBatch& batch, const DescribeRow& describe_row, ArrayBatch* parsed) const;
  std::vector<Mismatch> Mismatches(const RecordBatch& batch) const;
  bool has_bytes() const;  // Which view the records.

  std::shared_ptr<const example::ParsePlan> plan_;
  std::vector<example::OutputSpec> outputs_;
  std::shared_ptr<const decode::DecodePlan> decoded_;
  const bool pads_, packs_strings_;
  const Defaults defaults_;
  std::vector<std::vector<std::string_view>> default_views_;
};

}  // namespace dataops

#endif  // CC_PYTHON_ARRAY_PARSER_H_
