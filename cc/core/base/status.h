// The result of anything in the core that can fail.
#ifndef CC_CORE_BASE_STATUS_H_
#define CC_CORE_BASE_STATUS_H_

#include <cstdint>
#include <new>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace dataops {

// Numbered like TensorFlow's codes, so that a cast converts in both directions.
enum class Code {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kPending = 100,  // Not an error: call again later. It never leaves the core.
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  bool pending() const { return code_ == Code::kPending; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

inline Status Pending() { return Status(Code::kPending, ""); }

// Whether a retry might succeed, as after EIO or a timeout.
inline bool IsTransient(const Status& error) {
  return error.code() == Code::kUnknown || error.code() == Code::kDeadlineExceeded ||
         error.code() == Code::kResourceExhausted || error.code() == Code::kUnavailable;
}

// How often a reader reports a transient error before it skips the records.
inline constexpr uint64_t kMaxReadAttempts = 3;

template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
Status Error(Code code, const Parts&... parts) {
  return Status(code, Concat(parts...));
}

// Runs `work`, which returns a Status. An exception that left a kernel or a thread would end the
// process, and allocation is the only thing here that throws.
template <typename Work>
Status CatchOutOfMemory(Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
  } catch (const std::length_error&) {
  }
  return Status(Code::kResourceExhausted, "out of memory");
}

#define DATAOPS_RETURN_IF_ERROR(expression)          \
  do {                                               \
    ::dataops::Status dataops_status = (expression); \
    if (!dataops_status.ok()) return dataops_status; \
  } while (false)

}  // namespace dataops

#endif  // CC_CORE_BASE_STATUS_H_
