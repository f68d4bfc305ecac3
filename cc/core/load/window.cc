#include "cc/core/load/window.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "cc/core/load/permutation.h"

namespace dataops {
namespace {

// Without branches, which shuffled rows would mispredict.
size_t LastNotAbove(const std::vector<uint64_t>& sorted, uint64_t value) {
  size_t found = 0;
  for (size_t left = sorted.size(); left > 1; left -= left / 2) {
    found += sorted[found + left / 2] <= value ? left / 2 : 0;
  }
  return found;
}

// A failed read covers its rows on either side of a damaged one.
const Loss& LossOf(const std::vector<Loss>& losses, uint64_t row) {
  auto found =
      std::upper_bound(losses.begin(), losses.end(), row,
                       [](uint64_t wanted, const Loss& other) { return wanted < other.row; }) -
      1;
  if (found->row == row) return *found;
  const auto failure =
      std::find_if(losses.begin(), found, [](const Loss& loss) { return !loss.damage_begin; });
  return *failure;
}

}  // namespace

Window::Window(WindowPlan plan) : plan_(std::move(plan)), parts_(plan_.segments.size()) {
  uint64_t row = 0;
  for (const Segment& segment : plan_.segments) {
    first_rows_.push_back(std::exchange(row, row + segment.count));
  }
}

Status Window::Draw(const Manifest& manifest, const Slice& slice, Gathered* gathered,
                    std::vector<uint64_t>* slots, size_t* missing) const {
  std::vector<uint64_t> rows(slice.size);
  std::iota(rows.begin(), rows.end(),
            (plan_.has_own_places ? slice.own_place : slice.place) - plan_.first_place);
  if (plan_.shuffle_key) Permutation(plan_.size, *plan_.shuffle_key).Apply(&rows);

  std::vector<std::string_view>& records = gathered->batch.records;
  std::vector<size_t> parts(rows.size());
  std::optional<size_t> unread;
  slots->resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t part = parts[i] = LastNotAbove(first_rows_, rows[i]);
    if (!IsRead(part)) {
      unread = std::max(unread.value_or(0), part);  // Parts are read in order.
      continue;
    }
    if (!parts_[part].failure.ok()) return parts_[part].failure;
    rows[i] -= first_rows_[part];
    const Segment& segment = plan_.segments[part];
    (*slots)[i] = manifest.first_slot(segment.file) + segment.first + rows[i];
    __builtin_prefetch(&parts_[part].gathered.batch.records[rows[i]]);
  }
  if (unread) {
    *missing = *unread;
    return Pending();
  }
  std::set<const Loss*> reported;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Gathered& source = parts_[parts[i]].gathered;
    if (records.emplace_back(source.batch.records[rows[i]]).data() != nullptr) continue;
    const Loss& loss = LossOf(source.losses, rows[i]);
    if (reported.insert(&loss).second) gathered->losses.emplace_back(loss).row = i;
  }
  // A view would keep the whole window alive.
  gathered->batch.Compact();
  return {};
}

}  // namespace dataops
