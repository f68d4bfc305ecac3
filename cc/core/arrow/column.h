// One stored feature as a column of a table, for TableParser.
#ifndef CC_CORE_ARROW_COLUMN_H_
#define CC_CORE_ARROW_COLUMN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/arrow/array.h"
#include "cc/core/example/schema.h"

namespace dataops::arrow {

struct Column {
  // How many values a row has, or a step of a feature list: `width`, or with kJoined any number.
  example::Layout layout() const;
  size_t width() const;
  Field field() const;

  std::string name;                   // In the table.
  std::string key;                    // In a record.
  std::optional<example::Kind> kind;  // With none, it has no values, and Arrow's null type.
  // Of a row, where -1 is any size, and none is 0. A feature list begins with -1, for its steps.
  std::vector<int64_t> shape;
  bool is_list = false;  // Whether it is a feature list.
  bool is_text = false;
  bool is_inferred = false;
  bool is_nullable = false;  // Then a missing feature is null. A fixed shape must be a scalar's.
  // Or else this stands in for it: its strings, or one string that holds its numbers.
  std::vector<std::string> fill = {};
};

// One column's serialized Features or FeatureLists in a few rows. A missing one is a null view.
struct Cells {
  std::string_view operator[](size_t i) const { return first[i * stride]; }

  const std::string_view* first;
  size_t stride;
  size_t size;
};

// Builds a column for one batch. Its calls throw std::bad_alloc.
class ColumnBuilder {
 public:
  ColumnBuilder(const Column& column, example::Dialect dialect, size_t rows);

  // These two return false if a row does not fit.
  bool Add(const Cells& cells);
  bool Finish(Array* array);

 private:
  // Bytes whose final size is not known.
  struct Buffer {
    BlockRef block;
    char* data = nullptr;
    size_t size = 0, capacity = 0;

    void Reserve(size_t bytes);
    BlockRef Take();
  };

  template <typename T>
  T* Extend(Buffer& buffer, size_t count);
  void Grow(Buffer& buffer, size_t more) const;

  template <typename T>
  size_t AddShortScalars(const Cells& cells, size_t first);
  bool AddCell(std::string_view cell);
  bool AddMissing();
  void AddBlank();
  bool AddSteps(std::string_view feature_list);
  bool AddValues(const example::List& list, size_t count);
  void AddString(std::string_view value);
  bool FinishValues(Array* array);

  const Column& column_;
  const example::Dialect dialect_;
  const example::Layout layout_;
  const size_t width_, rows_;
  size_t row_ = 0, steps_ = 0, values_ = 0;  // How many it has.
  Buffer data_, string_offsets_, step_offsets_, row_offsets_;
  std::vector<size_t> null_rows_, null_steps_;
};

}  // namespace dataops::arrow

#endif  // CC_CORE_ARROW_COLUMN_H_
