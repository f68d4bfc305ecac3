// For code that another library calls through a C interface, as DuckDB and Polars call an Arrow
// stream. That may be on any thread, with the GIL or without it, and no exception can be raised.
#ifndef CC_PYTHON_FOREIGN_CALLS_H_
#define CC_PYTHON_FOREIGN_CALLS_H_

#include <chrono>
#include <functional>
#include <string>

#include "cc/core/base/cancel.h"
#include "cc/core/base/interrupt.h"

namespace dataops {

// One call at a time.
class ForeignCalls {
 public:
  ForeignCalls();  // Needs the GIL.

  // Runs `work` without the GIL, which the threads that read buckets need. Ctrl-C cancels it, and
  // is raised as soon as the other library returns to Python.
  Status Run(const std::function<Status(const Cancelled&)>& work);

 private:
  bool HasSignalRaised();

  const unsigned long main_thread_;
  const bool does_interrupt_raise_;  // A program's own handler may want the work to go on.
  InterruptWatch watch_;             // For other threads than the main one.
  std::chrono::steady_clock::time_point next_poll_, last_call_end_;
};

// For any thread. Python's main thread logs the message when it next runs.
void LogWarningSoon(const std::string& message);

}  // namespace dataops

#endif  // CC_PYTHON_FOREIGN_CALLS_H_
