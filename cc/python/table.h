// Encodes columns of Python data as records, a row at a time. dataops_records/_write/columns.py
// fills a Table with a few megabytes of rows, and Writer or `encode_examples` takes the records.
#ifndef CC_PYTHON_TABLE_H_
#define CC_PYTHON_TABLE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cc/core/example/encoder.h"
#include "cc/python/feature_value.h"

namespace dataops {

// _native.pyi describes the arguments. Every method needs the GIL.
class Table {
 public:
  Table(size_t first_row, size_t rows, py::object simplify);

  void AddColumn(const py::str& name, const py::array& values,
                 const std::optional<py::array>& missing, int kind, bool is_feature_list);
  // What the column added last holds, as a Kind, or 0 if it has no values.
  int FindKind();

  size_t rows() const { return rows_; }
  // Valid until the next call. Raises an error that names the column and the row.
  std::string_view Encode(size_t row);

 private:
  struct Column {
    py::str name;
    example::EncodedKey key;
    int kind;
    bool is_feature_list;
    py::object values_owner, missing_owner;
    char storage;  // NumPy's letter.
    const char* values;
    size_t width, item_bytes;
    const bool* missing;
  };

  template <typename T>
  static const T* Row(const Column& column, size_t row) {
    return reinterpret_cast<const T*>(column.values) + row * column.width;
  }

  void AddPaddedStrings(const Column& column, size_t row);
  void AddObject(const Column& column, size_t row);
  void AddFeatureList(const Column& column, size_t row);
  // The steps of a row of a feature list, or None.
  static py::object StepsOf(const Column& column, size_t row);
  // Reads an entry or a step of this row into `value_`, as the column's kind if that is known.
  void ReadValue(const Column& column, size_t row, py::handle object);

  const size_t first_row_, rows_;
  std::vector<Column> columns_;
  bool has_feature_lists_ = false;
  example::Encoder encoder_;
  example::SequenceEncoder sequence_encoder_;
  FeatureValue value_;
  std::vector<std::string_view> strings_;
};

}  // namespace dataops

#endif  // CC_PYTHON_TABLE_H_
