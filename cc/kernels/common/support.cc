#include "cc/kernels/common/support.h"

#include <locale>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"

namespace dataops {
namespace {

bool IsUtf8(const std::string& text) {
  std::mbstate_t state{};
  const auto& utf8 =
      std::use_facet<std::codecvt<char16_t, char, std::mbstate_t>>(std::locale::classic());
  return utf8.length(state, text.data(), text.data() + text.size(), text.size()) ==
         static_cast<int>(text.size());
}

}  // namespace

absl::Status ErrorToTf(const Status& error) {
  const std::string& message = error.message();
  return absl::Status(static_cast<absl::StatusCode>(error.code()),
                      IsUtf8(message) ? message : absl::CHexEscape(message));
}

void LogWarning(const std::string& message) {
  LOG(WARNING) << ToTf(Status(Code::kUnknown, message)).message();
}

absl::Status AllocateTensor(tf::DataType dtype, absl::Span<const int64_t> shape, Tensor* tensor) {
  constexpr int64_t kMaxElements = int64_t{1} << 40;
  tf::TensorShape checked;
  TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(shape, &checked));
  if (checked.num_elements() <= kMaxElements) {
    *tensor = Tensor(dtype, checked);
    if (tensor->IsInitialized()) return absl::OkStatus();
  }
  return ToTf(Error(Code::kResourceExhausted, "out of memory for a tensor of shape [",
                    absl::StrJoin(shape, ", "), "]"));
}

}  // namespace dataops
