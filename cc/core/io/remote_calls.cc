#include "cc/core/io/remote_calls.h"

#include <algorithm>
#include <condition_variable>
#include <deque>

#include "cc/core/base/process.h"

namespace dataops {

namespace {

using namespace std::chrono_literals;
using Clock = RemoteCall::Clock;

struct Queue {
  std::mutex mutex;
  std::condition_variable offered;
  bool is_serving = false;
  std::deque<RemoteCallRef> fresh;
  std::vector<RemoteCallRef> taken;
  Clock::duration typical_read = 500ms;
  // On a link that is simply full, every read is slow, and asking again would make it worse.
  double spare_requests = 4;

  RemoteCallRef TakeOverdue(Clock::time_point now) {
    for (const RemoteCallRef& call : taken) {
      if (call->kind != RemoteCall::Kind::kRead || call->operation.expired() ||
          spare_requests < 1 ||
          now < std::max(call->overdue,
                         call->started + std::max<Clock::duration>(4 * typical_read, 400ms))) {
        continue;
      }
      --spare_requests;
      call->overdue = now + (now - call->started);
      return call;
    }
    return nullptr;
  }
};

Status NotServed(const RemoteCall& call) {
  return Error(Code::kFailedPrecondition, call.path, ": buckets are read through Python, which is ",
               "exiting, or has forked and not imported tensorflow_dataops anew");
}

}  // namespace

void SubmitRemoteCall(RemoteCallRef call) {
  Queue& queue = PerProcess<Queue>();
  std::unique_lock lock(queue.mutex);
  const bool is_serving = queue.is_serving;
  if (is_serving) queue.fresh.push_back(call);
  lock.unlock();
  is_serving ? queue.offered.notify_one() : AnswerRemoteCall(*call, NotServed(*call), {});
}

void SetServingRemoteCalls(bool is_serving) {
  Queue& queue = PerProcess<Queue>();
  std::unique_lock lock(queue.mutex);
  if ((queue.is_serving = is_serving)) return;
  std::vector<RemoteCallRef> left = queue.taken;
  left.insert(left.end(), queue.fresh.begin(), queue.fresh.end());
  queue.fresh.clear();
  lock.unlock();
  queue.offered.notify_all();
  for (const RemoteCallRef& call : left) AnswerRemoteCall(*call, NotServed(*call), {});
}

RemoteCallRef TakeRemoteCall() {
  constexpr auto kOverduePoll = 100ms;
  Queue& queue = PerProcess<Queue>();
  std::unique_lock lock(queue.mutex);
  while (queue.is_serving) {
    const Clock::time_point now = Clock::now();
    if (const RemoteCallRef again = queue.TakeOverdue(now)) return again;
    if (queue.fresh.empty()) {
      queue.taken.empty() ? queue.offered.wait(lock)
                          : void(queue.offered.wait_for(lock, kOverduePoll));
      continue;
    }
    const RemoteCallRef call = std::move(queue.fresh.front());
    queue.fresh.pop_front();
    if (call->operation.expired()) continue;
    call->started = now;
    if (queue.taken.empty()) queue.offered.notify_one();  // Somebody must watch the clock.
    return queue.taken.emplace_back(call);
  }
  return nullptr;
}

// Two requests for one range write the same bytes, but neither may once the reader has them.
bool FillRemoteCall(RemoteCall& call, uint64_t at, std::string_view bytes) {
  const OperationRef held = call.operation.lock();
  const std::lock_guard lock(call.filling);
  if (!held || call.answered) return false;
  if (at < call.size) bytes.copy(call.out + at, call.size - at);
  return true;
}

void AnswerRemoteCall(RemoteCall& call, const Status& status, std::string_view bytes) {
  if (const std::lock_guard lock(call.filling); call.answered.exchange(true)) return;
  Queue& queue = PerProcess<Queue>();
  std::unique_lock lock(queue.mutex);
  const auto is_this = [&](const RemoteCallRef& other) { return other.get() == &call; };
  queue.taken.erase(std::remove_if(queue.taken.begin(), queue.taken.end(), is_this),
                    queue.taken.end());
  if (status.ok() && call.kind == RemoteCall::Kind::kRead) {
    constexpr double kSpareForEach = 0.1, kMostSpare = 16;
    queue.typical_read += (Clock::now() - call.started - queue.typical_read) / 8;
    queue.spare_requests = std::min(queue.spare_requests + kSpareForEach, kMostSpare);
  }
  lock.unlock();
  if (const OperationRef operation = call.operation.lock()) {
    operation->Finish(status.ok() && call.deliver
                          ? CatchOutOfMemory([&] { return call.deliver(bytes); })
                          : status);
  }
}

}  // namespace dataops
