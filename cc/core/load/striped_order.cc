#include "cc/core/load/striped_order.h"

#include <algorithm>

#include "cc/core/base/random.h"
#include "cc/core/load/permutation.h"

namespace dataops {

namespace {

constexpr uint64_t kMinWindowBytes = 4096;
constexpr uint64_t kMaxRangeBytes = 4 << 20;
constexpr uint64_t kStripes = 64, kMaxStripes = 4096;

// Rounds the number of windows so that 2, 4 or 8 shards begin where windows do, and share none.
uint64_t RoundedUp(uint64_t windows) {
  return windows <= 2 ? windows : windows <= 4 ? 4 : DivideUp(windows, 8) * 8;
}

// 0 within a factor of two of the mean, and one more or less for each further factor of four.
int SizeClassOf(uint64_t record_bytes, uint64_t mean) {
  int size_class = 0;
  for (; record_bytes > 2 * mean; record_bytes /= 4) ++size_class;
  for (; size_class <= 0 && record_bytes > 0 && 2 * record_bytes < mean; record_bytes *= 4)
    --size_class;
  return size_class;
}

}  // namespace

StripedOrder::StripedOrder(const Selection& records, uint64_t window_bytes, size_t sources)
    : size_(records.size()) {
  const uint64_t bytes = std::max<uint64_t>(records.bytes(), 1);
  windows_ = RoundedUp(DivideUp(bytes, std::max(window_bytes / sources, kMinWindowBytes)));
  windows_ = std::max<uint64_t>(std::min(windows_, size_), 1);
  for (const Selection::FileSpan& span : records.spans()) {
    SizeClass& size_class =
        size_classes_[SizeClassOf(span.bytes / span.numbers.size(), bytes / size_)];
    size_class.numbers.Append(span.numbers);
    size_class.bytes = std::min(size_class.bytes + span.bytes, bytes);
  }
  const uint64_t min_stripes = std::clamp<uint64_t>(4 * kStripes / sources, 8, kStripes);
  const uint64_t stripes = std::clamp(bytes / windows_ / kMaxRangeBytes, min_stripes, kMaxStripes);
  for (auto& [_, size_class] : size_classes_) {
    // Small records may be most of the records, so they get stripes by their number too.
    const uint64_t share = std::max(Scale(stripes, size_class.bytes, bytes),
                                    Scale(stripes, size_class.numbers.size(), size_));
    size_class.stripes =
        std::min(std::max<uint64_t>(share, 1), size_class.numbers.size() / windows_);
    leftovers_ += size_class.numbers.size() % windows_;
  }
}

uint64_t StripedOrder::WindowAt(uint64_t offset) const {
  return (__uint128_t{offset + 1} * windows_ - 1) / size_;
}

Range StripedOrder::OffsetsOf(uint64_t window) const {
  return {Scale(size_, window, windows_), Scale(size_, window + 1, windows_)};
}

std::vector<Range> StripedOrder::RangesOf(uint64_t window, uint64_t key) const {
  if (windows_ == 1) return {{0, size_}};
  Random random(key);
  std::vector<uint64_t> leftovers;
  for (uint64_t i = Scale(leftovers_, window, windows_);
       i < Scale(leftovers_, window + 1, windows_); ++i)
    leftovers.push_back(i);
  Permutation(leftovers_, random.Next()).Apply(&leftovers);

  std::vector<Range> ranges;
  uint64_t leftovers_before = 0;
  for (const auto& [_, size_class] : size_classes_) {
    const RangeList& numbers = size_class.numbers;
    const uint64_t size = numbers.size(), each = size / windows_, rotation = random.Below(size);
    const auto take = [&](uint64_t begin, uint64_t count) {
      const auto add = [&](Range range) { ranges.push_back(range); };
      begin = (begin + rotation) % size;
      const uint64_t end = std::min(begin + count, size);
      numbers.Visit({begin, end}, add);
      numbers.Visit({0, begin + count - end}, add);
    };
    for (uint64_t stripe = 0; stripe < size_class.stripes; ++stripe) {
      const uint64_t before = Scale(each, stripe, size_class.stripes);
      const uint64_t count = Scale(each, stripe + 1, size_class.stripes) - before;
      std::vector<uint64_t> index = {window};
      Permutation(windows_, random.Next()).Apply(&index);
      take(before * windows_ + index[0] * count, count);
    }
    for (const uint64_t leftover : leftovers) {
      const uint64_t own = leftover - leftovers_before;
      if (own < size % windows_) take(each * windows_ + own, 1);
    }
    leftovers_before += size % windows_;
  }
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
  return ranges;
}

}  // namespace dataops
