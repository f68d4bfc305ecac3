// An iterator that autotuning does not observe, for sources that have nothing to tune.
#ifndef CC_KERNELS_COMMON_UNTIMED_ITERATOR_H_
#define CC_KERNELS_COMMON_UNTIMED_ITERATOR_H_

#include <memory>
#include <utility>

#include "cc/kernels/common/dataset_support.h"

namespace dataops {

// TensorFlow reads the clock four times for each element and adds up the sizes of all its strings,
// which takes longer than reading a small record. Here that time counts as the consumer's.
template <typename Dataset>
class UntimedIterator : public tf::data::DatasetIterator<Dataset> {
 public:
  using tf::data::DatasetIterator<Dataset>::DatasetIterator;

  // The base class takes the node out of the model.
  ~UntimedIterator() override {
    if (set_aside_) this->node_ = std::move(set_aside_);
  }

 protected:
  // For the end of Initialize, once the inputs have their place in the model.
  void StopTiming() { set_aside_ = std::move(this->node_); }

 private:
  std::shared_ptr<tf::data::model::Node> set_aside_;
};

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_UNTIMED_ITERATOR_H_
