// What is asked of Examples or SequenceExamples, and the arrays that a batch of them becomes.
//
// The outputs are numbered: every dense feature; then every sparse feature's indices, their values
// and their shapes; then every ragged feature's values and their row splits. Feature lists follow:
// the dense ones and their lengths; the sparse ones as above; the ragged ones' values, their splits
// of rows into steps, and their splits of steps into values.
#ifndef CC_CORE_EXAMPLE_PARSE_PLAN_H_
#define CC_CORE_EXAMPLE_PARSE_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/mismatch.h"
#include "cc/core/base/status.h"
#include "cc/core/example/schema.h"

namespace dataops::example {

struct Feature {
  std::string key;
  Kind kind = Kind::kBytes;
  // If dense: of one row, where a first size of -1 asks for padding, or of one step of a list.
  std::vector<int64_t> shape = {};
  bool int32_splits = false;    // If ragged.
  bool may_be_missing = false;  // If a dense feature list.
};

// A Schema's columns are in this order too.
struct FeatureSet {
  std::vector<Feature> dense, sparse, ragged;
};

enum class ValueType { kBytes, kFloat, kInt64, kInt32 };

struct OutputSpec {
  ValueType type;
  std::vector<int64_t> shape;  // -1 where it depends on the records.
};

// Immutable, so any number of threads may use it.
class ParsePlan {
 public:
  // With `lists`, records are SequenceExamples and `features` is their context.
  static Status Create(FeatureSet features, std::optional<FeatureSet> lists,
                       std::shared_ptr<const ParsePlan>* plan);

  const FeatureSet& features() const { return features_; }
  const std::optional<FeatureSet>& lists() const { return lists_; }
  const Schema& schema(bool batched) const {
    return batched || lists_ ? *schema_ : *single_schema_;
  }
  const Schema& list_schema() const { return *list_schema_; }

  // For a batch of `rows`, which is -1 if unknown.
  std::vector<OutputSpec> Outputs(int64_t rows) const;
  size_t first_list_output() const {
    return features_.dense.size() + 3 * features_.sparse.size() + 2 * features_.ragged.size();
  }

  // The first thing wrong with `record`, or "". `has_default` has a flag for each dense feature.
  std::string Problem(std::vector<bool> has_default, bool batched, std::string_view record) const;
  // Every row at fault in a batch that failed to parse. Counts them in the process's statistics,
  // apart from the one that the failure counted.
  std::vector<Mismatch> Mismatches(const std::vector<bool>& has_default,
                                   const std::string_view* records, size_t rows) const;

 private:
  FeatureSet features_;
  std::optional<FeatureSet> lists_;
  std::optional<Schema> schema_, single_schema_, list_schema_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_PARSE_PLAN_H_
