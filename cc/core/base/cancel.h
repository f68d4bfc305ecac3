// How a long call learns that it should give up.
#ifndef CC_CORE_BASE_CANCEL_H_
#define CC_CORE_BASE_CANCEL_H_

#include <chrono>
#include <functional>

#include "cc/core/base/status.h"

namespace dataops {

// Polled by every long loop.
using Cancelled = std::function<bool()>;

inline constexpr std::chrono::milliseconds kCancellationPoll(50);  // While waiting.

inline bool NeverCancelled() { return false; }
inline Status CancelledError() { return Status(Code::kCancelled, "reading was cancelled"); }

}  // namespace dataops

#endif  // CC_CORE_BASE_CANCEL_H_
