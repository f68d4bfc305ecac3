// The queue of requests to buckets. RemoteFileSystem submits them, and Python threads take and
// answer them. So no thread of the core ever calls into Python, and neither joining one nor exiting
// can deadlock.
#ifndef CC_CORE_IO_REMOTE_CALLS_H_
#define CC_CORE_IO_REMOTE_CALLS_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "cc/core/base/operation.h"

namespace dataops {

struct RemoteCall {
  using Clock = std::chrono::steady_clock;
  // Python uses these numbers.
  // The last two are answered like the first. kRecall may answer with `text`, and so needs no
  // request. kReadStart also reads up to `size` bytes.
  enum class Kind { kDescribe = 0, kRead = 1, kWrite = 2, kMatch = 3, kRecall = 4, kReadStart = 5 };

  Kind kind = Kind::kDescribe;
  std::string path;
  std::string text;  // The version to read, or the bytes to write.
  uint64_t offset = 0;
  uint64_t size = 0;

  // The call is skipped once nobody holds this.
  std::weak_ptr<Operation> operation;
  char* out = nullptr;  // For the bytes of a read, which come in parts.
  // Takes the bytes of the first answer that is no error, while the operation is held.
  std::function<Status(std::string_view)> deliver;

  // The queue's own.
  std::mutex filling;
  std::atomic<bool> answered = false;
  Clock::time_point started;
  Clock::time_point overdue;
};

using RemoteCallRef = std::shared_ptr<RemoteCall>;

void SubmitRemoteCall(RemoteCallRef call);

// The rest is for Python. Calls fail at once unless it is serving, which it is not after a fork.
void SetServingRemoteCalls(bool is_serving);
// Blocks until there is a call, or gives null when serving ends. A read that takes much longer than
// others is handed out again (a hedged request), and the first answer counts.
RemoteCallRef TakeRemoteCall();
// Stores a part of a read. Returns false if nobody wants the rest.
bool FillRemoteCall(RemoteCall& call, uint64_t at, std::string_view bytes);
void AnswerRemoteCall(RemoteCall& call, const Status& status, std::string_view bytes);

}  // namespace dataops

#endif  // CC_CORE_IO_REMOTE_CALLS_H_
