// The arguments of `pack` or `sliding_windows`, checked and made ready for the rest of this folder.
// dataops_records/_rows/spec.py writes their description. Pickles and SavedModels store it, so its
// format has a version.
//
// A record holds any number of *steps*, such as tokens or frames, and each feature's spec describes
// one step. A *row* is made of steps, and a batch of rows.
#ifndef CC_CORE_ROWS_ROW_SPEC_H_
#define CC_CORE_ROWS_ROW_SPEC_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/decode/decode_plan.h"

namespace dataops::rows {

// Descriptions store these numbers.
enum class Method { kBestFit = 0, kConcatenate = 1, kWindows = 2 };
enum class Overflow { kSplit = 0, kTruncate = 1, kDrop = 2, kRaise = 3 };  // `too_long`.
enum class Edges { kDrop = 0, kRepeat = 1, kZeros = 2 };

inline constexpr uint64_t kMaxRowLength = 1 << 24;
inline constexpr int64_t kMaxSteps = INT32_MAX - 1;  // Of a record, and of an offset or a stride.

struct StepFeature {
  const decode::DecodedFeature* decoded = nullptr;
  bool is_bytes = false;  // Then only the shape of `decoded` counts, and it has no array.
  bool converts = false;  // Whether a list may be of the other kind of number than its dtype.
  uint64_t width = 1;     // The values of a step. An image is one.
  uint64_t length = 0;    // The steps of a row.
  // Each is a step, or one value that is repeated to fill one.
  std::string pad, eos;
  std::vector<int64_t> offsets;
  // Its places among the outputs: the values, and then an image's box, flip and source size.
  std::vector<size_t> outputs;
  std::optional<size_t> mask;
};

// Immutable, so any number of threads may use it.
class RowSpec {
 public:
  // Checks every value, since a graph may hold anything.
  static Status Create(std::string_view description, std::shared_ptr<const RowSpec>* spec);

  bool packs() const { return method != Method::kWindows; }
  // The arrays of a batch of `rows`, which is -1 if unknown. They are sorted by name.
  std::vector<decode::DecodedOutput> Outputs(int64_t rows) const;
  uint64_t row_bytes() const;  // Of the outputs whose size is known.
  // Equal for specs that count every record alike, such as those of two lengths.
  std::string CountingKey() const;

  Method method = Method::kBestFit;
  std::vector<StepFeature> features;
  std::shared_ptr<const decode::DecodePlan> decoded;  // It has the same features.
  std::optional<example::Schema> lists;               // Their keys, among feature lists.

  // For `pack`.
  uint64_t length = 0;
  Overflow overflow = Overflow::kSplit;
  bool has_eos = false;
  size_t segment_ids = 0, position_ids = 0;  // Places among the outputs.

  // For `sliding_windows`.
  int64_t stride = 1;
  Edges edges = Edges::kDrop;
  std::vector<int64_t> offsets;  // Of all features, distinct and ascending.
  size_t step_output = 0;
  std::optional<example::Schema> context;  // The keys that each row takes from its record.
  std::string blank_context;               // The Example that is parsed into zeros.

 private:
  Status Read(FieldReader& fields);
  Status ReadFeature(FieldReader& fields, StepFeature* feature);
  void ReadContext(FieldReader& fields);
  Status ListOutputs();

  std::vector<decode::DecodedOutput> outputs_;
};

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_ROW_SPEC_H_
