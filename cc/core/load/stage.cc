#include "cc/core/load/stage.h"

#include <algorithm>
#include <set>

namespace dataops {

namespace {

// Calls `visit` with each row of the batch, its window, and its row there.
template <typename Visit>
void ForRows(const Stage& stage, const LoadPlan& plan, uint64_t batch, Visit&& visit) {
  const std::vector<Turns> dealt = plan.TurnsOf(batch);
  std::vector<uint64_t> rows;
  for (size_t source = 0; source < dealt.size(); ++source) {
    const std::vector<Supply>& supplies = stage.supplies[source];
    const std::vector<uint64_t>& turns = dealt[source].turns;
    for (size_t done = 0; done < turns.size();) {
      const Supply& supply = supplies[FirstWhere(
          {0, supplies.size()}, [&](size_t i) { return supplies[i].turns.end > turns[done]; })];
      const auto next = turns.begin() + done;
      rows.assign(next, std::lower_bound(next, turns.end(), supply.turns.end));
      supply.ToRows(supply.window->rows(), &rows);
      for (const uint64_t row : rows) visit(dealt[source].rows[done++], *supply.window, row);
    }
  }
}

// A failed read covers the rows of its file on either side of a damaged one.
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

void Supply::ToRows(uint64_t rows, std::vector<uint64_t>* turns) const {
  for (uint64_t& turn : *turns) turn -= origin;
  PermutePasses(rows, shuffling, turns);
}

Status Stage::Draw(const LoadPlan& plan, uint64_t batch, Gathered* gathered,
                   const Window::Part** missing) const {
  std::vector<Window::Spot> spots(plan.schedule().SliceOf(batch).size);
  const Window::Part *unread = nullptr, *failed = nullptr;
  ForRows(*this, plan, batch, [&](size_t i, const Window& window, uint64_t row) {
    const auto [part, index] = spots[i] = window.Find(row);
    if (part->state != Window::Part::State::kRead) {
      // Parts are read in order.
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
  gathered->batch.records.resize(spots.size());
  for (size_t i = 0; i < spots.size(); ++i) {
    const Gathered& source = spots[i].part->gathered;
    if ((gathered->batch.records[i] = source.batch.records[spots[i].index]).data() != nullptr)
      continue;
    if (slots.empty()) slots = SlotsOf(plan, batch);
    const Loss& loss = LossOf(source.losses, spots[i].index, plan.manifest()->FileOf(slots[i]));
    if (reported.insert(&loss).second) gathered->losses.emplace_back(loss).row = i;
  }
  return {};
}

std::vector<uint64_t> Stage::SlotsOf(const LoadPlan& plan, uint64_t batch) const {
  std::vector<uint64_t> slots(plan.schedule().SliceOf(batch).size);
  ForRows(*this, plan, batch,
          [&](size_t i, const Window& window, uint64_t row) { slots[i] = window.SlotOf(row); });
  return slots;
}

}  // namespace dataops
