// Encodes columns of Python data as records, a row at a time. dataops_records/_write/columns.py
// fills a Table with a few megabytes of rows, and Writer or `encode_examples` takes the records.
#ifndef CC_PYTHON_TABLE_H_
#define CC_PYTHON_TABLE_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "cc/core/example/flat_column.h"
#include "cc/core/write/framed_run.h"
#include "cc/python/feature_value.h"

namespace dataops {

// _native.pyi describes the arguments. All methods but EncodePlain need the GIL.
class Table {
 public:
  Table(size_t first_row, size_t rows, py::object simplify);

  void AddColumn(const py::str& name, const py::array& values, const py::object& missing, int kind,
                 bool is_feature_list);
  void AddFlatColumn(const py::str& name, int kind, const py::object& values,
                     const py::object& splits, const py::object& missing, const py::object& steps,
                     const py::object& missing_steps);
  // For a column of features whose arrays `owner` keeps alive.
  void AddOwnedColumn(const py::str& name, example::FlatColumn flat, std::shared_ptr<void> owner) {
    owners_.push_back(std::move(owner));
    columns_.push_back({name, std::move(flat)});
  }
  // What the column added last holds, as a Kind, or 0 if it has no values.
  int FindKind();

  size_t rows() const { return rows_; }
  // Valid until the next call. Raises an error that names the column and the row.
  std::string_view Encode(size_t row);

  // For any thread. It stops before a row that needs Python, to convert an object or to raise an
  // error. If has_objects(), the caller's thread must keep the GIL meanwhile, so that none changes.
  void EncodePlain(size_t begin, size_t end, FramedRun& run) const;
  bool has_objects() const { return has_objects_; }

 private:
  struct Column {
    py::str name;
    example::FlatColumn flat;  // With `objects`, only its key, kind and missing rows count.
    PyObject* const* objects = nullptr;
    bool is_feature_list = false;
  };

  // Keeps `array` alive, and gives its values. It must be None, or have `size` of them in a row.
  template <typename T>
  const T* Keep(const py::str& name, const py::object& array, size_t size);
  static bool AddPlain(const Column& column, size_t row, example::RowEncoder& encoder);
  void PrefetchObject(const Column& column, size_t row) const;
  void AddObject(const Column& column, size_t row);
  void AddFeatureList(const Column& column, size_t row);
  // The steps of a row of a feature list, or None.
  static py::object StepsOf(const Column& column, size_t row);
  // Reads an entry or a step of this row into `value_`, as the column's kind if that is known.
  void ReadValue(const Column& column, size_t row, py::handle object);

  const size_t first_row_, rows_;
  std::vector<Column> columns_;
  std::vector<py::object> arrays_;
  std::vector<std::shared_ptr<void>> owners_;
  bool has_feature_lists_ = false, has_objects_ = false;
  example::RowEncoder encoder_;
  FeatureValue value_;
};

}  // namespace dataops

#endif  // CC_PYTHON_TABLE_H_
