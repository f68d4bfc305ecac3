// Lets Ctrl-C end a long call on any thread. Python answers it only once its main thread is back
// from TensorFlow, where that may be waiting for a prefetch thread that is inside one of our
// kernels.
#ifndef CC_CORE_BASE_INTERRUPT_H_
#define CC_CORE_BASE_INTERRUPT_H_

#include <cstdint>

namespace dataops {

// Counts each SIGINT on its way to the present handler, until somebody installs another.
void CountInterrupts();

// For one call.
class InterruptWatch {
 public:
  InterruptWatch();

  // Whether a SIGINT came during the call, and the call has not ended by itself soon after.
  bool Expired() const;

 private:
  uint32_t count_at_start_;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_INTERRUPT_H_
