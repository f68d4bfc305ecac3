#include "cc/core/base/interrupt.h"

#include <signal.h>
#include <time.h>

#include <atomic>

namespace dataops {

namespace {

// Short calls are left alone, so that an iterator that works ahead stays as it was.
constexpr int64_t kGraceMs = 300;

std::atomic<uint32_t> interrupts = 0;
std::atomic<int64_t> latest_ms = 0;
std::atomic<void (*)(int)> next_handler = nullptr;

int64_t NowMs() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void OnInterrupt(int number) {
  latest_ms = NowMs();
  ++interrupts;
  next_handler.load()(number);
}

}  // namespace

void CountInterrupts() {
  struct sigaction action = {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || (action.sa_flags & SA_SIGINFO)) return;
  const auto present = action.sa_handler;
  if (present == OnInterrupt || present == SIG_DFL || present == SIG_IGN) return;
  // A handler that was put over ours may call ours in turn.
  if (next_handler != nullptr && next_handler != present) return;
  next_handler = present;
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

InterruptWatch::InterruptWatch() : count_at_start_(interrupts) {}

bool InterruptWatch::Expired() const {
  return interrupts != count_at_start_ && NowMs() - latest_ms >= kGraceMs;
}

}  // namespace dataops
