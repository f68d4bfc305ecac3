// Wakes TensorFlow's autotuner, so that ending a pipeline does not wait for it. PluginIterator
// calls this when it is destroyed.
//
// The tuner sleeps between its rounds, twice as long each time, for up to a minute. A pipeline that
// ends signals it before it sets the flag that the tuner then reads. So the tuner may fall asleep
// again, and the pipeline's root waits for it. The root destroys its inputs after the flag is set
// and before it waits, which is the moment for a second signal. At other times that does nothing.
#ifndef CC_KERNELS_COMMON_AUTOTUNER_H_
#define CC_KERNELS_COMMON_AUTOTUNER_H_

#include "tensorflow/core/framework/model.h"

namespace dataops {

void WakeAutotuner(tensorflow::data::model::Model& model);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_AUTOTUNER_H_
