#include "cc/core/load/batch_group.h"

#include <algorithm>
#include <set>

namespace dataops {

namespace {

// Calls `visit` with each row of the batch, its window, and its row there.
template <typename Visit>
void ForRows(const BatchGroup& group, const LoadPlan& plan, uint64_t batch, Visit&& visit) {
  const std::vector<SourceRows> assigned = plan.RowsOf(batch);
  std::vector<uint64_t> rows;
  for (size_t source = 0; source < assigned.size(); ++source) {
    const std::vector<WindowView>& views = group.views[source];
    const std::vector<uint64_t>& positions = assigned[source].positions;
    for (size_t done = 0; done < positions.size();) {
      const WindowView& view = views[FirstWhere(
          {0, views.size()}, [&](size_t i) { return views[i].positions.end > positions[done]; })];
      const auto next = positions.begin() + done;
      rows.assign(next, std::lower_bound(next, positions.end(), view.positions.end));
      view.ToRows(&rows);
      for (const uint64_t row : rows) visit(assigned[source].rows[done++], *view.window, row);
    }
  }
}

// Why a row has no record. Damage has a Loss for each row, but a failed read has one for all rows
// of its file, and damaged rows may lie among those.
const Loss& LossOf(const std::vector<Loss>& losses, uint64_t row, size_t file) {
  const auto own = std::partition_point(losses.begin(), losses.end(),
                                        [&](const Loss& loss) { return loss.row < row; });
  if (own != losses.end() && own->row == row) return *own;
  const auto failure = std::find_if(losses.begin(), own, [&](const Loss& loss) {
    return !loss.damage_begin && loss.file == file;
  });
  return failure != own ? *failure : own[-1];
}

}  // namespace

Status BatchGroup::Collect(const LoadPlan& plan, uint64_t batch, Gathered* gathered,
                           const Window::Part** missing) const {
  std::vector<Window::Location> locations(plan.schedule().SliceOf(batch).size);
  const Window::Part *unread = nullptr, *failed = nullptr;
  ForRows(*this, plan, batch, [&](size_t i, const Window& window, uint64_t row) {
    const auto [part, index] = locations[i] = window.Find(row);
    if (part->state != Window::Part::State::kRead) {
      // Parts are read in order, so the last is the one to wait for.
      if (unread == nullptr || part->segments.begin > unread->segments.begin) unread = part;
    } else if (!part->failure.ok()) {
      failed = part;
    } else {
      __builtin_prefetch(&part->gathered.batch.records[index]);
    }
  });
  if (failed != nullptr) return failed->failure;
  if ((*missing = unread) != nullptr) return Pending();

  std::set<const Loss*> reported;
  std::vector<uint64_t> slots;
  gathered->batch.records.resize(locations.size());
  for (size_t i = 0; i < locations.size(); ++i) {
    const Gathered& source = locations[i].part->gathered;
    if ((gathered->batch.records[i] = source.batch.records[locations[i].index]).data() != nullptr)
      continue;
    if (slots.empty()) slots = SlotsOf(plan, batch);
    const Loss& loss = LossOf(source.losses, locations[i].index, plan.manifest()->FileOf(slots[i]));
    if (reported.insert(&loss).second) gathered->losses.emplace_back(loss).row = i;
  }
  return {};
}

std::vector<uint64_t> BatchGroup::SlotsOf(const LoadPlan& plan, uint64_t batch) const {
  std::vector<uint64_t> slots(plan.schedule().SliceOf(batch).size);
  ForRows(*this, plan, batch,
          [&](size_t i, const Window& window, uint64_t row) { slots[i] = window.SlotOf(row); });
  return slots;
}

std::vector<uint64_t> BatchGroup::NumbersOf(const LoadPlan& plan, uint64_t batch) const {
  const Selection& source = plan.mixture().sources().front();
  std::vector<uint64_t> numbers(plan.schedule().SliceOf(batch).size);
  ForRows(*this, plan, batch, [&](size_t i, const Window& window, uint64_t row) {
    numbers[i] = source.NumberBeforeSort(window.NumberOf(row));
  });
  return numbers;
}

}  // namespace dataops
