#include "cc/core/arrow/column.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cc/core/arrow/utf8.h"
#include "cc/core/base/short_copy.h"
#include "cc/core/example/steps.h"
#include "cc/core/example/typed_values.h"

namespace dataops::arrow {

using example::Cursor;
using example::Kind;
using example::Layout;
using example::List;

Layout Column::layout() const {
  if (shape.size() == size_t{is_list} || shape[is_list] >= 0) return Layout::kFixed;
  return shape.back() < 0 ? Layout::kJoined : Layout::kPadded;
}

size_t Column::width() const {
  size_t width = 1;
  for (const int64_t size : shape) width *= std::max<int64_t>(size, 1);
  return width;
}

Field Column::field() const {
  const char* const format = !kind                  ? "n"
                             : kind == Kind::kInt64 ? "l"
                             : kind == Kind::kFloat ? "f"
                             : is_text              ? "U"
                                                    : "Z";
  Field field = NestedField(name, format, shape);
  // From these, `write` makes the same records again.
  if (is_list) field.metadata.emplace_back("dataops.feature_list", "true");
  if (name != key) field.metadata.emplace_back("dataops.key", key);
  return field;
}

void ColumnBuilder::Buffer::Reserve(size_t bytes) {
  auto larger = std::make_shared<Block>(bytes);
  if (size > 0) std::memcpy(larger->data(), data, size);
  block = std::move(larger);
  data = block->data();
  capacity = block->capacity();
}

BlockRef ColumnBuilder::Buffer::Take() {
  // A table may be kept for long, and a guess may have been far too high.
  if (!block || capacity > size + size / 2 + 256) Reserve(size);
  return std::move(block);
}

// Guesses that the rows to come are like those so far, but trusts a few rows only so far. With 100
// of 1,000 rows in 800 bytes, it makes room for 8,500.
void ColumnBuilder::Grow(Buffer& buffer, size_t more) const {
  constexpr double kLeast = 1.25, kMost = 64, kMargin = 1.0625;
  const double factor = row_ + 1 < rows_ ? kMargin * rows_ / (row_ + 1) : 1;
  buffer.Reserve((buffer.size + more) * std::clamp(factor, kLeast, kMost) + 64);
}

template <typename T>
inline T* ColumnBuilder::Extend(Buffer& buffer, size_t count) {
  const size_t bytes = count * sizeof(T);
  if (__builtin_expect(bytes > buffer.capacity - buffer.size, false)) Grow(buffer, bytes);
  return reinterpret_cast<T*>(buffer.data + std::exchange(buffer.size, buffer.size + bytes));
}

ColumnBuilder::ColumnBuilder(const Column& column, example::Dialect dialect, size_t rows)
    : column_(column),
      dialect_(dialect),
      layout_(column.layout()),
      width_(column.width()),
      rows_(rows) {
  const auto begin_offsets = [&](Buffer& offsets) {
    offsets.Reserve((rows + 1) * sizeof(int64_t));
    *Extend<int64_t>(offsets, 1) = 0;
  };
  if (column.kind == Kind::kBytes) begin_offsets(string_offsets_);
  if (column.is_list || layout_ != Layout::kFixed) begin_offsets(row_offsets_);
  if (column.is_list && layout_ != Layout::kFixed) begin_offsets(step_offsets_);
  if (column.shape.empty() && column.kind == Kind::kInt64) data_.Reserve(rows * sizeof(int64_t));
  if (column.shape.empty() && column.kind == Kind::kFloat) data_.Reserve(rows * sizeof(float));
}

// Adds rows for as long as they hold one short value in the usual form and there is room, and
// returns the first that it did not add. With local copies and no calls, the loop stays in
// registers.
template <typename T>
__attribute__((noinline)) size_t ColumnBuilder::AddShortScalars(const Cells& cells, size_t first) {
  constexpr Kind kKind = example::kKindOf<T>;
  const Cells local = cells;
  char* const data = data_.data;
  size_t size = data_.size, i = first;
  [[maybe_unused]] const size_t capacity = data_.capacity;
  [[maybe_unused]] auto* offset =
      reinterpret_cast<int64_t*>(string_offsets_.data + string_offsets_.size);
  for (std::string_view value; i < local.size && MatchShortList(local[i], kKind, &value); ++i) {
    if constexpr (kKind == Kind::kBytes) {
      if (value.size() >= capacity - size) break;
      CopyShort(value, data + size);
      *offset++ = size += value.size();
    } else {
      if (!example::ReadScalar(nullptr, 0, value, reinterpret_cast<T*>(data + size))) break;
      size += sizeof(T);
    }
  }
  data_.size = size;
  if (kKind == Kind::kBytes) string_offsets_.size += (i - first) * sizeof(int64_t);
  row_ += i - first;
  values_ += i - first;
  return i;
}

bool ColumnBuilder::Add(const Cells& cells) {
  for (size_t i = 0; i < cells.size; ++i, ++row_) {
    if (column_.shape.empty() && column_.kind) {
      i = column_.kind == Kind::kBytes   ? AddShortScalars<char>(cells, i)
          : column_.kind == Kind::kFloat ? AddShortScalars<float>(cells, i)
                                         : AddShortScalars<int64_t>(cells, i);
      if (i == cells.size) break;
    }
    if (!AddCell(cells[i])) return false;
    if (row_offsets_.block) {
      *Extend<int64_t>(row_offsets_, 1) = column_.is_list ? steps_ : values_ / width_;
    }
  }
  return true;
}

bool ColumnBuilder::AddCell(std::string_view cell) {
  if (cell.data() == nullptr) return AddMissing();
  if (column_.is_list) return AddSteps(cell);
  // TensorFlow lets no default stand in for a context feature with no kind.
  if (cell.empty()) return (column_.is_nullable || !IsOfSequence(dialect_)) && AddMissing();
  List list;
  if (!column_.kind || !OpenList(cell, *column_.kind, dialect_, &list)) return false;
  if (layout_ == Layout::kFixed) return AddValues(list, width_);
  const size_t count = CountValues(list, *column_.kind);
  return count % width_ == 0 && AddValues(list, count);
}

bool ColumnBuilder::AddMissing() {
  if (!column_.is_nullable) {
    for (const std::string& fill : column_.fill) {
      if (column_.kind == Kind::kBytes) {
        AddString(fill);
      } else {
        fill.copy(Extend<char>(data_, fill.size()), fill.size());
      }
    }
    values_ += width_;
    return !column_.fill.empty();
  }
  null_rows_.push_back(row_);
  if (column_.shape.empty()) AddBlank();
  return true;
}

// A null scalar takes the place of a value.
void ColumnBuilder::AddBlank() {
  ++values_;
  if (column_.kind == Kind::kBytes) AddString("");
  if (column_.kind == Kind::kFloat) *Extend<float>(data_, 1) = 0;
  if (column_.kind == Kind::kInt64) *Extend<int64_t>(data_, 1) = 0;
}

bool ColumnBuilder::AddSteps(std::string_view feature_list) {
  const Kind kind = column_.kind.value_or(Kind::kBytes);
  for (Cursor steps = Cursor::Over(feature_list); !steps.empty(); ++steps_) {
    Cursor ahead = steps, step;
    const bool has_kind =
        ahead.Accept(example::kDelimited1) && ahead.Message(&step) && !step.empty();
    List list;
    if ((has_kind && !column_.kind) || !OpenStep(&steps, kind, &list)) return false;
    if (layout_ != Layout::kFixed) {
      if (!AddValues(list, CountStepValues(list, kind))) return false;
      *Extend<int64_t>(step_offsets_, 1) = values_;
    } else if (column_.is_inferred && !has_kind) {
      AddBlank();
    } else if (!AddValues(list, width_)) {
      return false;
    }
    if (!has_kind) null_steps_.push_back(steps_);
  }
  return true;
}

bool ColumnBuilder::AddValues(const List& list, size_t count) {
  // A mistaken shape should be reported as one, not exhaust the memory first.
  if (count > list.bytes.size()) return false;
  if (list.bytes.empty()) return true;
  values_ += count;
  if (column_.kind == Kind::kFloat) return ReadFloats(list, Extend<float>(data_, count), count);
  if (column_.kind == Kind::kInt64) return ReadInt64s(list, Extend<int64_t>(data_, count), count);
  return ReadStrings(list.bytes, count, [&](size_t, std::string_view value) { AddString(value); });
}

void ColumnBuilder::AddString(std::string_view value) {
  CopyShort(value, Extend<char>(data_, value.size()));
  *Extend<int64_t>(string_offsets_, 1) = data_.size;
}

bool ColumnBuilder::FinishValues(Array* array) {
  const int64_t length = values_;
  if (!column_.kind) {
    *array = {length, length};
    return true;
  }
  if (column_.is_text && !IsAscii({data_.data, data_.size})) {
    const auto* const offsets = reinterpret_cast<const int64_t*>(string_offsets_.data);
    for (size_t i = 0; i < values_; ++i) {
      if (!IsUtf8({data_.data + offsets[i], size_t(offsets[i + 1] - offsets[i])})) return false;
    }
  }
  *array = {length, 0, {nullptr}};
  if (column_.kind == Kind::kBytes) array->buffers.push_back(string_offsets_.Take());
  array->buffers.push_back(data_.Take());
  return true;
}

bool ColumnBuilder::Finish(Array* array) {
  if (!FinishValues(array)) return false;
  for (size_t d = column_.shape.size(); d-- > 0;) {
    if (column_.shape[d] >= 0) {
      const int64_t length = array->length / column_.shape[d];
      *array = FixedLists(std::move(*array), length);
    } else if (d > 0) {
      *array = Lists(std::move(*array), steps_, step_offsets_.Take());
    } else {
      SetNulls(null_steps_, array);
      *array = Lists(std::move(*array), rows_, row_offsets_.Take());
    }
  }
  SetNulls(null_rows_, array);
  return true;
}

}  // namespace dataops::arrow
