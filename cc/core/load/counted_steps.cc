#include "cc/core/load/counted_steps.h"

#include <utility>

namespace dataops {

Status CountedSteps::Read(size_t source, const rows::RecordBlock& block, const Cancelled& cancelled,
                          rows::StepCounts* counts) {
  std::unique_lock lock(mutex_, std::defer_lock);
  DATAOPS_RETURN_IF_ERROR(LockUnlessCancelled(lock, cancelled));
  const Manifest& manifest = *plan_.manifest();
  const Selection& records = plan_.mixture().sources()[source];
  const RowSource& made = plan_.row_sources()[source];
  std::vector<uint64_t> slots;
  AppendNumbers({block.first_record, block.end_record()}, &slots);
  records.ToSlots(&slots);
  counts->clear();
  for (size_t span = records.SpanOf(block.first_record); counts->size() < slots.size(); ++span) {
    const size_t file = manifest.FileOf(slots[counts->size()]);
    const uint64_t digest = made.layout().digests[span];
    DATAOPS_RETURN_IF_ERROR(Load(made.spec(), file, digest, cancelled));
    const rows::StepCounts& of_file = kept_[{file, digest}];
    const uint64_t end = std::min(records.spans()[span].numbers.end, block.end_record());
    for (size_t i = counts->size(); i < end - block.first_record; ++i)
      counts->push_back(of_file[slots[i] - manifest.first_slot(file)]);
  }
  if (rows::CheckOf(*counts) == block.check) return {};
  return Error(Code::kFailedPrecondition, rows::DescribeSlot(manifest, slots[0]),
               " or one of the next ", slots.size() - 1,
               " has changed or been damaged since its steps were counted, and ",
               store_.FolderOf(manifest.FileOf(slots[0])),
               " lacks the counts. Give `load` the index_dir that has them, or count again.");
}

Status CountedSteps::Load(const rows::RowSpec& spec, size_t file, uint64_t digest,
                          const Cancelled& cancelled) {
  constexpr uint64_t kMostKeptRecords = 1 << 26;
  if (kept_.count({file, digest}) > 0) return {};
  const uint64_t slots = plan_.manifest()->summary(file).slots;
  const std::string name = rows::StepStore::NameOf(digest);
  std::optional<rows::StepCounts> counts;
  DATAOPS_RETURN_IF_ERROR(store_.Find(name, file, &counts));
  if (!counts) {
    DATAOPS_RETURN_IF_ERROR(
        store_.CountSteps(spec, file, 0, slots, cancelled, &counts.emplace(slots)));
    if (rows::DigestOf(*counts) == digest) store_.Store(name, file, *counts);
  }
  if ((kept_records_ += slots) > kMostKeptRecords) {
    kept_.clear();
    kept_records_ = slots;
  }
  kept_[{file, digest}] = std::move(*counts);
  return {};
}

}  // namespace dataops
