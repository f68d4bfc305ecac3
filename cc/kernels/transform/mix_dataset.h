// The base classes of the kernels behind `choose_from_datasets` and `sample_from_datasets`. A
// subclass only picks the input that gives the next element.
#ifndef CC_KERNELS_TRANSFORM_MIX_DATASET_H_
#define CC_KERNELS_TRANSFORM_MIX_DATASET_H_

#include <memory>
#include <string>
#include <vector>

#include "cc/kernels/common/plugin_iterator.h"

namespace dataops {

// The op's last inputs are `data_input_datasets`. The datasets before them, its controls, decide
// the picks: a selector, or seeds and weights.
struct MixArguments {
  std::vector<const DatasetBase*> data;
  std::vector<tf::PartialTensorShape> shapes;  // The closest that fit every one of `data`.
  bool stop_on_empty = false;
  bool unseeded_inputs = false;
};

absl::Status ParseMixArguments(tf::OpKernelContext* ctx, MixArguments* arguments);

class MixDataset : public PluginDataset {
 public:
  MixDataset(tf::OpKernelContext* ctx, MixArguments arguments)
      : PluginDataset(ctx, arguments.data.front()->output_dtypes(), arguments.shapes),
        arguments_(std::move(arguments)) {}

  const MixArguments& arguments() const { return arguments_; }
  size_t num_controls() const { return input_datasets().size() - arguments_.data.size(); }

 protected:
  // For a mix that takes one element of its last control for each pick.
  int64_t DirectedCardinality(const tf::data::CardinalityOptions& options) const;

 private:
  const MixArguments arguments_;
};

class MixIterator : public StatefulIterator<MixDataset> {
 public:
  explicit MixIterator(const Params& params) : StatefulIterator(params) {}

  absl::Status Initialize(IteratorContext* ctx) final;

 protected:
  static constexpr int64_t kEnd = -1;
  static constexpr int64_t kNothing = -2;

  // The base class never runs two of these hooks at once.
  virtual absl::Status Start(IteratorContext*) { return absl::OkStatus(); }
  // Sets `choice` to the index of a data input, to kEnd, or to kNothing to be asked again.
  // `just_exhausted` says that the previous choice was the first to find its input at the end.
  virtual absl::Status Pick(IteratorContext* ctx, bool just_exhausted, int64_t* choice) = 0;
  virtual void SaveFields(FieldWriter*) const {}
  virtual void RestoreFields(FieldReader*) {}

  // The next element of a control, which is valid until the next call. Null at the end.
  absl::Status ReadControl(IteratorContext* ctx, size_t control, const Tensor** value);
  const std::vector<bool>& exhausted() const { return exhausted_; }

 private:
  struct Input {
    std::unique_ptr<IteratorBase> iterator;
    std::vector<std::shared_ptr<tf::data::SplitProvider>> split_providers;
  };

  std::shared_ptr<tf::data::model::Node> NewNode(tf::data::model::Node::Args args) const final;
  absl::Status GetNextInternal(IteratorContext* ctx, std::vector<Tensor>* element, bool* end) final;
  absl::Status SaveState(SerializationContext* ctx, IteratorStateWriter* writer,
                         FieldWriter* fields) final;
  absl::Status RestoreState(IteratorContext* ctx, IteratorStateReader* reader,
                            FieldReader* fields) final;

  absl::Status AssignSplitProviders(IteratorContext* ctx);
  template <typename Work>
  absl::Status InContextOf(const Input& input, IteratorContext* ctx, Work work);
  absl::Status Read(IteratorContext* ctx, size_t index, std::vector<Tensor>* element, bool* end);
  absl::Status CheckProgress(IteratorContext* ctx);

  // Controls, then data. An exhausted input stays, since its checkpoint holds the epoch of any
  // shuffle in it, which a `repeat` downstream will need.
  std::vector<Input> inputs_;
  bool split_ = false;           // Whether tf.data service hands out the sources' elements.
  std::vector<bool> exhausted_;  // By data input.
  uint64_t failed_picks_ = 0;    // Since a data input last gave an element or an error.
  bool ended_ = false;
  std::vector<Tensor> control_element_;
};

}  // namespace dataops

#endif  // CC_KERNELS_TRANSFORM_MIX_DATASET_H_
