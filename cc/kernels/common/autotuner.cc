#include "cc/kernels/common/autotuner.h"

namespace dataops {
namespace {

using tensorflow::data::model::Model;

void Signal(Model& model);

// Both members are private, but an explicit instantiation may name them. If TensorFlow renames one,
// this stops compiling.
template <auto kMutex, auto kCondition>
struct PrivateMembers {
  friend void Signal(Model& model) {
    const tensorflow::mutex_lock lock(model.*kMutex);
    (model.*kCondition).notify_all();
  }
};
template struct PrivateMembers<&Model::mu_, &Model::optimize_cond_var_>;

}  // namespace

void WakeAutotuner(Model& model) { Signal(model); }

}  // namespace dataops
