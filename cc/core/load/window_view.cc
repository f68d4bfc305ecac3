#include "cc/core/load/window_view.h"

#include <algorithm>

namespace dataops {

void WindowView::ToRows(std::vector<uint64_t>* numbers) const {
  if (table && !table->positions.empty()) {
    for (uint64_t& number : *numbers) number = LastNotAbove(table->positions, number);
  } else {
    for (uint64_t& number : *numbers) number -= origin;
    PermutePasses(pass_size, shuffle_key, numbers);
  }
  if (!table) return;
  for (uint64_t& number : *numbers) number = table->rows[number];
}

WindowLayout StripedLayoutAt(const LoadPlan& plan, size_t source, uint64_t position) {
  const uint64_t size = plan.mixture().sources()[source].size();
  const StripedOrder& order = plan.striped(source);
  const uint64_t pass = position / size, number = order.WindowAt(position % size);
  const uint64_t key = HashPair(plan.SeedOf(source), pass);
  const Range offsets = order.OffsetsOf(number);
  const uint64_t origin = pass * size + offsets.begin;
  // A source's only window serves every pass.
  return {order.windows() == 1 ? WindowView{kAllPositions, 0, size, ShuffleKey{plan.SeedOf(source)}}
                               : WindowView{{origin, origin + offsets.size()},
                                            origin,
                                            offsets.size(),
                                            ShuffleKey{Mix(key), number}},
          Concatenate(order.RangesOf(number, key))};
}

}  // namespace dataops
