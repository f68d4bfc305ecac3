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
#include "cc/core/load/loader.h"
#include "cc/python/errors.h"
#include "cc/python/schema.h"

namespace dataops {

class ArrayBatch {
 public:
  // It holds string_views if its type is kBytes.
  struct Array {
    example::ValueType type = example::ValueType::kBytes;
    std::vector<int64_t> shape;
    BlockRef block;
    char* data = nullptr;
  };

  // One array of the records themselves.
  static ArrayBatch OfRecords(const RecordBatch& batch);

  // Throws std::bad_alloc.
  void Allocate(size_t output, example::ValueType type, std::vector<int64_t> shape);
  uint64_t bytes() const;
  py::list ToNumpy() const;  // Needs the GIL. Numbers are not copied.

  std::vector<Array> arrays;
  std::vector<BlockRef> viewed;
};

// Immutable, so any number of threads may parse at once.
class ArrayParser {
 public:
  // For each dense feature: its default's strings, or one string that holds its numbers.
  using Defaults = std::vector<std::vector<std::string>>;

  ArrayParser(const Columns& features, const std::optional<Columns>& lists, Defaults defaults);
  ArrayParser(const ArrayParser&) = delete;

  Status Parse(const RecordBatch& batch, const LoaderOptions::DescribeRow& describe_row,
               ArrayBatch* parsed) const;
  std::vector<Mismatch> Mismatches(const RecordBatch& batch) const;
  bool has_bytes() const;  // Which view the records.

 private:
  class Buffers;

  std::shared_ptr<const example::ParsePlan> plan_;
  std::vector<example::OutputSpec> outputs_;
  const Defaults defaults_;
  std::vector<std::vector<std::string_view>> default_views_;
};

}  // namespace dataops

#endif  // CC_PYTHON_ARRAY_PARSER_H_
