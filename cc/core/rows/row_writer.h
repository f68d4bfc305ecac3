// Writes the rows of one batch from their pieces. The Loader's RowBuilder has one for each batch.
//
// Rows are divided into tasks that any thread may run. A piece that cannot be read is noted, and
// becomes padding in its place, so a batch never shortens.
#ifndef CC_CORE_ROWS_ROW_WRITER_H_
#define CC_CORE_ROWS_ROW_WRITER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/example/encoder.h"
#include "cc/core/rows/block_rows.h"
#include "cc/core/rows/step_table.h"

namespace dataops::rows {

struct RowPiece {
  Piece steps;
  bool is_lost = false;
  std::string problem = {};  // Set if its record does not fit the features.
};

struct Row {
  const RowSpec* spec = nullptr;
  const StepTable* table = nullptr;  // It may be null if every piece is lost.
  size_t first_piece = 0, end_piece = 0;
  uint64_t seed = 0;  // Of its random crops and flips.
};

// Call Start, Run for each task, and then Finish. All may throw std::bad_alloc.
class RowWriter {
 public:
  // The specs of all `rows` give the outputs of `spec`. The vectors must outlive it. If the batch
  // `has_valid` to tell, an empty row is zeros. Otherwise it is `pad`, or has the step -1.
  RowWriter(const RowSpec& spec, const std::vector<Row>& rows, std::vector<RowPiece>& pieces,
            bool has_valid)
      : spec_(spec), rows_(rows), pieces_(pieces), has_valid_(has_valid) {}

  bool IsEmpty(const Row& row) const;  // Whether it has no piece that is not lost.

  void Start(BlockRecycler* recycler);
  uint64_t bytes() const;

  size_t tasks() const { return (rows_.size() + task_rows_ - 1) / task_rows_; }
  void Run(size_t task);  // Tasks may run at the same time.
  // For a row that has lost a piece since it was written.
  void Write(size_t row);

  // The row's context and its steps that are bytes, which the consumer's parser reads.
  void AppendExample(size_t row, std::string* example);

  std::vector<decode::Array> Finish() { return std::move(outputs_); }

 private:
  bool HasImages() const;
  void FindImageSizes(std::vector<decode::DecodedOutput>* outputs) const;
  void Prefetch(const Row& row) const;
  void Clear(size_t row);
  void WritePacked(size_t row);
  Status WritePiece(size_t row, const Piece& piece, uint64_t at);
  void Pad(size_t row, uint64_t at, uint64_t count);
  Status WriteWindow(size_t row, const Piece& piece);
  Status WriteOffsets(size_t row, const Piece& piece, size_t feature);
  Status WriteSteps(size_t row, size_t record, size_t feature, uint64_t first, uint64_t count,
                    uint64_t at);
  Status WriteFrame(size_t row, size_t record, size_t feature, uint64_t step, uint64_t at);
  void Fill(size_t row, const StepFeature& feature, std::string_view value, uint64_t at,
            uint64_t count);
  std::vector<std::string_view> StringsOf(const Row& row, size_t feature) const;
  char* At(size_t output, size_t row, uint64_t step) const {
    const auto [of_row, of_step] = strides_[output];
    return outputs_[output].block->data() + row * of_row + step * of_step;
  }
  int32_t& StepOf(size_t row) const {
    return *reinterpret_cast<int32_t*>(At(rows_[row].spec->step_output, row, 0));
  }

  const RowSpec& spec_;
  const std::vector<Row>& rows_;
  std::vector<RowPiece>& pieces_;
  const bool has_valid_;
  std::vector<decode::Array> outputs_;
  std::vector<std::pair<size_t, size_t>> strides_;  // By output: the bytes of a row and a step.
  size_t task_rows_ = 1;
  std::optional<example::Encoder> encoder_;
};

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_ROW_WRITER_H_
