// Singletons that are safe across fork(). None is ever destroyed, since threads and tensors may
// outlive static destructors.
#ifndef CC_CORE_BASE_PROCESS_H_
#define CC_CORE_BASE_PROCESS_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>

namespace dataops {

// Differs between a process and its forked child.
uint64_t ForkGeneration();

// A forked child inherits this T. Its `mutex` is held across the fork, so no other may be taken
// under it.
template <typename T>
T& Inherited() {
  static T* const instance = [] {
    const auto unlock = [] { Inherited<T>().mutex.unlock(); };
    T* const made = new T;
    pthread_atfork([] { Inherited<T>().mutex.lock(); }, unlock, unlock);
    return made;
  }();
  return *instance;
}

// A forked child gets a T of its own, because it lacks the threads behind its parent's.
template <typename T>
T& PerProcess() {
  struct Owned {
    const uint64_t generation = ForkGeneration();
    T value;
  };
  static std::atomic<Owned*> instance = nullptr;
  for (Owned* found = instance;;) {
    if (found != nullptr && found->generation == ForkGeneration()) return found->value;
    auto made = std::make_unique<Owned>();
    if (instance.compare_exchange_strong(found, made.get())) return made.release()->value;
  }
}

}  // namespace dataops

#endif  // CC_CORE_BASE_PROCESS_H_
