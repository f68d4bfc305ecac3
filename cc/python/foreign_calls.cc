#include "cc/python/foreign_calls.h"

#include <atomic>

#include "cc/python/errors.h"

namespace dataops {
namespace {

constexpr std::chrono::milliseconds kForeignSignalPoll(100);
// After such a pause between calls, an earlier Ctrl-C was meant for something else.
constexpr std::chrono::seconds kForeignPause(2);

std::atomic<bool> is_logging_due = false;

// These two are Python's "pending calls", which its main thread makes between two instructions.
int LogDueWarnings(void*) {
  is_logging_due = false;
  try {
    RunWithoutGil([](const Cancelled&) { return Status(); });  // It ends by logging them.
    return 0;
  } catch (py::error_already_set& error) {
    error.restore();
    return -1;
  }
}

int RaiseAgain(void* held) {
  const auto error = py::reinterpret_steal<py::object>(static_cast<PyObject*>(held));
  py::set_error(py::type::handle_of(error), error);
  return -1;
}

bool DoesInterruptRaise() {
  const py::module_ signal = py::module_::import("signal");
  return signal.attr("getsignal")(signal.attr("SIGINT")).is(signal.attr("default_int_handler"));
}

}  // namespace

ForeignCalls::ForeignCalls()
    : main_thread_(py::module_::import("threading")
                       .attr("main_thread")()
                       .attr("ident")
                       .cast<unsigned long>()),
      does_interrupt_raise_(DoesInterruptRaise()),
      next_poll_(std::chrono::steady_clock::now() + kForeignSignalPoll) {
  CountInterrupts();
}

// Runs Python's signal handlers, which only its main thread can.
bool ForeignCalls::HasSignalRaised() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_poll_ || !Py_IsInitialized()) return false;
  next_poll_ = now + kForeignSignalPoll;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return false;
  py::object error = py::error_already_set().value();
  if (Py_AddPendingCall(RaiseAgain, error.ptr()) == 0) error.release();
  return true;
}

Status ForeignCalls::Run(const std::function<Status(const Cancelled&)>& work) {
  const bool is_main = PyThread_get_thread_ident() == main_thread_;
  // DuckDB's main thread may wait for its others without looking for signals, and they make many
  // short calls. So the watch lasts from one call to the next.
  if (std::chrono::steady_clock::now() > last_call_end_ + kForeignPause) watch_ = {};
  bool is_interrupted = false;
  const Cancelled interrupted = [&] {
    return is_interrupted |= is_main ? !is_interrupted && HasSignalRaised()
                                     : does_interrupt_raise_ && watch_.Expired();
  };
  Status status;
  const auto run = [&] { status = CatchOutOfMemory([&] { return work(interrupted); }); };
  Py_IsInitialized() && PyGILState_Check() ? WithoutGil(run) : run();
  last_call_end_ = std::chrono::steady_clock::now();
  return is_interrupted ? Status(Code::kCancelled,
                                 "interrupted by a signal, such as Ctrl-C (KeyboardInterrupt)")
                        : status;
}

void LogWarningSoon(const std::string& message) {
  LogWarning(message);
  if (!Py_IsInitialized() || is_logging_due.exchange(true)) return;
  if (Py_AddPendingCall(LogDueWarnings, nullptr) != 0) is_logging_due = false;
}

}  // namespace dataops
