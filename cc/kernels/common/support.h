// Helpers for every kernel: short names, and conversions between the core's statuses and
// cancellation and TensorFlow's.
#ifndef CC_KERNELS_COMMON_SUPPORT_H_
#define CC_KERNELS_COMMON_SUPPORT_H_

#include <string>
#include <type_traits>

#include "absl/status/status.h"
#include "cc/core/base/cancel.h"
#include "cc/core/base/interrupt.h"
#include "cc/core/base/status.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/tensor.h"

namespace dataops {

namespace tf = ::tensorflow;
using tf::Tensor;
using tf::tstring;

// Python decodes messages as UTF-8, so a message with other bytes, from a file or path, is escaped.
absl::Status ErrorToTf(const Status& error);
inline absl::Status ToTf(const Status& status) {
  return status.ok() ? absl::OkStatus() : ErrorToTf(status);
}

inline Status FromTf(const absl::Status& status) {
  return Status(static_cast<Code>(status.code()), std::string(status.message()));
}

template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return ToTf(Error(Code::kInvalidArgument, parts...));
}

// Runs `work`, which returns an absl::Status or nothing, and turns std::bad_alloc into an error.
template <typename Work>
absl::Status WithoutBadAlloc(Work&& work) {
  absl::Status result;
  const Status allocated = CatchOutOfMemory([&] {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
    } else {
      result = work();
    }
    return Status();
  });
  return allocated.ok() ? result : ErrorToTf(allocated);
}

void LogWarning(const std::string& message);

// Both take the context of a kernel or of an iterator.
template <typename Context>
bool IsCancelled(Context* ctx) {
  return ctx->cancellation_manager() != nullptr && ctx->cancellation_manager()->IsCancelled();
}

// For one call, which Ctrl-C cancels too.
template <typename Context>
Cancelled CancelledBy(Context* ctx) {
  return [ctx, watch = InterruptWatch()] { return IsCancelled(ctx) || watch.Expired(); };
}

// Fails, where the constructor of Tensor would abort or leave no buffer, if `shape` is too large.
absl::Status AllocateTensor(tf::DataType dtype, absl::Span<const int64_t> shape, Tensor* tensor);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_SUPPORT_H_
