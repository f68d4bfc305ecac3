// The dataset of batches behind `load`, which load_kernel.cc creates. Each iterator drives a Loader
// of the core. The input dataset yields the numbers of units of work, each a few batches, so that
// auto-sharding can divide them among workers.
#ifndef CC_KERNELS_LOAD_LOAD_DATASET_H_
#define CC_KERNELS_LOAD_LOAD_DATASET_H_

#include <memory>
#include <vector>

#include "cc/core/load/loader.h"
#include "cc/kernels/common/dataset_support.h"
#include "cc/kernels/parse/example_parser.h"

namespace dataops {

struct LoadSettings {
  std::shared_ptr<const LoadPlan> plan;
  LoaderOptions loader;                               // Without its format.
  std::shared_ptr<const ExampleParser> parser;        // Null for raw records.
  std::shared_ptr<const decode::DecodePlan> decoded;  // Null if there are no images or arrays.
  bool numbers_records = false;
  bool pads = false;
  bool keeps_origins = false;
  bool skips_mismatches = false;
  int64_t call = 0;  // Tells calls of `load` with equal arguments apart.
};

class LoadDataset final : public PluginDataset {
 public:
  LoadDataset(tf::OpKernelContext* ctx, LoadSettings settings);

  int64_t CardinalityInternal(tf::data::CardinalityOptions) const override;

 private:
  class Iterator;

  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override;
  // Whether no sharding has come between the range of all units and this dataset.
  bool HasAllUnits() const;
  BatchFormat Format() const;
  Status Parse(const RecordBatch& batch, const DescribeRow& describe_row, std::any* product,
               uint64_t* bytes) const;

  const LoadSettings settings_;
};

}  // namespace dataops

#endif  // CC_KERNELS_LOAD_LOAD_DATASET_H_
