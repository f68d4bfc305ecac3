// What is asked of Examples or SequenceExamples, checked and made ready for BatchParser. The
// parsing kernels and the bindings each make one, and use it for every batch.
#ifndef CC_CORE_EXAMPLE_PARSE_PLAN_H_
#define CC_CORE_EXAMPLE_PARSE_PLAN_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/mismatch.h"
#include "cc/core/base/status.h"
#include "cc/core/example/outputs.h"
#include "cc/core/example/schema.h"

namespace dataops::example {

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
  std::vector<OutputSpec> Outputs(int64_t rows) const {
    return ListOutputs(features_, lists_, rows);
  }
  // The index of an output, which must exist.
  size_t OutputOf(size_t column, Part part) const {
    return outputs_[column][static_cast<size_t>(part)];
  }
  size_t ListOutputOf(size_t column, Part part) const {
    return OutputOf(features_.size() + column, part);
  }

  // A record that parses to zeros, empty strings and empty lists, which pads a batch.
  std::string BlankRecord() const;

  // The first thing wrong with `record`, or "". `has_default` has a flag for each dense feature.
  std::string Problem(std::vector<bool> has_default, bool batched, std::string_view record) const;
  // Every row at fault in a batch that failed to parse. Counts them in the process's statistics,
  // apart from the one that the failure counted.
  std::vector<Mismatch> Mismatches(const std::vector<bool>& has_default,
                                   const std::string_view* records, size_t rows) const;

 private:
  FeatureSet features_;
  std::optional<FeatureSet> lists_;
  std::vector<std::array<size_t, kParts>> outputs_;  // By column; the lists follow the features.
  std::optional<Schema> schema_, single_schema_, list_schema_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_PARSE_PLAN_H_
