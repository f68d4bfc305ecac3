#include "cc/kernels/groups/group_cursor.h"

#include <memory>
#include <utility>

#include "cc/kernels/groups/packed_rows.h"
#include "cc/kernels/rows/columns.h"

namespace dataops {
namespace {

constexpr size_t kMostGroupTensors = 4;

std::string GroupKey(size_t tensor) { return "group_" + std::to_string(tensor); }

bool Holds(const Tensor& tensor, tf::DataType dtype, int64_t count) {
  return tensor.dtype() == dtype && tensor.NumElements() == count;
}

absl::Status PackSlices(std::vector<Tensor>* element) {
  for (const Tensor& tensor : *element) {
    if (tensor.dims() == 0 || tensor.dim_size(0) != element->front().dim_size(0)) {
      return InvalidArgument("all tensors of an element must have one size in the first dimension");
    }
  }
  const int64_t rows = element->empty() ? 0 : element->front().dim_size(0);
  Tensor records;
  TF_RETURN_IF_ERROR(PackRows(*element, std::vector<bool>(element->size()), rows, &records));
  *element = {std::move(records)};
  return absl::OkStatus();
}

}  // namespace

const DatasetBase* ElementsOfGroups(const DatasetBase& groups) {
  std::vector<const DatasetBase*> inputs;
  if (!groups.InputDatasets(&inputs).ok() || inputs.size() != 1) return nullptr;
  return groups.type_string() == "BatchDatasetV902" ? inputs[0] : ElementsOfGroups(*inputs[0]);
}

absl::Status GroupCursor::Next(IteratorContext* ctx, IteratorBase& input, bool* ended) {
  *ended = false;
  for (;;) {
    while (next_ < rows_) {
      const int64_t row = next_++;
      if (errors_ != nullptr) TF_RETURN_IF_ERROR(DecodeRowError(errors_[row]));
      if (keep_ == nullptr || keep_[row]) return absl::OkStatus();
    }
    if (IsCancelled(ctx)) return ToTf(CancelledError());
    std::vector<Tensor> group;
    TF_RETURN_IF_ERROR(input.GetNext(ctx, &group, ended));
    if (*ended) return absl::OkStatus();
    if (packs_) TF_RETURN_IF_ERROR(PackSlices(&group));
    TF_RETURN_IF_ERROR(SetGroup(std::move(group)));
  }
}

absl::Status GroupCursor::SetGroup(std::vector<Tensor> group) {
  const size_t place = group.size() - 1 - (numbers_ > 0);  // Of the records.
  const int64_t rows = place == 0 || place == 2 ? group[place].NumElements() : -1;
  if (rows < 0 || group[place].dtype() != tf::DT_STRING ||
      (numbers_ > 0 && !Holds(group.back(), tf::DT_INT64, rows * numbers_)) ||
      (place == 2 &&
       !((Holds(group[0], tf::DT_STRING, 0) || Holds(group[0], tf::DT_STRING, rows)) &&
         Holds(group[1], tf::DT_BOOL, rows)))) {
    return InvalidArgument("an element is not a group of records");
  }
  static Block* const no_bytes = new Block(0);
  owner_ = BlockRef(std::make_shared<Tensor>(group[place]), no_bytes);
  group_ = std::move(group);
  const bool has_errors = place == 2 && group_[0].NumElements() > 0;
  errors_ = has_errors ? group_[0].flat<tstring>().data() : nullptr;
  keep_ = place == 2 ? group_[1].flat<bool>().data() : nullptr;
  records_ = group_[place].flat<tstring>().data();
  rows_ = rows;
  next_ = 0;
  return absl::OkStatus();
}

absl::Status GroupCursor::Save(const std::string& prefix, IteratorStateWriter* writer,
                               FieldWriter* fields) const {
  fields->Number(rows_ - next_);
  fields->Number(group_.size());
  for (size_t i = 0; next_ < rows_ && i < group_.size(); ++i) {
    TF_RETURN_IF_ERROR(writer->WriteTensor(prefix, GroupKey(i), group_[i]));
  }
  return absl::OkStatus();
}

absl::Status GroupCursor::Restore(const std::string& prefix, IteratorStateReader* reader,
                                  FieldReader* fields) {
  const uint64_t left = fields->Number(), tensors = fields->Number();
  next_ = rows_;
  if (!fields->Expect(tensors <= kMostGroupTensors)) return MalformedCheckpoint(prefix);
  if (left == 0) return absl::OkStatus();
  std::vector<Tensor> group(tensors);
  for (size_t i = 0; i < group.size(); ++i) {
    TF_RETURN_IF_ERROR(reader->ReadTensor(prefix, GroupKey(i), &group[i]));
  }
  const bool fits = SetGroup(std::move(group)).ok() && left <= static_cast<uint64_t>(rows_);
  next_ = fits ? rows_ - left : rows_;
  return fits ? absl::OkStatus() : MalformedCheckpoint(prefix);
}

}  // namespace dataops
