#include "cc/core/load/record_sizes.h"

#include <algorithm>
#include <array>

namespace dataops {

namespace {

constexpr uint64_t kSlotsAtOnce = 1 << 14;  // Bounds the temporary vectors.

// Joins consecutive slots of one file, also where others come between them, as the sources of a mix
// do: 0, 50, 1, 51, 2 are the runs [0, 3) and [50, 52). A run that it loses track of becomes two.
std::vector<Range> JoinSlots(const Manifest& manifest, const uint64_t* slots, size_t count) {
  constexpr size_t kPlaces = 1024;
  std::vector<Range> runs;
  std::vector<uint64_t> file_ends;
  std::array<uint16_t, kPlaces> ending_at = {};  // The number of a run, by its end.
  for (const uint64_t* slot = slots; slot < slots + count; ++slot) {
    size_t run = ending_at[*slot % kPlaces];
    if (run >= runs.size() || runs[run].end != *slot || *slot == file_ends[run]) {
      run = runs.size();
      runs.push_back({*slot, *slot});
      file_ends.push_back(manifest.first_slot(manifest.FileOf(*slot) + 1));
    }
    ending_at[++runs[run].end % kPlaces] = run;
  }
  const auto is_before = [](Range a, Range b) { return a.begin < b.begin; };
  if (!std::is_sorted(runs.begin(), runs.end(), is_before))
    std::sort(runs.begin(), runs.end(), is_before);
  return runs;
}

}  // namespace

void RecordSizes::Begin(const Cancelled& cancelled) {
  cancelled_ = &cancelled;
  was_cancelled_ = false;
  awaited_ = nullptr;
  for (const auto& [_, opening] : openings_) {
    if (IsInFlight(opening)) awaited_ = opening;
  }
  for (const OperationRef& load : piece_loads_) {
    if (IsInFlight(load)) awaited_ = load;
  }
}

// In a small file, the average cannot be wrong by much.
bool RecordSizes::NeedsIndex(size_t file) const {
  constexpr uint64_t kSmallFile = 256 << 10;
  return catalog_.manifest().summary(file).stream_bytes > kSmallFile;
}

void RecordSizes::Prefetch(size_t file) {
  if (NeedsIndex(file) && !catalog_.KnownIndex(file)) catalog_.Open(file);
}

bool RecordSizes::Locate(size_t file, const std::vector<uint64_t>& slots,
                         std::vector<Extent>* extents) {
  if (slots.empty() || was_cancelled_) return false;
  if (!catalog_.KnownIndex(file)) {
    const auto [known, is_new] = openings_.try_emplace(file);
    if (is_new) known->second = catalog_.Open(file);
    if (IsInFlight(known->second)) {
      awaited_ = known->second;
      return false;
    }
    if (!known->second || !known->second->status().ok()) return false;
  }
  const size_t earlier = piece_loads_.size();
  catalog_.PrefetchPieces(file, slots.data(), slots.size(), &piece_loads_);
  const auto load = std::find_if(piece_loads_.begin() + earlier, piece_loads_.end(), IsInFlight);
  if (load != piece_loads_.end()) {
    awaited_ = *load;
    return false;
  }
  extents->resize(slots.size());
  const Status status =
      catalog_.Locate(file, slots.data(), slots.size(), *cancelled_, extents->data());
  was_cancelled_ = status.code() == Code::kCancelled;
  if (!status.ok() && !was_cancelled_) openings_[file] = nullptr;
  return status.ok();
}

// Each range lies in one file. Ranges of the same file that follow each other share one look-up.
std::vector<FileBytes> RecordSizes::MeasureSlots(const std::vector<Range>& slots) {
  const Manifest& manifest = catalog_.manifest();
  std::vector<FileBytes> measured;
  measured.reserve(slots.size());
  std::vector<uint64_t> ends;  // The first slot of each range, and its last if that is another.
  std::vector<Extent> extents;
  for (size_t begin = 0, end = 0; begin < slots.size(); begin = end) {
    const size_t file = manifest.FileOf(slots[begin].begin);
    const Range all{manifest.first_slot(file), manifest.first_slot(file + 1)};
    bool is_whole = true;
    ends.clear();
    for (; end < slots.size() && all.Contains(slots[end].begin); ++end) {
      ends.push_back(slots[end].begin - all.begin);
      if (slots[end].size() > 1) ends.push_back(slots[end].end - 1 - all.begin);
      is_whole &= slots[end].size() == all.size();
    }
    const bool is_exact = !is_whole && NeedsIndex(file) && Locate(file, ends, &extents);
    const auto estimate = [&](uint64_t slot) {
      return Scale(manifest.summary(file).stream_bytes, slot - all.begin, all.size());
    };
    for (size_t i = begin, first = 0; i < end; ++i) {
      const size_t last = first + (slots[i].size() > 1);
      Range offsets = is_exact ? Range{extents[first].begin, extents[last].end}
                               : Range{estimate(slots[i].begin), estimate(slots[i].end)};
      offsets.end = std::max(offsets.begin, offsets.end);  // A forged index may go backwards.
      measured.push_back({file, offsets, offsets.size()});
      first = last + 1;
    }
  }
  return measured;
}

std::vector<FileBytes> RecordSizes::Measure(const Selection& source,
                                            const std::vector<Range>& numbers) {
  std::vector<uint64_t> ends;
  for (const Range& range : numbers) ends.insert(ends.end(), {range.begin, range.end - 1});
  source.ToSlots(&ends);
  std::vector<Range> slots;
  for (size_t i = 0; i < ends.size(); i += 2) slots.push_back({ends[i], ends[i + 1] + 1});
  std::vector<FileBytes> measured = MeasureSlots(slots);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i].size() == slots[i].size()) continue;
    uint64_t& bytes = measured[i].bytes;
    // A split or a stride ignores the records' lengths, but a list may name just the long ones.
    if (!source.has_list()) {
      bytes = Scale(bytes, std::min(numbers[i].size(), slots[i].size()), slots[i].size());
      continue;
    }
    bytes = 0;
    for (Range rest = numbers[i]; rest.size() > 0; rest.begin += ends.size()) {
      ends.clear();
      AppendNumbers({rest.begin, rest.begin + std::min(rest.size(), kSlotsAtOnce)}, &ends);
      source.ToSlots(&ends);
      bytes += BytesOf(ends);
    }
  }
  return measured;
}

uint64_t RecordSizes::BytesOf(const Selection& source, const std::vector<Range>& numbers) {
  std::vector<Range> by_file;
  for (const Range& range : numbers)
    source.SplitByFile(range, [&](Range part, const auto&) { by_file.push_back(part); });
  uint64_t bytes = 0;
  for (const FileBytes& in_file : Measure(source, by_file)) bytes += in_file.bytes;
  return bytes;
}

uint64_t RecordSizes::BytesOf(const std::vector<uint64_t>& slots) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < slots.size(); i += kSlotsAtOnce) {
    const std::vector<Range> runs =
        JoinSlots(catalog_.manifest(), &slots[i], std::min(slots.size() - i, kSlotsAtOnce));
    for (const FileBytes& in_file : MeasureSlots(runs)) bytes += in_file.bytes;
  }
  return bytes;
}

}  // namespace dataops
