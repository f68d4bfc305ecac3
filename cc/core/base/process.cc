#include "cc/core/base/process.h"

namespace dataops {

namespace {

std::atomic<uint64_t> forks = 0;
const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

uint64_t ForkGeneration() { return forks.load(std::memory_order_relaxed); }

}  // namespace dataops
