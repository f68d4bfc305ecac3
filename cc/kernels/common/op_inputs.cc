#include "cc/kernels/common/op_inputs.h"

#include <algorithm>
#include <utility>

namespace dataops {

absl::Status ReadPositive(tf::OpKernelContext* ctx, const char* name, int64_t* value) {
  TF_RETURN_IF_ERROR(ReadScalar(ctx, name, value));
  return *value > 0 ? absl::OkStatus() : InvalidArgument(name, " must be positive, got ", *value);
}

absl::Status ReadFilenames(tf::OpKernelContext* ctx, std::vector<std::string>* paths) {
  const Tensor* names = nullptr;
  TF_RETURN_IF_ERROR(ctx->input("filenames", &names));
  if (names->dims() > 1) return InvalidArgument("filenames must be a scalar or a vector");
  const auto flat = names->flat<tstring>();
  for (int64_t i = 0; i < flat.size(); ++i) paths->emplace_back(flat(i));
  return absl::OkStatus();
}

absl::Status ReadManifest(tf::OpKernelContext* ctx, std::vector<std::string> paths,
                          std::shared_ptr<const Manifest>* manifest) {
  const Tensor* rows = nullptr;
  TF_RETURN_IF_ERROR(ctx->input("manifest", &rows));
  auto created = std::make_shared<Manifest>();
  *manifest = created;
  return ToTf(Manifest::Create(std::move(paths), rows->flat<int64_t>().data(), rows->NumElements(),
                               created.get()));
}

absl::Status ReadIndexOptions(tf::OpKernelContext* ctx, IndexOptions* options) {
  tstring folder;
  int64_t max_record_bytes = 0;
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "index_dir", &folder));
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "max_record_bytes", &max_record_bytes));
  if (max_record_bytes < 0) return InvalidArgument("max_record_bytes must not be negative");
  options->folder = folder;
  options->max_record_bytes = std::min<uint64_t>(max_record_bytes, kImpossibleLength - 1);
  options->warn = LogWarning;
  return ToTf(CheckPath(options->folder));
}

absl::Status ReadDamagePolicy(tf::OpKernelContext* ctx, DamagePolicy* policy) {
  int64_t max_corruptions = 0;
  TF_RETURN_IF_ERROR(ReadScalar(ctx, "max_corruptions", &max_corruptions));
  *policy = max_corruptions < 0 ? DamagePolicy() : DamagePolicy(max_corruptions, LogWarning);
  return absl::OkStatus();
}

}  // namespace dataops
