// Turns statuses and warnings of the core into Python's.
#ifndef CC_PYTHON_ERRORS_H_
#define CC_PYTHON_ERRORS_H_

#include <pybind11/pybind11.h>

#include <memory>
#include <string>
#include <utility>

#include "cc/core/base/cancel.h"
#include "cc/core/base/status.h"

namespace dataops {

namespace py = ::pybind11;

// Paths in messages need not be UTF-8.
py::str DecodeMessage(const std::string& message);

void RaiseIfError(const Status& status);

// `work` must not throw.
void WithoutGil(const std::function<void()>& work);

// Makes an object whose destructor waits for the core's threads. Those may be waiting for a bucket,
// which Python threads answer, so it is destroyed without the GIL. Hold the GIL to drop a
// reference.
template <typename T, typename... Arguments>
std::shared_ptr<T> MakeThreaded(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...),
          [](T* object) { WithoutGil([object] { delete object; }); }};
}

// Runs `work` without the GIL and raises its error. A signal such as Ctrl-C cancels it.
void RunWithoutGil(const std::function<Status(const Cancelled&)>& work);

// For any thread. Python's `logging` gets the message when a RunWithoutGil next ends.
void LogWarning(const std::string& message);

}  // namespace dataops

#endif  // CC_PYTHON_ERRORS_H_
