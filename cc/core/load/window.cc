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

}  // namespace

Window::Window(WindowPlan plan) : plan_(std::move(plan)), parts_(plan_.segments.size()) {
  uint64_t row = 0;
  for (const Segment& segment : plan_.segments) {
    first_rows_.push_back(std::exchange(row, row + segment.count));
  }
}

std::optional<size_t> Window::Claim() {
  for (; first_unread_ < parts_.size(); ++first_unread_) {
    if (parts_[first_unread_].state != Part::State::kUnread) continue;
    parts_[first_unread_].state = Part::State::kReading;
    return first_unread_;
  }
  return std::nullopt;
}

void Window::Deliver(size_t part, const Status& status, Gathered gathered) {
  if (status.code() == Code::kCancelled) {
    parts_[part].state = Part::State::kUnread;
    first_unread_ = std::min(first_unread_, part);
    return;
  }
  parts_[part] = {Part::State::kRead, std::move(gathered), status};
  ++parts_read_;
}

Status Window::Draw(const Manifest& manifest, const Slice& slice, Gathered* gathered,
                    std::vector<uint64_t>* slots) const {
  std::vector<uint64_t> rows(slice.size);
  std::iota(rows.begin(), rows.end(),
            (plan_.shuffle_key ? slice.own_place : slice.place) - plan_.first_place);
  if (plan_.shuffle_key) Permutation(plan_.size, *plan_.shuffle_key).Apply(&rows);

  std::vector<std::string_view>& records = gathered->batch.records;
  std::vector<size_t> parts(rows.size());
  slots->resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t part = parts[i] = LastNotAbove(first_rows_, rows[i]);
    if (!parts_[part].failure.ok()) return parts_[part].failure;
    rows[i] -= first_rows_[part];
    const Segment& segment = plan_.segments[part];
    (*slots)[i] = manifest.first_slot(segment.file) + segment.first + rows[i];
    __builtin_prefetch(&parts_[part].gathered.batch.records[rows[i]]);
  }
  std::set<const Loss*> reported;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Gathered& source = parts_[parts[i]].gathered;
    if (records.emplace_back(source.batch.records[rows[i]]).data() != nullptr) continue;
    const Loss& loss =
        std::upper_bound(source.losses.begin(), source.losses.end(), rows[i],
                         [](uint64_t row, const Loss& other) { return row < other.row; })[-1];
    if (reported.insert(&loss).second) gathered->losses.emplace_back(loss).row = i;
  }
  // A view would keep the whole window alive.
  gathered->batch.Compact();
  return {};
}

}  // namespace dataops
