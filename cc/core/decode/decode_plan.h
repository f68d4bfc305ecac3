// The decoded features that are asked of each record, checked and made ready for BatchDecoder. A
// kernel or a binding makes one, and uses it for every batch.
#ifndef CC_CORE_DECODE_DECODE_PLAN_H_
#define CC_CORE_DECODE_DECODE_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/decode/specs.h"
#include "cc/core/example/schema.h"

namespace dataops::decode {

struct DecodedOutput {
  std::string name;  // In a batch.
  DType dtype;
  std::vector<int64_t> shape;  // -1 where it depends on the records.
  bool is_row_splits = false;  // Of the output before it, which has the same name.
};

// Immutable, so any number of threads may use it.
class DecodePlan {
 public:
  // An empty description gives a null plan.
  static Status Create(std::string_view description, std::shared_ptr<const DecodePlan>* plan);

  const std::vector<DecodedFeature>& features() const { return decoded_.features; }
  // Has a column for each stored key, which several features may share.
  const example::Schema& schema() const { return *schema_; }
  size_t column_of(size_t feature) const { return columns_[feature]; }

  // For a batch of `rows`, which is -1 if unknown. Each feature has its values, and then its row
  // splits if it is ragged, or its box, flip and source size if it has geometry.
  std::vector<DecodedOutput> Outputs(int64_t rows) const;
  size_t first_output_of(size_t feature) const { return first_outputs_[feature]; }

  // Of the outputs whose size is known.
  uint64_t row_bytes() const { return row_bytes_; }
  bool has_images() const;
  bool is_random() const;

 private:
  DecodedFeatures decoded_;
  std::optional<example::Schema> schema_;
  std::vector<size_t> columns_, first_outputs_;
  uint64_t row_bytes_ = 0;
};

std::vector<int64_t> ImageShape(const ImageSpec& spec, int64_t rows, int64_t height, int64_t width);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_DECODE_PLAN_H_
