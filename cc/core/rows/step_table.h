// Where the steps of some records lie, so that any of them can be read without parsing the record
// again. Counting and loading both use it, and therefore agree on each record's number of steps.
//
// It does not copy. Each feature of a record is a sequence of values in *chunks*, each of which is
// a view of the record: a list's next numbers, a raw array, or one string. With chunks of 128, a
// list of 300 integers has chunks that end at the values 128, 256 and 300. If a step is 2 values,
// step 100 is the values 200 and 201, and reading it skips 72 varints of the second chunk.
#ifndef CC_CORE_ROWS_STEP_TABLE_H_
#define CC_CORE_ROWS_STEP_TABLE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/rows/row_spec.h"
#include "cc/core/rows/step_counts.h"

namespace dataops::rows {

// Records are numbered in the order of Add. Once they are added, any number of threads may read.
// The spec and the records' bytes must outlive it. Its methods throw std::bad_alloc.
class StepTable {
 public:
  explicit StepTable(const RowSpec& spec) : spec_(spec) {}

  void Add(std::string_view record);  // A null view is a damaged record.
  void Clear();

  const RowSpec& spec() const { return spec_; }
  const StepCounts& counts() const { return counts_; }
  // Why a record's count is kMismatched.
  const std::string& problem(size_t record) const { return problems_.at(record); }

  // The calls below are for a record that has steps, and for steps that it has.
  // Writes the steps [first, first + count) of an array. An error continues "feature 'x' ".
  Status Read(size_t record, size_t feature, uint64_t first, uint64_t count, char* out) const;
  // For a Read that is about to come. Its steps need not exist.
  void Prefetch(size_t record, size_t feature, uint64_t first, uint64_t count) const;
  // Of an image or of bytes.
  std::string_view StringAt(size_t record, size_t feature, uint64_t value) const {
    return ChunksOf(record, feature)[value].bytes();
  }
  // Appends an Example that has the record's context.
  void AppendContext(size_t record, std::string* example) const;

 private:
  enum class Form : uint8_t { kValues, kFloats, kInt64s, kZlib, kString };

  struct Chunk {
    std::string_view bytes() const { return {data, size}; }

    const char* data;
    uint64_t end;  // The number of values up to here.
    uint32_t size;
    Form form;
    bool is_packed;  // For a list.
  };

  const Chunk* ChunksOf(size_t record, size_t feature) const {
    return chunks_.data() + starts_[record * spec_.features.size() + feature];
  }
  const Chunk* ChunkWith(size_t record, size_t feature, uint64_t value) const;
  Status Parse(std::string_view record, uint32_t* steps);
  Status AddColumn(size_t feature, std::string_view record, uint64_t* steps);
  Status AddFeatureList(const StepFeature& feature, std::string_view list);
  Status AddFeature(const StepFeature& feature, std::string_view stored, bool is_one_step);
  Status AddNumbers(const StepFeature& feature, std::string_view stored);
  Status AddArray(const decode::ArraySpec& spec, std::string_view bytes);
  Status AddInflated(const decode::ArraySpec& spec, std::string_view stored);
  void AddChunk(std::string_view bytes, uint64_t values, Form form, bool is_packed = false);
  // Reads the feature's `values`, from and to, which begin `skipped` values into the chunk.
  static Status ReadChunk(const decode::ArraySpec& spec, const Chunk& chunk, uint64_t skipped,
                          std::pair<uint64_t, uint64_t> values, char* out);

  const RowSpec& spec_;
  StepCounts counts_;
  std::vector<Chunk> chunks_;
  std::vector<size_t> starts_ = {0};       // In `chunks_`, by record and feature.
  std::vector<std::string_view> context_;  // By record and key: a serialized Feature.
  std::vector<BlockRef> blocks_;           // Hold the arrays that had to be converted.
  std::map<size_t, std::string> problems_;
  // For the record that is being added.
  std::vector<std::string_view> features_, lists_;
  uint64_t values_ = 0;
};

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_STEP_TABLE_H_
