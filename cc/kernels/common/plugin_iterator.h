// The base classes of the kernels' iterators. They hold the input iterator and the mutex, and do
// the part of saving and restoring that is the same for all. TensorFlow calls them.
#ifndef CC_KERNELS_COMMON_PLUGIN_ITERATOR_H_
#define CC_KERNELS_COMMON_PLUGIN_ITERATOR_H_

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "cc/kernels/common/autotuner.h"
#include "cc/kernels/common/dataset_support.h"

namespace dataops {

// An iterator of a PluginDataset. Its checkpoint is that of its input.
template <typename Dataset>
class PluginIterator : public tf::data::DatasetIterator<Dataset> {
 public:
  using tf::data::DatasetIterator<Dataset>::DatasetIterator;

  ~PluginIterator() override {
    input_.reset();
    // The base class takes the node out of autotuning's model.
    if (untimed_node_) this->node_ = std::move(untimed_node_);
    if (model_) WakeAutotuner(*model_);
  }

  bool SymbolicCheckpointCompatible() const final { return true; }

  absl::Status Initialize(IteratorContext* ctx) override {
    TF_RETURN_IF_ERROR(OpenInput(ctx));
    StopTiming();
    return absl::OkStatus();
  }

 protected:
  absl::Status OpenInput(IteratorContext* ctx) {
    return this->dataset()->input().MakeIterator(ctx, this, this->prefix(), &input_);
  }

  // Hides this iterator from autotuning, which reads the clock four times for each element and adds
  // up the sizes of its strings. That takes longer than reading a small record. Call it last in
  // Initialize, once the input is in the model. The time then counts as the consumer's.
  void StopTiming() { untimed_node_ = std::move(this->node_); }

  // Stands for this iterator in autotuning's model.
  virtual std::shared_ptr<tf::data::model::Node> NewNode(tf::data::model::Node::Args args) const {
    return tf::data::model::MakeUnknownNode(std::move(args));
  }

  absl::Status SaveInternal(SerializationContext* ctx, IteratorStateWriter* writer) override {
    return input_ ? this->SaveInput(ctx, writer, input_) : absl::OkStatus();
  }
  absl::Status RestoreInternal(IteratorContext* ctx, IteratorStateReader* reader) override {
    return input_ ? this->RestoreInput(ctx, reader, input_) : absl::OkStatus();
  }

  std::unique_ptr<IteratorBase> input_;  // Over the first input dataset. Null unless opened.

 private:
  // TensorFlow calls this before Initialize, if the pipeline is autotuned.
  std::shared_ptr<tf::data::model::Node> CreateNode(IteratorContext* ctx,
                                                    tf::data::model::Node::Args args) const final {
    model_ = ctx->model();
    return NewNode(std::move(args));
  }

  mutable std::shared_ptr<tf::data::model::Model> model_;
  std::shared_ptr<tf::data::model::Node> untimed_node_;
};

// An iterator with state of its own, which a checkpoint holds as a list of fields.
template <typename Dataset>
class StatefulIterator : public PluginIterator<Dataset> {
 public:
  using PluginIterator<Dataset>::PluginIterator;

 protected:
  // Both run with mutex_ held, before the input is saved or restored, and may throw std::bad_alloc.
  // The restore fails if `fields` is not ok() afterwards.
  virtual absl::Status SaveState(SerializationContext* ctx, IteratorStateWriter* writer,
                                 FieldWriter* fields) = 0;
  virtual absl::Status RestoreState(IteratorContext* ctx, IteratorStateReader* reader,
                                    FieldReader* fields) = 0;

  absl::Status Malformed() const { return MalformedCheckpoint(this->prefix()); }

  std::mutex mutex_;  // Guards input_ and the subclass's state, once Initialize has returned.

 private:
  absl::Status SaveInternal(SerializationContext* ctx, IteratorStateWriter* writer) final {
    const std::lock_guard lock(mutex_);
    return WithoutBadAlloc([&] {
      FieldWriter fields;
      TF_RETURN_IF_ERROR(SaveState(ctx, writer, &fields));
      TF_RETURN_IF_ERROR(PluginIterator<Dataset>::SaveInternal(ctx, writer));
      return WriteState(writer, this->prefix(), fields);
    });
  }

  absl::Status RestoreInternal(IteratorContext* ctx, IteratorStateReader* reader) final {
    const std::lock_guard lock(mutex_);
    return WithoutBadAlloc([&] {
      std::string state;
      TF_RETURN_IF_ERROR(ReadState(reader, this->prefix(), &state));
      FieldReader fields(state);
      TF_RETURN_IF_ERROR(RestoreState(ctx, reader, &fields));
      return fields.ok() ? PluginIterator<Dataset>::RestoreInternal(ctx, reader) : Malformed();
    });
  }
};

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_PLUGIN_ITERATOR_H_
